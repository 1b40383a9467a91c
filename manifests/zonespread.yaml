# Generated from the chart by `make generate`.
---
# Source: zonespread/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "zonespread"
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: zonespread
      app.kubernetes.io/instance: "zonespread"

---
# Source: zonespread/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "zonespread"
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.2.0"
---
# Source: zonespread/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [zonespread]
    verbs: [get, list, watch, patch]
---
# Source: zonespread/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: zonespread
subjects:
  - kind: ServiceAccount
    name: zonespread
    namespace: "zonespread"
---
# Source: zonespread/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "zonespread"
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [zonespread-tls]
    verbs: [get, list, watch, update]
  # RBAC cannot scope create by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
# Source: zonespread/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "zonespread"
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zonespread
subjects:
  - kind: ServiceAccount
    name: zonespread
    namespace: "zonespread"

---
# Source: zonespread/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  namespace: "zonespread"
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: metrics
      port: 8080
      targetPort: admin

---
# Source: zonespread/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "zonespread"
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  # A new pod is in every node's endpoints before an old one leaves.
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: zonespread
      app.kubernetes.io/instance: "zonespread"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: zonespread
        app.kubernetes.io/instance: "zonespread"
        app.kubernetes.io/version: "0.2.0"
    spec:
      serviceAccountName: zonespread
      # A Service named zonespread would otherwise set ZONESPREAD_ variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: zonespread
              app.kubernetes.io/instance: "zonespread"
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: zonespread
              app.kubernetes.io/instance: "zonespread"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: zonespread
          image: "zonespread:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=[::]:8443
            - --admin-listen=[::]:8080
            - --namespace=zonespread
            - --log-level=info
            - --shutdown-delay=5s
            - --name=zonespread
            - --tls-lifetime=365d
            - --tls-overlap=1h
          ports:
            - name: https
              containerPort: 8443
            - name: admin
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]

---
# Source: zonespread/templates/registrations.yaml
# There is no caBundle here: the webhook, or cert-manager, writes it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.2.0"
webhooks:
  - name: pods.zonespread.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: zonespread
        namespace: "zonespread"
        port: 443
        path: /mutate
    # CREATE only: scheduling rules are immutable, so a patch on UPDATE would block the removal of a Job's finalizer.
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","zonespread"]
---
# Source: zonespread/templates/registrations.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.2.0"
webhooks:
  - name: config.zonespread.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: zonespread
        namespace: "zonespread"
        port: 443
        path: /validate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps]
        scope: Namespaced
    # A cordon must be possible while the webhook is down.
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: "zonespread"
    objectSelector:
      matchExpressions:
        - {key: zonespread.dev/config, operator: Exists}

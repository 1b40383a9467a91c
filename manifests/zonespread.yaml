# Generated from the chart by `make generate`.
---
# Source: zonespread/templates/fences.yaml
# The highest that is not a system class. For a system class, the kubelet would evict users' pods to admit a fence.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: zonespread-fence
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.3.0"
value: 1000000000
preemptionPolicy: Never
description: For zonespread's fences, which request nothing and must not be preempted.
---
# Source: zonespread/templates/fences.yaml
# The right to create pods reaches every Secret and ServiceAccount of a namespace, so the fences have their own.
apiVersion: v1
kind: Namespace
metadata:
  name: "zonespread-fences"
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.3.0"
    pod-security.kubernetes.io/enforce: restricted
---
# Source: zonespread/templates/fences.yaml
# Room for two fences and their successors in each of 32 zones, and for the short-lived pods that wake the scheduler.
apiVersion: v1
kind: ResourceQuota
metadata:
  namespace: "zonespread-fences"
  name: zonespread-fence
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.3.0"
spec:
  hard:
    pods: "144"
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
    app.kubernetes.io/version: "0.3.0"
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
    app.kubernetes.io/version: "0.3.0"
---
# Source: zonespread/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes, pods, persistentvolumeclaims, persistentvolumes, events, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims]
    verbs: [list, watch]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [list, watch]
  - apiGroups: [eks.amazonaws.com]
    resources: [nodeclasses]
    verbs: [list, watch]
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
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: zonespread
subjects:
  - kind: ServiceAccount
    name: zonespread
    namespace: "zonespread"
---
# Source: zonespread/templates/autoscaler-status.yaml
# This ConfigMap shows that Cluster Autoscaler runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: kube-system
  name: zonespread-autoscaler-status
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list, watch]
---
# Source: zonespread/templates/fences.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "zonespread-fences"
  name: zonespread-fence
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, create, delete]
  - apiGroups: [""]
    resources: [podtemplates]
    resourceNames: [zonespread-fence]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [zonespread-fence]
    verbs: [get]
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
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [zonespread-tls]
    verbs: [get, list, watch, update]
  # RBAC cannot scope create by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
# Source: zonespread/templates/autoscaler-status.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: kube-system
  name: zonespread-autoscaler-status
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zonespread-autoscaler-status
subjects:
  - kind: ServiceAccount
    name: zonespread
    namespace: zonespread

---
# Source: zonespread/templates/fences.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "zonespread-fences"
  name: zonespread-fence
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zonespread-fence
subjects:
  - kind: ServiceAccount
    name: zonespread
    namespace: "zonespread"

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
    app.kubernetes.io/version: "0.3.0"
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
    app.kubernetes.io/version: "0.3.0"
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
# Source: zonespread/templates/fences.yaml
# It selects no node, and runs no pod. Each fence names it as a second owner, so that Karpenter ignores the fence when
# it counts how long a node has been quiet.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: "zonespread-fences"
  name: zonespread-fence
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: zonespread-fence-owner
  template:
    metadata:
      labels:
        app.kubernetes.io/name: zonespread-fence-owner
    spec:
      nodeSelector:
        zonespread.dev/no-node: "true"
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      priorityClassName: zonespread-fence
      tolerations:
        - operator: Exists
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - args:
          - fence
          image: zonespread:0.3.0
          imagePullPolicy: IfNotPresent
          name: fence
          resources:
            limits:
              memory: 32Mi
            requests:
              cpu: "0"
              memory: "0"
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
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
    app.kubernetes.io/version: "0.3.0"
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
        app.kubernetes.io/version: "0.3.0"
    spec:
      serviceAccountName: zonespread
      # A Service named zonespread would otherwise set ZONESPREAD_ variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      nodeSelector:
        kubernetes.io/os: linux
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
          image: "zonespread:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=[::]:8443
            - --admin-listen=[::]:8080
            - --namespace=zonespread
            - --log-level=info
            - --shutdown-delay=5s
            - --cluster-view
            - --pins
            - --fence-namespace=zonespread-fences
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
              memory: 384Mi
            requests:
              cpu: 50m
              memory: 128Mi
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
    app.kubernetes.io/version: "0.3.0"
webhooks:
  - name: pods.zonespread.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: zonespread
        namespace: "zonespread"
        port: 443
        path: /mutate
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","zonespread","zonespread-fences"]
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
  # A gated pod gets its zone when its last gate is removed. No other update may come here: its scheduling rules are
  # immutable by then, so a patch would block it, even the removal of a Job's finalizer.
  - name: gates.zonespread.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: zonespread
        namespace: "zonespread"
        port: 443
        path: /mutate
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","zonespread","zonespread-fences"]
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
        scope: Namespaced
    # Always: the pod exists and has its pool's rules, and a refusal would leave it gated.
    failurePolicy: Ignore
    matchConditions:
      - name: zonespread.dev/last-gate-removed
        expression: >-
          has(oldObject.spec.schedulingGates) && size(oldObject.spec.schedulingGates) > 0 &&
          !(has(object.spec.schedulingGates) && size(object.spec.schedulingGates) > 0)
---
# Source: zonespread/templates/registrations.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: zonespread
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.3.0"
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

---
# Source: zonespread/templates/fences.yaml
apiVersion: v1
kind: PodTemplate
metadata:
  namespace: "zonespread-fences"
  name: zonespread-fence
  labels:
    app.kubernetes.io/name: zonespread
    app.kubernetes.io/instance: "zonespread"
    app.kubernetes.io/version: "0.3.0"
template:
  metadata:
    labels:
      app.kubernetes.io/name: zonespread-fence
  spec:
    automountServiceAccountToken: false
    enableServiceLinks: false
    terminationGracePeriodSeconds: 1
    priorityClassName: zonespread-fence
    tolerations:
      - operator: Exists
    securityContext:
      runAsNonRoot: true
      seccompProfile:
        type: RuntimeDefault
    containers:
      - args:
        - fence
        image: zonespread:0.3.0
        imagePullPolicy: IfNotPresent
        name: fence
        resources:
          limits:
            memory: 32Mi
          requests:
            cpu: "0"
            memory: "0"
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true

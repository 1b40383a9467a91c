{{- $name := include "zonespread.name" . }}
{{- if and .Values.hostNetwork (eq (int .Values.port) 10250) }}
{{- fail "with hostNetwork, port 10250 is the kubelet's: choose another port" }}
{{- end }}
{{- if eq (int .Values.port) (int .Values.adminPort) }}
{{- fail "port and adminPort must differ" }}
{{- end }}
{{- if and (.Values.addresses).url (not (.Values.addresses).match) }}
{{- fail "addresses.url needs addresses.match, such as name=pods-.*: an idle subnet would hide a full one" }}
{{- end }}
{{- if and (.Values.addresses).url (not (include "zonespread.hasView" .)) }}
{{- fail "addresses.url needs pins.enabled or clusterView.enabled, without which no zone is judged" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "zonespread.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A new pod is in every node's endpoints before an old one leaves.
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      {{- if and .Values.hostNetwork (gt (int .Values.replicas) 1) }}
      # A further pod would need a further node, for its ports.
      maxUnavailable: 1
      maxSurge: 0
      {{- else }}
      maxUnavailable: 0
      maxSurge: 1
      {{- end }}
  selector:
    matchLabels:
      {{- include "zonespread.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "zonespread.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # A Service named zonespread would otherwise set ZONESPREAD_ variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 15 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      nodeSelector:
        {{- toYaml (merge (dict) (.Values.nodeSelector | default dict) (dict "kubernetes.io/os" "linux")) | nindent 8 }}
      {{- range $field := list "priorityClassName" "imagePullSecrets" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- toYaml (dict $field .) | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "zonespread.selector" $ | nindent 14 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: zonespread
          {{- include "zonespread.image" . | nindent 10 }}
          args:
            - serve
            - --listen=[::]:{{ .Values.port }}
            - --admin-listen=[::]:{{ .Values.adminPort }}
            - --namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.logLevel }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
            {{- if include "zonespread.hasView" . }}
            - --cluster-view
            {{- end }}
            {{- if (.Values.pins).enabled }}
            - --pins
            - --fence-namespace={{ include "zonespread.fenceNamespace" . }}
            {{- end }}
            {{- if (.Values.addresses).url }}
            {{- with .Values.addresses }}
            - {{ print "--addresses-url=" .url | quote }}
            {{- range kindIs "string" .match | ternary (list .match) .match }}
            - {{ print "--addresses-match=" . | quote }}
            {{- end }}
            {{- with .metric }}
            - {{ print "--addresses-metric=" . | quote }}
            {{- end }}
            {{- with .zoneLabel }}
            - {{ print "--addresses-zone-label=" . | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- else }}
            - --name={{ $name }}
            - --tls-lifetime={{ .Values.tls.lifetime }}
            - --tls-overlap={{ .Values.tls.overlap }}
            {{- end }}
          ports:
            - name: https
              containerPort: {{ .Values.port }}
            - name: admin
              containerPort: {{ .Values.adminPort }}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- if .Values.certManager.enabled }}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: {{ $name }}-cert-manager
          {{- end }}

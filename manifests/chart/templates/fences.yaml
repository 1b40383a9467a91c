{{- define "zonespread.fenceMetadata" -}}
namespace: {{ include "zonespread.fenceNamespace" . | quote }}
name: zonespread-fence
labels:
  {{- include "zonespread.labels" . | nindent 2 }}
{{- end }}
{{- define "zonespread.fenceSpec" -}}
automountServiceAccountToken: false
enableServiceLinks: false
terminationGracePeriodSeconds: 1
priorityClassName: {{ include "zonespread.name" . }}-fence
tolerations:
  - operator: Exists
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
containers:
  {{- $container := include "zonespread.fenceContainer" . | fromYaml }}
  {{- toYaml (list (mergeOverwrite $container (deepCopy (.Values.pins.container | default dict)))) | nindent 2 }}
{{- end }}
{{- define "zonespread.fenceContainer" -}}
name: fence
{{ include "zonespread.image" . }}
args: [fence]
# Zero, and not left out: a request of 10m makes Karpenter buy a larger or a second node, and a limit would imply one.
resources:
  requests: {cpu: "0", memory: "0"}
  limits: {memory: 32Mi}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}
{{- if (.Values.pins).enabled }}
{{- $name := include "zonespread.name" . }}
{{- $namespace := include "zonespread.fenceNamespace" . }}
{{- if has $namespace (list .Release.Namespace "default" "kube-system") }}
{{- fail "pins.namespace must be a namespace of its own: the right to create pods reaches every Secret and ServiceAccount in it" }}
{{- end }}
{{- if not .Values.pins.existingNamespace }}
# The right to create pods reaches every Secret and ServiceAccount of a namespace, so the fences have their own.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace | quote }}
  labels:
    {{- include "zonespread.labels" . | nindent 4 }}
    {{- toYaml (merge (dict "pod-security.kubernetes.io/enforce" "restricted") (.Values.pins.namespaceLabels | default dict)) | nindent 4 }}
{{- end }}
---
# The highest that is not a system class. For a system class, the kubelet would evict users' pods to admit a fence.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $name }}-fence
  labels:
    {{- include "zonespread.labels" . | nindent 4 }}
value: 1000000000
preemptionPolicy: Never
description: For zonespread's fences, which request nothing and must not be preempted.
---
# Room for two fences and their successors in each of 32 zones, and for the short-lived pods that wake the scheduler.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "zonespread.fenceMetadata" . | nindent 2 }}
spec:
  hard:
    pods: "144"
---
apiVersion: v1
kind: PodTemplate
metadata:
  {{- include "zonespread.fenceMetadata" . | nindent 2 }}
template:
  metadata:
    labels:
      {{- toYaml (merge (dict "app.kubernetes.io/name" "zonespread-fence") (.Values.pins.podLabels | default dict)) | nindent 6 }}
    {{- with .Values.pins.podAnnotations }}
    annotations:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    {{- /* The rest of the replicas' selector names a node group, which need not be in every zone. */}}
    {{- with pick (.Values.nodeSelector | default dict) "kubernetes.io/arch" "beta.kubernetes.io/arch" }}
    nodeSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- include "zonespread.fenceSpec" . | nindent 4 }}
---
# It selects no node, and runs no pod. Each fence names it as a second owner, so that Karpenter ignores the fence when
# it counts how long a node has been quiet.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "zonespread.fenceMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: zonespread-fence-owner
  template:
    metadata:
      labels:
        {{- toYaml (merge (dict "app.kubernetes.io/name" "zonespread-fence-owner") (.Values.pins.podLabels | default dict)) | nindent 8 }}
      {{- with .Values.pins.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      nodeSelector:
        zonespread.dev/no-node: "true"
      {{- include "zonespread.fenceSpec" . | nindent 6 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "zonespread.fenceMetadata" . | nindent 2 }}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "zonespread.fenceMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zonespread-fence
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

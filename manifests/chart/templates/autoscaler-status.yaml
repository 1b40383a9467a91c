{{- $name := include "zonespread.name" . }}
{{- $roles := .Values.userRoles | default dict }}
{{- $subjects := concat ($roles.readers | default list) ($roles.operators | default list) }}
{{- if include "zonespread.hasView" . }}
{{- $subjects = prepend $subjects (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) }}
{{- end }}
{{- if or $subjects $roles.enabled }}
# This ConfigMap shows that Cluster Autoscaler runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: kube-system
  name: {{ $name }}-autoscaler-status
  labels:
    {{- include "zonespread.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list, watch]
{{- end }}
{{- with $subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: kube-system
  name: {{ $name }}-autoscaler-status
  labels:
    {{- include "zonespread.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-autoscaler-status
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}

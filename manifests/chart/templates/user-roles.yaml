{{- $roles := .Values.userRoles | default dict }}
{{- if or $roles.enabled $roles.readers $roles.operators }}
{{- range $role := list "reader" "operator" }}
{{- $name := printf "%s-%s" (include "zonespread.name" $) $role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "zonespread.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, persistentvolumeclaims, persistentvolumes]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [events, resourcequotas]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims]
    verbs: [list]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [list]
  - apiGroups: [eks.amazonaws.com]
    resources: [nodeclasses]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ $.Release.Namespace | quote }}
  name: {{ $name }}
  labels:
    {{- include "zonespread.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
  {{- if eq $role "operator" }}
  # RBAC cannot tell a cordon from a pool's config, so this is the right to change either.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, update, delete]
  {{- end }}
{{- $namespaces := list $.Release.Namespace }}
{{- if ($.Values.pins).enabled }}
{{- $namespaces = append $namespaces (include "zonespread.fenceNamespace" $) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ last $namespaces | quote }}
  name: {{ $name }}
  labels:
    {{- include "zonespread.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get]
  {{- if eq $role "operator" }}
  # To remove the fences while no replica is alive, and for `doctor` to try one as a dry run.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, deletecollection, watch]
  {{- end }}
{{- end }}
{{- with get $roles (printf "%ss" $role) }}
{{- $subjects := . }}
{{- range $namespace := prepend $namespaces "" }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- if $namespace }}
  namespace: {{ $namespace | quote }}
  {{- end }}
  name: {{ $name }}
  labels:
    {{- include "zonespread.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  {{- toYaml $subjects | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

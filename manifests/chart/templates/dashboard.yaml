{{- if (.Values.dashboard).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  name: {{ include "zonespread.name" . }}-dashboard
  labels:
    {{- include "zonespread.labels" . | nindent 4 }}
    {{- .Values.dashboard.labels | default (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  zonespread.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}

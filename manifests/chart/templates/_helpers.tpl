{{- define "zonespread.name" -}}
{{- contains "zonespread" .Release.Name | ternary .Release.Name (printf "%s-zonespread" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "zonespread.selector" -}}
app.kubernetes.io/name: zonespread
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "zonespread.labels" -}}
{{ include "zonespread.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object that belongs to no namespace. It ends with the labels, so more can follow. */}}
{{- define "zonespread.clusterMetadata" -}}
name: {{ include "zonespread.name" . }}
labels:
  {{- include "zonespread.labels" . | nindent 2 }}
{{- end }}

{{- define "zonespread.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "zonespread.clusterMetadata" . }}
{{- end }}

{{- define "zonespread.registrationMetadata" -}}
{{ include "zonespread.clusterMetadata" . }}
{{- if .Values.certManager.enabled }}
annotations:
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "zonespread.name" . }}
{{- end }}
{{- end }}

{{- define "zonespread.service" -}}
name: {{ include "zonespread.name" . }}
namespace: {{ .Release.Namespace | quote }}
port: {{ .Values.service.port }}
{{- end }}

{{- define "zonespread.configText" -}}
{{ if kindIs "string" . }}{{ . }}{{ else }}{{ toYaml . }}{{ end }}
{{- end }}

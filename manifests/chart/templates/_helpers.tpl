{{/*
An upgrade with --reuse-values has none of the defaults that were added since the last release.
So templates read those as (.Values.new).field, which is nil where .Values.new.field is an error.
*/}}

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
{{- if or .Values.certManager.enabled .Values.webhook.annotations }}
annotations:
  {{- if .Values.certManager.enabled }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "zonespread.name" . }}
  {{- end }}
  {{- range $key, $value := .Values.webhook.annotations }}
  {{ $key | quote }}: {{ $value | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "zonespread.service" -}}
name: {{ include "zonespread.name" . }}
namespace: {{ .Release.Namespace | quote }}
port: {{ .Values.service.port }}
{{- end }}

{{/* Not empty if the cluster view is on. */}}
{{- define "zonespread.hasView" -}}
{{- if or (.Values.clusterView).enabled (.Values.pins).enabled }}true{{ end -}}
{{- end }}

{{- define "zonespread.fenceNamespace" -}}
{{- (.Values.pins).namespace | default (printf "%s-fences" (.Release.Namespace | trunc 56 | trimSuffix "-")) -}}
{{- end }}

{{- define "zonespread.image" -}}
{{- with .Values.image -}}
image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{- define "zonespread.configText" -}}
{{ if kindIs "string" . }}{{ . }}{{ else }}{{ toYaml . }}{{ end }}
{{- end }}

{{/*
On a first install the validating webhook is not there yet. This catches what it can without it: broken YAML, and at the
top level an unknown field or choice. files/fields.json is generated from `zonespread schema`.
*/}}
{{- define "zonespread.checkConfig" -}}
{{- if .root.Release.IsInstall }}
{{- $fields := get (.root.Files.Get "files/fields.json" | fromJson) .kind }}
{{- $config := .config }}
{{- if kindIs "string" $config }}{{ $config = fromYaml $config }}{{ end }}
{{- with $config.Error }}{{ fail (printf "%s is not a YAML map: %s" $.path .) }}{{ end }}
{{- /* As in the parser, letter case, "_" and "-" do not count. */}}
{{- $known := dict }}
{{- range $field, $choices := $fields }}{{ $_ := set $known (lower $field) $choices }}{{ end }}
{{- range $field, $value := $config }}
{{- $plain := regexReplaceAll "[-_]" (lower $field) "" }}
{{- if not (hasKey $known $plain) }}
{{- fail (printf "%s has the unknown field %q. The fields are %s" $.path $field (keys $fields | sortAlpha | join ", ")) }}
{{- end }}
{{- $choices := get $known $plain }}
{{- if and $choices (kindIs "string" $value) (not (regexMatch (printf "(?i)^(%s|false)$" (join "|" $choices)) (regexReplaceAll "[-_]" (toString $value) ""))) }}
{{- fail (printf "%s.%s cannot be %q. The choices are %s" $.path $field $value (join ", " $choices)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

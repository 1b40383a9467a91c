{{- $name := include "zonespread.name" . }}
{{- with .Values.system }}
{{- include "zonespread.checkConfig" (dict "root" $ "kind" "system" "path" "system" "config" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "zonespread.metadata" $ | nindent 2 }}
    zonespread.dev/config: system
data:
  config.yaml: |2
    {{- include "zonespread.configText" . | nindent 4 }}
{{- end }}
{{- range $pool, $config := .Values.pools }}
{{- if not (kindIs "invalid" $config) }}
{{- include "zonespread.checkConfig" (dict "root" $ "kind" "pool" "path" (print "pools." $pool) "config" $config) }}
{{- /* A pool's name may hold capitals and underscores, and a ConfigMap's may not. */}}
{{- $plain := regexReplaceAll "[^a-z0-9]" (lower $pool) "-" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ $.Release.Namespace | quote }}
  name: {{ $name }}-pool-{{ $plain }}{{ if ne $plain $pool }}-{{ sha256sum $pool | trunc 6 }}{{ end }}
  labels:
    {{- include "zonespread.labels" $ | nindent 4 }}
    zonespread.dev/config: pool
    zonespread.dev/pool: {{ $pool | quote }}
data:
  pool.yaml: |2
    {{- include "zonespread.configText" $config | nindent 4 }}
{{- end }}
{{- end }}

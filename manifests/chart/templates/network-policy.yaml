{{- if .Values.networkPolicy.enabled }}
{{- if not .Values.networkPolicy.reviewsFrom }}
{{- fail "networkPolicy.enabled needs networkPolicy.reviewsFrom, such as [{ipBlock: {cidr: THE_CONTROL_PLANES_RANGE}}]: with no peers the policy would allow everyone" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "zonespread.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "zonespread.selector" . | nindent 6 }}
  # With no Egress here, the replicas still reach the API server, DNS and the addresses page.
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $from := dict "https" .Values.networkPolicy.reviewsFrom "admin" .Values.networkPolicy.metricsFrom }}
    - ports: [{port: {{ $port }}}]
      {{- with $from }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}

# There is no caBundle here: the webhook, or cert-manager, writes it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "zonespread.registrationMetadata" . | nindent 2 }}
webhooks:
  - name: pods.zonespread.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        {{- include "zonespread.service" . | nindent 8 }}
        path: /mutate
    # CREATE only: scheduling rules are immutable, so a patch on UPDATE would block the removal of a Job's finalizer.
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    reinvocationPolicy: IfNeeded
    sideEffects: NoneOnDryRun
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    namespaceSelector:
      {{- with .Values.webhook.namespaceSelector.matchLabels }}
      matchLabels:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ list "kube-system" .Release.Namespace (ternary (include "zonespread.fenceNamespace" .) "" (not (empty (.Values.pins).enabled))) | compact | uniq | toJson }}
        {{- with .Values.webhook.namespaceSelector.matchExpressions }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- with .Values.webhook.matchConditions }}
    matchConditions:
      {{- toYaml . | nindent 6 }}
    {{- end }}
{{- if .Values.validation.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "zonespread.registrationMetadata" . | nindent 2 }}
webhooks:
  - name: config.zonespread.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        {{- include "zonespread.service" . | nindent 8 }}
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
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    objectSelector:
      matchExpressions:
        - {key: zonespread.dev/config, operator: Exists}
{{- end }}

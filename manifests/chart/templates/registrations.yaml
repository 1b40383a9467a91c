{{- define "zonespread.podWebhook" -}}
admissionReviewVersions: [v1]
clientConfig:
  service:
    {{- include "zonespread.service" . | nindent 4 }}
    path: /mutate
sideEffects: NoneOnDryRun
timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
namespaceSelector:
  {{- with .Values.webhook.namespaceSelector.matchLabels }}
  matchLabels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ list "kube-system" .Release.Namespace (ternary (include "zonespread.fenceNamespace" .) "" (not (empty (.Values.pins).enabled))) | compact | uniq | toJson }}
    {{- with .Values.webhook.namespaceSelector.matchExpressions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}
# There is no caBundle here: the webhook, or cert-manager, writes it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "zonespread.registrationMetadata" . | nindent 2 }}
webhooks:
  - name: pods.zonespread.dev
    {{- include "zonespread.podWebhook" . | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    reinvocationPolicy: IfNeeded
    {{- with .Values.webhook.matchConditions }}
    matchConditions:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  {{- if (.Values.pins).enabled }}
  # A gated pod gets its zone when its last gate is removed. No other update may come here: its scheduling rules are
  # immutable by then, so a patch would block it, even the removal of a Job's finalizer.
  - name: gates.zonespread.dev
    {{- include "zonespread.podWebhook" . | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
        scope: Namespaced
    # Always: the pod exists and has its pool's rules, and a refusal would leave it gated.
    failurePolicy: Ignore
    matchConditions:
      - name: zonespread.dev/last-gate-removed
        expression: >-
          has(oldObject.spec.schedulingGates) && size(oldObject.spec.schedulingGates) > 0 &&
          !(has(object.spec.schedulingGates) && size(object.spec.schedulingGates) > 0)
      {{- with .Values.webhook.matchConditions }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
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

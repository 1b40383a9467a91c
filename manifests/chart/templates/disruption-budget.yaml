apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "zonespread.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "zonespread.selector" . | nindent 6 }}

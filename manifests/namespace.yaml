apiVersion: v1
kind: Namespace
metadata:
  name: zonespread
  labels:
    pod-security.kubernetes.io/enforce: restricted

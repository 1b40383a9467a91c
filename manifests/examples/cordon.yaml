# Keeps new pods of the pool `batch` out of one zone. `zonespread cordon` writes the same.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cordon-us-west-2b
  namespace: zonespread
  labels: {zonespread.dev/config: cordon}
data:
  cordon.yaml: |
    zone: us-west-2b
    pools: [batch]
    reason: subnet is full

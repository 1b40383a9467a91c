# General batch work: Jobs are spread over three zones, and each gang is kept in one of them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pool-batch
  namespace: zonespread
  labels: {zonespread.dev/config: pool, zonespread.dev/pool: batch}
data:
  pool.yaml: |
    nodeAffinity:
      topology.kubernetes.io/zone: [us-west-2a, us-west-2b, us-west-2c]
---
# CI runners from many namespaces, which spread constraints cannot count together.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pool-ci
  namespace: zonespread
  labels: {zonespread.dev/config: pool, zonespread.dev/pool: ci}
data:
  pool.yaml: |
    strategy: rotate
    zoneWeights: {us-west-2a: 2}   # its subnet is twice the size
    nodeAffinity:
      topology.kubernetes.io/zone: [us-west-2a, us-west-2b, us-west-2c]
      kubernetes.io/arch: amd64
    instanceTypes:
      m6id.24xlarge: 2
      m6id.12xlarge: 1
    tolerations:
      - {key: ci, operator: Exists, effect: NoSchedule}

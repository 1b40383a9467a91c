# A PaaSTA-style cluster. Tron's pods are known by a built-in rule, and name their pool in a label.
apiVersion: v1
kind: ConfigMap
metadata:
  name: zonespread
  namespace: zonespread
  labels: {zonespread.dev/config: system}
data:
  config.yaml: |
    poolKeys: [paasta.yelp.com/pool]
    zoneKeys: [yelp.com/habitat, yelp.com/eni_config]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pool-default
  namespace: zonespread
  labels: {zonespread.dev/config: pool, zonespread.dev/pool: default}
data:
  pool.yaml: |
    nodeAffinity:
      topology.kubernetes.io/zone: [us-west-2a, us-west-2b]

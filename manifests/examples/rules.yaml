# Workload rules for frameworks that have no built-in one. Copy those that you need into your system ConfigMap.
apiVersion: v1
kind: ConfigMap
metadata:
  name: zonespread
  namespace: zonespread
  labels: {zonespread.dev/config: system}
data:
  config.yaml: |
    workloads:
      # Flink's native Kubernetes mode: the job manager and its task managers share `app`, the cluster's id.
      - name: flink
        labels: {type: flink-native-kubernetes, app: "*"}
        runLabels: [app]
        gang: true

      # Each group of a LeaderWorkerSet is a gang, with a home of its own.
      - name: leader-worker-set
        labels: {leaderworkerset.sigs.k8s.io/name: "*"}
        runLabels: [leaderworkerset.sigs.k8s.io/name, leaderworkerset.sigs.k8s.io/group-index]
        gang: true

      # On a vcluster's host, a Job's pod keeps its labels, but no Job owns it.
      # Your rules come before the built-in ones, so this one also takes the pods of a JobSet in a vcluster.
      - name: vcluster-job
        labels: {vcluster.loft.sh/managed-by: "*", batch.kubernetes.io/controller-uid: "*"}
        runLabels: [batch.kubernetes.io/controller-uid]

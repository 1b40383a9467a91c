apiVersion: ray.io/v1
kind: RayCluster  # in a RayJob, the same under spec.rayClusterSpec; in a RayService, under spec.rayClusterConfig
metadata:
  name: tune
spec:
  headGroupSpec:
    template:
      metadata:
        annotations: {zonespread.dev/enabled: "true"}
        labels: {zonespread.dev/pool: batch}
      spec:
        containers:
          - {name: ray-head, image: rayproject/ray, resources: {requests: {cpu: "1"}}}
  workerGroupSpecs:
    - groupName: small
      replicas: 3
      template:
        metadata:
          annotations: {zonespread.dev/enabled: "true"}
          labels: {zonespread.dev/pool: batch}
        spec:
          containers:
            - {name: ray-worker, image: rayproject/ray, resources: {requests: {cpu: "1"}}}

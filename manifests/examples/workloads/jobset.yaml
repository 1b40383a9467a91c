apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: solve
spec:
  replicatedJobs:
    - name: workers
      replicas: 2
      template:  # the Job, whose own metadata its pods do not inherit
        spec:
          parallelism: 3
          completions: 3
          template:
            metadata:
              annotations: {zonespread.dev/enabled: "true"}
              labels: {zonespread.dev/pool: batch}
            spec:
              containers:
                - {name: work, image: busybox, resources: {requests: {cpu: "1"}}}

apiVersion: batch/v1
kind: Job
metadata:
  name: nightly
spec:
  parallelism: 30
  completions: 30
  template:
    metadata:  # the pod's metadata, not the Job's
      annotations: {zonespread.dev/enabled: "true"}
      labels: {zonespread.dev/pool: batch}
    spec:
      restartPolicy: Never
      containers:
        - name: work
          image: busybox
          command: [sleep, "600"]
          resources:
            requests: {cpu: "2", memory: 1Gi}

apiVersion: batch/v1
kind: CronJob
metadata:
  name: hourly
spec:
  schedule: "0 * * * *"
  jobTemplate:
    spec:
      template:
        metadata:  # the innermost of the three
          annotations: {zonespread.dev/enabled: "true"}
        spec:
          restartPolicy: Never
          containers:
            - {name: work, image: busybox, command: [sleep, "60"]}

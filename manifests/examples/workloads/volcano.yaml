apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: render
spec:
  schedulerName: volcano
  tasks:
    - name: frames
      replicas: 5
      template:
        metadata:
          annotations: {zonespread.dev/enabled: "true"}
          labels: {zonespread.dev/pool: batch}
        spec:
          containers:
            - {name: work, image: busybox, resources: {requests: {cpu: "1"}}}

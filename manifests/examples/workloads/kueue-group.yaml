# Each pod of a Kueue pod group carries the flag. A Job that Kueue queues takes it as any Job does.
apiVersion: v1
kind: Pod
metadata:
  name: solver-0
  labels:
    kueue.x-k8s.io/queue-name: main
    kueue.x-k8s.io/pod-group-name: solver
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "2"
    zonespread.dev/enabled: "true"
spec:
  restartPolicy: Never
  containers:
    - {name: work, image: busybox, command: [sleep, "600"]}

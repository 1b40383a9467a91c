# A pod as Tron creates it, with no owner. To flag all of them, annotate Tron's namespace instead.
apiVersion: v1
kind: Pod
metadata:
  name: billing.nightly.42.export
  labels:
    app.kubernetes.io/managed-by: tron
    paasta.yelp.com/pool: default
    paasta.yelp.com/service: billing
    paasta.yelp.com/instance: nightly.export
    tron.yelp.com/run_num: "42"
  annotations: {zonespread.dev/enabled: "true"}
spec:
  restartPolicy: Never
  containers:
    - {name: main, image: busybox, command: [sleep, "600"]}

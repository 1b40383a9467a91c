apiVersion: argoproj.io/v1alpha1
kind: Workflow  # in a CronWorkflow, the same under spec.workflowSpec
metadata:
  generateName: etl-
spec:
  entrypoint: main
  podMetadata:
    annotations: {zonespread.dev/enabled: "true"}
    labels: {zonespread.dev/pool: batch}
  templates:
    - name: main
      steps:
        - - {name: extract, template: extract}
        - - {name: load, template: load}
    - name: extract
      container: {image: busybox, command: [sleep, "600"]}
    - name: load
      script: {image: busybox, command: [sh], source: sleep 600}

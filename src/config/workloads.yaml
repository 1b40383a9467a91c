# The built-in workload rules, in the form that a system ConfigMap takes. The first match wins.
# Frameworks come before `job`, since several of them create their pods through Jobs.
workloads:
  - {name: spark, gang: true, labels: {spark-app-selector: "*"}, runLabels: [spark-app-selector]}
  - {name: ray, gang: true, labels: {ray.io/cluster: "*"}, runLabels: [ray.io/cluster]}
  - name: kubeflow
    gang: true
    labels: {training.kubeflow.org/job-name: "*"}
    runLabels: [training.kubeflow.org/job-name]
  - name: jobset
    gang: true
    labels: {jobset.sigs.k8s.io/jobset-uid: "*"}
    runLabels: [jobset.sigs.k8s.io/jobset-uid]
  - name: jobset
    gang: true
    labels: {jobset.sigs.k8s.io/jobset-name: "*"}
    runLabels: [jobset.sigs.k8s.io/jobset-name]
  - {name: volcano, gang: true, labels: {volcano.sh/job-name: "*"}, runLabels: [volcano.sh/job-name]}
  - name: kueue-group
    gang: true
    labels: {kueue.x-k8s.io/pod-group-name: "*"}
    runLabels: [kueue.x-k8s.io/pod-group-name]
  - {name: argo, labels: {workflows.argoproj.io/workflow: "*"}, runLabels: [workflows.argoproj.io/workflow]}
  - {name: tekton, labels: {tekton.dev/pipelineRun: "*"}, runLabels: [tekton.dev/pipelineRun]}
  - {name: tekton, labels: {tekton.dev/taskRun: "*"}, runLabels: [tekton.dev/taskRun]}
  - {name: airflow, labels: {dag_id: "*", task_id: "*"}, runLabels: [dag_id, run_id]}
  - name: actions-runner
    owner: EphemeralRunner.actions.github.com
    runLabels: [actions.github.com/scale-set-name]
  - {name: actions-job, labels: {runner-pod: "*"}, runLabels: [runner-pod]}
  - name: tron
    labels: {app.kubernetes.io/managed-by: tron}
    runLabels: [paasta.yelp.com/service, paasta.yelp.com/instance, tron.yelp.com/run_num]
  - {name: job, owner: Job.batch, runLabels: [batch.kubernetes.io/controller-uid]}

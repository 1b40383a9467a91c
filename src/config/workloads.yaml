# The built-in workload rules, in the form that a system ConfigMap takes. The first match wins.
# Frameworks come before `job`, since several of them create their pods through Jobs.
workloads:
  - {name: spark, gang: true, labels: {spark-app-selector: "*"}, runLabels: [spark-app-selector]}
  # A RayService's pods serve traffic, so they are spread. Its head starts with the value "false", its workers with "true".
  - {name: ray-serve, labels: {ray.io/cluster: "*", ray.io/serve: "*"}, runLabels: [ray.io/cluster]}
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
  - {name: dask, gang: true, labels: {dask.org/cluster-name: "*"}, runLabels: [dask.org/cluster-name]}
  - {name: dask, gang: true, labels: {gateway.dask.org/cluster: "*"}, runLabels: [gateway.dask.org/cluster]}
  - name: spark-cluster
    gang: true
    labels: {spark.operator/spark-cluster-name: "*"}
    runLabels: [spark.operator/spark-cluster-name]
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
  - {name: flyte, labels: {execution-id: "*", node-id: "*"}, runLabels: [execution-id]}
  - {name: nextflow, labels: {nextflow.io/sessionId: "*"}, runLabels: [nextflow.io/sessionId]}
  - {name: dagster, labels: {dagster/run-id: "*"}, runLabels: [dagster/run-id]}
  # In these two, no label names a build, so the pod's name does.
  - {name: gitlab, labels: {job.runner.gitlab.com/pod: "*"}}
  - {name: jenkins, labels: {kubernetes.jenkins.io/controller: "*"}}
  - {name: job, owner: Job.batch, runLabels: [batch.kubernetes.io/controller-uid]}
  # Kueue can name a group by an annotation instead. It comes last, so that a framework's pods keep their workload.
  - name: kueue-group
    gang: true
    annotations: {kueue.x-k8s.io/pod-group-name: "*"}
    runAnnotations: [kueue.x-k8s.io/pod-group-name]
  # YuniKorn keeps room for a gang with pods that have none of the gang's labels.
  - {name: yunikorn-placeholder, gang: true, annotations: {yunikorn.apache.org/placeholder: "true"}}
  - {name: kueue, labels: {kueue.x-k8s.io/queue-name: "*"}}

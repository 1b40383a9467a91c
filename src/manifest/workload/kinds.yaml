# The pods that each operator makes. kinds.rs explains the fields.
# Of an operator's labels, these are the ones that a rule or a spread constraint could sensibly use.

# Kubeflow's Spark operator, and Spark itself
- group: sparkoperator.k8s.io
  kinds: {SparkApplication: spec, ScheduledSparkApplication: spec/template}
  roles:
    - &spark
      each: driver
      always: true
      template: template
      flagAt: ""
      first:
        spec/affinity: [affinity]
        spec/schedulerName: [$/batchScheduler, schedulerName, $/sparkConf/spark.kubernetes.scheduler.name]
        spec/priorityClassName: [priorityClassName]
        spec/hostNetwork: [hostNetwork]
      merge:
        metadata/labels: ["$/sparkConf/spark.kubernetes.{role}.label.*", ^/metadata/labels, labels]
        metadata/annotations: ["$/sparkConf/spark.kubernetes.{role}.annotation.*", annotations]
        spec/nodeSelector:
          - $/sparkConf/spark.kubernetes.node.selector.*
          - $/nodeSelector
          - $/sparkConf/spark.kubernetes.{role}.node.selector.*
          - nodeSelector
      append:
        spec/tolerations: [tolerations]
        spec/containers: [sidecars]
        spec/initContainers: [initContainers]
      volumes: [$/volumes]
      claims: ["$/sparkConf/spark.kubernetes.{role}.volumes.persistentVolumeClaim.*"]
      spark: &spark-settings
        cores:
          - coreRequest
          - $/sparkConf/spark.kubernetes.{role}.request.cores
          - cores
          - $/sparkConf/spark.{role}.cores
        memory: [memory, "$/sparkConf/spark.{role}.memory"]
        overhead: [memoryOverhead, "$/sparkConf/spark.{role}.memoryOverhead"]
        overheadFactor:
          - $/sparkConf/spark.{role}.memoryOverheadFactor
          - $/memoryOverheadFactor
          - $/sparkConf/spark.kubernetes.memoryOverheadFactor
        language: [$/type, $/pyFiles]
      labels:
        spark-app-selector: spark-{id}
        spark-role: "{role}"
        sparkoperator.k8s.io/app-name: "{name}"
        sparkoperator.k8s.io/launched-by-spark-operator: "true"
      unread: &spark-unread
        - $/sparkConf/spark.kubernetes.{role}.podTemplateFile
        - $/sparkConf/spark.{role}.pyspark.memory
        - $/sparkConf/spark.memory.offHeap.size
    - <<: *spark
      each: executor
      owner: [v1, Pod]
      count:
        - from: [instances, $/dynamicAllocation/initialExecutors, $/sparkConf/spark.executor.instances, $/dynamicAllocation/minExecutors]
          default: 1

# Apache's Spark operator
- group: spark.apache.org
  kinds: {SparkApplication: spec}
  roles:
    - &apache-spark
      each: driverSpec
      name: driver
      always: true
      template: podTemplateSpec
      first:
        spec/schedulerName: [$/sparkConf/spark.kubernetes.scheduler.name]
      merge:
        metadata/labels: ["$/sparkConf/spark.kubernetes.{role}.label.*"]
        metadata/annotations: ["$/sparkConf/spark.kubernetes.{role}.annotation.*"]
        spec/nodeSelector:
          - $/sparkConf/spark.kubernetes.node.selector.*
          - $/sparkConf/spark.kubernetes.{role}.node.selector.*
      claims: ["$/sparkConf/spark.kubernetes.{role}.volumes.persistentVolumeClaim.*"]
      spark: *spark-settings
      labels: {spark-app-selector: "{name}-{id}", spark-role: "{role}", spark.operator/spark-app-name: "{name}"}
      unread: *spark-unread
    - <<: *apache-spark
      each: executorSpec
      name: executor
      owner: [v1, Pod]
      count: [{from: [$/sparkConf/spark.executor.instances, $/sparkConf/spark.dynamicAllocation.minExecutors], default: 2}]

- group: argoproj.io
  kinds: {Workflow: spec}
  roles:
    - &argo
      each: templates/*
      needs: [container, script, containerSet, resource, data]
      nameFrom: name
      owner: [argoproj.io/v1alpha1, Workflow]
      flagAt: $/podMetadata
      first:
        spec/nodeSelector: [nodeSelector, $/nodeSelector]
        spec/affinity: [affinity, $/affinity]
        spec/tolerations: [tolerations, $/tolerations]
        spec/schedulerName: [schedulerName, $/schedulerName]
        spec/priorityClassName: [priorityClassName, $/podPriorityClassName]
        spec/hostNetwork: [$/hostNetwork]
      merge:
        metadata/labels: [$/podMetadata/labels, metadata/labels]
        metadata/annotations: [$/podMetadata/annotations, metadata/annotations]
      append:
        spec/containers: [container, script, containerSet/containers, sidecars]
        spec/initContainers: [initContainers]
      volumes: [volumes, $/volumes]
      claims: [$/volumeClaimTemplates/*/metadata/name]
      labels: {workflows.argoproj.io/workflow: "{name}", workflows.argoproj.io/completed: "false"}
      unread: [podSpecPatch, $/podSpecPatch, $/templateDefaults, $/workflowTemplateRef]
      unreadOfOthers:
        - nodeSelector
        - affinity
        - tolerations
        - steps/*/*/templateRef
        - steps/*/*/inline
        - dag/tasks/*/templateRef
        - dag/tasks/*/inline
- group: argoproj.io
  kinds: {CronWorkflow: spec/workflowSpec, WorkflowTemplate: spec}
  runName: "{name}-{id}"
  roles: [*argo]

- group: ray.io
  kinds: {RayCluster: spec}
  roles: &ray
    - &ray-head
      each: headGroupSpec
      name: head
      template: template
      owner: [ray.io/v1, RayCluster]
      labels: &ray-head-labels
        {ray.io/cluster: "{name}", ray.io/node-type: head, ray.io/group: headgroup, ray.io/is-ray-node: "yes"}
    - &ray-worker
      each: workerGroupSpecs/*
      nameFrom: groupName
      template: template
      owner: [ray.io/v1, RayCluster]
      count:
        - {from: [replicas], default: 0, atLeast: minReplicas, atMost: maxReplicas}
        - {from: [numOfHosts], default: 1}
      labels: &ray-worker-labels
        {ray.io/cluster: "{name}", ray.io/node-type: worker, ray.io/group: "{role}", ray.io/is-ray-node: "yes"}
- group: ray.io
  kinds: {RayJob: spec/rayClusterSpec}
  runName: "{name}-{id}"
  roles: *ray
- group: ray.io
  kinds: {RayService: spec/rayClusterConfig}
  runName: "{name}-{id}"
  roles:
    - {<<: *ray-head, labels: {<<: *ray-head-labels, ray.io/serve: "false"}}
    - {<<: *ray-worker, labels: {<<: *ray-worker-labels, ray.io/serve: "true"}}

- group: jobset.x-k8s.io
  kinds: {JobSet: spec}
  roles:
    - each: replicatedJobs/*
      nameFrom: name
      job: [template, {completionMode: Indexed}]
      count: [{from: [replicas], default: 1}]
      labels:
        jobset.sigs.k8s.io/jobset-name: "{name}"
        jobset.sigs.k8s.io/jobset-uid: "{uid}"
        jobset.sigs.k8s.io/replicatedjob-name: "{role}"
        jobset.sigs.k8s.io/job-index: "0"
      unread: [$/volumeClaimPolicies, ^/metadata/annotations/alpha.jobset.sigs.k8s.io*]

- group: kubeflow.org
  kinds:
    PyTorchJob: spec/pytorchReplicaSpecs
    TFJob: spec/tfReplicaSpecs
    XGBoostJob: spec/xgbReplicaSpecs
    PaddleJob: spec/paddleReplicaSpecs
    JAXJob: spec/jaxReplicaSpecs
    MXJob: spec/mxReplicaSpecs
  roles:
    - &kubeflow
      each: "*"
      template: template
      count: [{from: [replicas], default: 1}]
      labels:
        training.kubeflow.org/job-name: "{name}"
        training.kubeflow.org/replica-type: "{role}"
        training.kubeflow.org/replica-index: "0"
- group: kubeflow.org
  kinds: {MPIJob: spec/mpiReplicaSpecs}
  roles:
    - <<: *kubeflow
      labels: {training.kubeflow.org/job-name: "{name}", training.kubeflow.org/job-role: "{role}"}

- group: batch.volcano.sh
  kinds: {Job: spec}
  roles:
    - each: tasks/*
      nameFrom: name
      name: default
      template: template
      count: [{from: [replicas], default: 0}]
      first:
        spec/schedulerName: [template/spec/schedulerName, $/schedulerName]
        spec/priorityClassName: [template/spec/priorityClassName, $/priorityClassName]
      claims: [$/volumes/*]
      labels: {volcano.sh/job-name: "{name}", volcano.sh/job-namespace: "{namespace}", volcano.sh/task-spec: "{role}"}
      annotations: {scheduling.k8s.io/group-name: "{name}-{uid}", volcano.sh/job-name: "{name}"}

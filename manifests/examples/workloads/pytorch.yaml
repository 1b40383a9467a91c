apiVersion: kubeflow.org/v1
kind: PyTorchJob  # a TFJob has tfReplicaSpecs; an MPIJob has mpiReplicaSpecs, with Launcher and Worker
metadata:
  name: train
spec:
  pytorchReplicaSpecs:
    Master:
      template:
        metadata:
          annotations: {zonespread.dev/enabled: "true"}
          labels: {zonespread.dev/pool: batch}
        spec:
          containers:
            - {name: pytorch, image: pytorch/pytorch, resources: {requests: {cpu: "1"}}}
    Worker:
      replicas: 3
      template:
        metadata:
          annotations: {zonespread.dev/enabled: "true"}
          labels: {zonespread.dev/pool: batch}
        spec:
          containers:
            - {name: pytorch, image: pytorch/pytorch, resources: {requests: {cpu: "1"}}}

apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: pi
  labels: {zonespread.dev/pool: batch}  # the operator copies labels to the pods, but not annotations
spec:
  type: Scala
  mode: cluster
  image: spark:4.0.0
  sparkVersion: 4.0.0
  mainClass: org.apache.spark.examples.SparkPi
  mainApplicationFile: local:///opt/spark/examples/jars/spark-examples.jar
  driver:
    annotations: {zonespread.dev/enabled: "true"}
    cores: 1
    memory: 512m
  executor:
    annotations: {zonespread.dev/enabled: "true"}
    instances: 4
    cores: 2
    memory: 4g

# The system config, and each pool's config by its name. Give a map, or a string that is passed on as written.
# In a map, quote label values that look like numbers or booleans: Helm reads 1.0 as 1, 010 as 8 and yes as true.
# A pool that is null is left out.
system: {}
pools: {}
#  batch:
#    nodeAffinity:
#      topology.kubernetes.io/zone: [us-west-2a, us-west-2b, us-west-2c]

# Hold each pod to its zone, and let it go when the zone cannot take it. This is what keeps gangs whole under an autoscaler.
# It implies clusterView.enabled. It needs a second namespace, in which zonespread may create and delete pods: one or two
# tiny pods in each zone, called fences.
pins:
  enabled: true
  # For the fences. The release's namespace with "-fences" added by default. Uninstalling deletes it.
  namespace: ""
  # That namespace was made beforehand, so the chart neither creates, labels nor deletes it. Keep nothing else in it.
  existingNamespace: false
  # For your cluster's policies.
  namespaceLabels: {}
  podLabels: {}
  podAnnotations: {}
  # Merged into the fence's container. Request as little as the policy allows: an autoscaler counts it for each new node.
  container: {}
  #  resources: {requests: {cpu: 1m, memory: 1Mi}}
  #  livenessProbe: {exec: {command: [/zonespread, --version]}, periodSeconds: 60}

# Watch nodes, pods, volumes, NodePools and autoscalers' Events, to balance by real load and give each gang a zone that
# can hold it. This lets zonespread read every pod in the cluster, and write Leases in its own namespace.
clusterView:
  # For the view without pins. With pins it is always on.
  enabled: false
  # Also let it write ConfigMaps in its namespace, which autoCordon's enforce mode needs.
  writeCordons: false

# A page of Prometheus metrics with each subnet's free addresses, so that a zone is found sick before its subnet is full.
# It needs the view. aws-subnet-exporter and Cilium's operator are known: see docs/zone-health.md.
addresses:
  url: ""    # plain HTTP
  # The subnets that pods use, as LABEL=REGEX, or a list of which all must match. Required with a url.
  match: ""
  # For another exporter.
  metric: ""
  zoneLabel: ""

# A released chart names its own image. From a checkout, build one with `make image`, push it, and name it here.
image:
  repository: zonespread
  tag: ""     # the chart's appVersion by default
  digest: ""  # wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
# Where the pods answer reviews. A private GKE control plane reaches only 443 and 10250.
port: 8443
# Where they answer probes and /metrics.
adminPort: 8080
# For a control plane that cannot reach pod addresses, such as EKS with an overlay network.
hostNetwork: false
service:
  port: 443

logLevel: info
# How long a pod keeps serving after SIGTERM, while endpoints catch up.
shutdownDelaySeconds: 5

webhook:
  # With Fail, no pod can be created while the webhook is down. A queue can still remove a pod's gates.
  failurePolicy: Ignore
  timeoutSeconds: 3
  # Narrows the namespaces further. kube-system and the release's own are always left out.
  namespaceSelector: {}
  # CEL conditions that the API server checks before it calls. With pins they also apply to the UPDATE that removes a
  # pod's last gate, whose caller is the queue. So test the pod, and not the caller or the operation.
  matchConditions: []
  # For both registrations. On AKS, set admissions.enforcer/disabled: "true".
  annotations: {}

# Refuse a broken zonespread ConfigMap when it is applied.
validation:
  enabled: true

# The self-managed certificate. The lifetime must be at least six times the overlap.
tls:
  lifetime: 365d
  overlap: 1h

# Take the certificate from cert-manager instead.
certManager:
  enabled: false
  # An issuer of your own, as {name, kind}. By default the chart makes a self-signed CA.
  issuerRef: {}

# It limits only calls to the replicas. Their own calls, to the API server and to addresses.url, stay open.
networkPolicy:
  enabled: false
  # NetworkPolicy peers that may send reviews: the control plane's addresses. Required.
  reviewsFrom: []
  # Peers that may scrape. An empty list allows all.
  metricsFrom: []

# Both need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  # Where your copy of docs/runbooks.md can be read. Each alert links to its section.
  runbookUrl: ""
  labels: {}

# A Grafana dashboard, as a ConfigMap with the label that Grafana's sidecar looks for.
dashboard:
  enabled: false
  # Where the sidecar looks; the release's namespace by default.
  namespace: ""
  # In place of grafana_dashboard: "1".
  labels: {}
  annotations: {}

# Roles for the people who run the commands: NAME-reader, and NAME-operator, who may also cordon.
userRoles:
  enabled: false
  # Whom to bind to each, such as {kind: Group, name: platform}.
  readers: []
  operators: []

# No CPU limit: throttling would delay every pod's creation. The memory limit covers the server's buffers and the view.
# Without the view, 64Mi and 256Mi are enough.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 384Mi

priorityClassName: ""
# For the replicas. The fences obey only kubernetes.io/arch: set it if the image has one architecture and the nodes have two.
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}

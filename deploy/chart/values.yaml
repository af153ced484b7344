# Names every object, and labels the pools as this installation's. Default: the release's name, with "-effission" added
# unless it is there. Changing it later orphans the pools.
fullnameOverride: ""

# Turns on all that a cluster with nothing of Fission's needs. Each such part follows this unless its `enabled` is set.
standalone: false

# Gives the router, the executor and the store Fission's names, for `fission check` and for callers that know them: their
# Deployments are renamed, and each has a second Service. Fission's own must be gone from this namespace.
fissionNames: false

# For replacing Fission in its own namespace: see docs/takeover.md. Its Services lead to us, and its Deployments of
# functions go on serving. `beside`: its controllers still run, so ours for builds, conditions, deploy, timers, watches
# and canaries do not follow `standalone`. `alone`: they have stopped.
takeover: ""

# Builds source Packages. It needs the store, and Fission's builder manager must not run in the same namespaces.
builds:
  # Default: as `standalone`.
  enabled: null
  # How long a build may take, and how long it may wait for its builder pod.
  timeout: 10m
  # Builds that run at once, in all namespaces together.
  concurrency: 4
  # Merged into every builder pod, after pods.podSpec. Its containers are `builder` and `fetcher`.
  podSpec: {}

image:
  # The image of deploy/Dockerfile, in a registry of yours.
  repository: effission
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # For the routers and executors. Function pods take theirs from the Environment or from pods.podSpec.
  pullSecrets: []

# namespaced: Roles in the listed namespaces, which must exist, and nothing cluster-wide.
# cluster: ClusterRoles; any namespace that matches the selector is served too, with no restart.
scope: namespaced
namespaces: [default]
namespaceSelector: fission.io/enabled=true

internalAuth:
  # Signs calls between components. Turn it off only if Fission 1.22, which cannot sign, must call us.
  enabled: true
  # A Secret with the key `secret`, and `oldSecret` while it is being changed. Default: one is generated.
  existingSecret: ""

revisionKey:
  # A Secret with the key `revisionKey`, which keys the hashes of Secrets on pods. Default: one is generated.
  existingSecret: ""

# Variables for routers, executors, workers and the store, such as OTEL_EXPORTER_OTLP_ENDPOINT. A value is text or a `valueFrom` map.
env: {}

router:
  enabled: true
  replicas: 2
  # Default: this release's executor.
  executorUrl: ""
  # Serves /fission-function/ on the public port too, for `fission function test` and Fission 1.22's timers.
  publicFunctionRoutes: false
  # Adds X-Content-Type-Options: nosniff to functions' responses. Default: as `standalone`.
  nosniff: null
  # Carries the label by which the `fission` CLI finds a router. The CLI wants only one such installation.
  cliDiscovery: true
  service:
    type: ClusterIP
    port: 80
    annotations: {}
  # How long a router that is told to stop still takes connections, while the Service forgets it.
  stopDelaySeconds: 5
  # How long its calls and streams may then take to end.
  drainSeconds: 300
  # JWT authentication of callers, as in Fission.
  auth:
    enabled: false
    # A Secret with the keys `username`, `password` and `jwtSigningKey`.
    existingSecret: ""
    authUriPath: /auth/login
    jwtExpiryTime: 120
    jwtIssuer: fission
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 1Gi }
  env: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# HTTPRoutes for triggers whose routeConfig has the provider `gateway`. It needs the Gateway API's CRDs.
gateway:
  enabled: false
  # The Gateway of a trigger that names none, as "name" or "namespace/name".
  default: ""

executor:
  enabled: true
  # One leads; the others stand by.
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 192Mi }
    limits: { memory: 2Gi }
  env: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Functions of the executor type newdeploy, each with a Deployment. Leave it off while Fission's executor runs them.
newdeploy:
  # Default: as `standalone`.
  enabled: null

# The same for the executor type container. It needs Kubernetes 1.30.
container:
  # Default: as `standalone`.
  enabled: null

# Conditions, such as Ready, on Functions, Packages, HTTPTriggers and Environments.
conditions:
  # Default: as `standalone`.
  enabled: null

# Fires TimeTriggers, in the worker. Fission's timer must not run in the same namespaces.
timers:
  # Default: as `standalone`.
  enabled: null

# Runs KubernetesWatchTriggers, in the worker, which may then read Pods, Services, ReplicationControllers and Jobs.
watches:
  # Default: as `standalone`.
  enabled: null

# Runs CanaryConfigs, in the executor, which may then change HTTPTriggers.
canaries:
  # Default: as `standalone`.
  enabled: null
  # The fewest calls of the new function by which a step is judged.
  minCalls: 20
  # Count its 4xx answers as failures, as Fission does.
  count4xx: false

# Keeps Packages' archives.
store:
  # Default: as `standalone`.
  enabled: null
  # More than one needs a bucket.
  replicas: 1
  # Carries the label by which the `fission` CLI finds a store, and gives that CLI its key. It wants only one store.
  cliDiscovery: true
  # Uninstalling keeps the claim.
  volume:
    # A claim in this namespace, such as that of Fission's storage service. Default: one is made.
    existingClaim: ""
    size: 8Gi
    # Default: the cluster's.
    storageClass: ""
  # With a bucket, which must exist, there is no volume.
  s3:
    bucket: ""
    # Default: Amazon's.
    endpoint: ""
    region: ""
    # A Secret with the keys `accessKeyId` and `secretAccessKey`. Default: the pod's own identity.
    existingSecret: ""
  # For an identity that is given by annotation, as on EKS.
  serviceAccountAnnotations: {}
  # Where in the volume or the bucket the archives are, or "." for its top.
  subdir: fission-functions
  # How long an archive stays after nothing needs it, or "off".
  pruneAfter: 24h
  # Peers that may call the store, besides this release's pods and its function and builder pods.
  from: []
  # The group that may write to the volume, or 0 to leave that to the cluster.
  fsGroup: 10001
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }
  env: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Keeps and delivers asynchronous calls, and runs timers and watch triggers.
worker:
  # Default: as `standalone`.
  enabled: null
  # More than one needs PostgreSQL.
  replicas: 1
  # Holds the queue. Uninstalling keeps the claim.
  volume:
    # A claim in this namespace. Default: one is made.
    existingClaim: ""
    size: 8Gi
    # Default: the cluster's.
    storageClass: ""
  # With PostgreSQL there is no volume.
  postgres:
    # A Secret that holds postgres://USER:PASSWORD@HOST/DATABASE under this key.
    existingSecret: ""
    key: url
  # How long the calls of a worker that is told to stop may take to end. The others run again.
  drainSeconds: 30
  # The group that may write to the volume, or 0 to leave that to the cluster.
  fsGroup: 10001
  resources:
    requests: { cpu: 50m, memory: 512Mi }
    limits: { memory: 2Gi }
  env: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Lets users with the role <name>-deployer in a served namespace run `effission deploy` there.
deploy:
  enabled: null
  # Where callers find the routers, for the URLs that it prints. Default: the routers' Service.
  publicUrl: ""

fetcher:
  # Another fetcher, such as Fission's. Default: the one in our image.
  image: ""
  # Registries, as host or host:port, from which OCI packages may come over plain HTTP.
  insecureRegistries: []
  resources:
    requests: { cpu: 10m, memory: 32Mi }
    limits: {}

# Function pods.
pods:
  imagePullPolicy: IfNotPresent
  # Merged into every pool's pod, before the Environment's own podspec.
  podSpec: {}
  # What Environments may ask for: host-namespaces, host-paths, privileges, shared-processes, tokens, service-accounts.
  allow: []
  ownerReferences: true
  # How long a function's last pod is kept: "fixed", by its idletimeout, or "learned". Default: learned with `standalone`.
  idlePolicy: ""
  # The most generic pods to which a pool grows beyond its poolsize, after bursts of cold starts.
  poolMax: 0

networkPolicy:
  enabled: true
  # Peers, besides this release's pods, that may call the executor, the internal function routes and the admin ports.
  executorFrom: []
  internalFrom: []
  adminFrom: []
  # In every served namespace, lets only this release's pods, and these peers, connect to function pods.
  functionPods: true
  functionPodsFrom: []

# For the Prometheus operator. Admit Prometheus in networkPolicy.adminFrom.
monitoring:
  serviceMonitor: false
  alerts: false
  interval: 30s
  labels: {}

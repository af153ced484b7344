# Repeats the keys of values.yaml that release 0.1 lacked, for `helm upgrade --reuse-values`. A test keeps them alike.
store:
  enabled: null
  replicas: 1
  cliDiscovery: true
  volume:
    existingClaim: ""
    size: 8Gi
    storageClass: ""
  s3:
    bucket: ""
    endpoint: ""
    region: ""
    existingSecret: ""
  serviceAccountAnnotations: {}
  subdir: fission-functions
  pruneAfter: 24h
  from: []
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
deploy:
  enabled: null
  # Where callers find the routers, for the URLs that it prints. Default: the routers' Service.
  publicUrl: ""
builds:
  enabled: null
  timeout: 10m
  concurrency: 4
  podSpec: {}
worker:
  enabled: null
  replicas: 1
  volume:
    existingClaim: ""
    size: 8Gi
    storageClass: ""
  postgres:
    existingSecret: ""
    key: url
  drainSeconds: 30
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
canaries:
  enabled: null
  minCalls: 20
  count4xx: false

kind: ArchiveUploadSpec
name: countdown
include:
  - countdown.mjs
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: countdown
spec:
  environment:
    name: node
    namespace: default
  deployment:
    type: url
    url: archive://countdown
status:
  buildstatus: succeeded
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: countdown
spec:
  environment:
    name: node
    namespace: default
  package:
    packageref:
      name: countdown
      namespace: default
  InvokeStrategy:
    StrategyType: execution
    ExecutionStrategy:
      ExecutorType: poolmgr
  requestsPerPod: 10
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: countdown
spec:
  relativeurl: /countdown
  methods: [GET]
  functionref:
    type: name
    name: countdown

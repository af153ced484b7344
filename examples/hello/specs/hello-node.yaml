kind: ArchiveUploadSpec
name: hello-node
include:
  - hello.cjs
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: hello-node
spec:
  environment:
    name: node
    namespace: default
  deployment:
    type: url
    url: archive://hello-node
status:
  buildstatus: succeeded
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: hello-node
spec:
  environment:
    name: node
    namespace: default
  package:
    packageref:
      name: hello-node
      namespace: default
  InvokeStrategy:
    StrategyType: execution
    ExecutionStrategy:
      ExecutorType: poolmgr
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: hello-node
spec:
  relativeurl: /hello/node
  methods: [GET]
  functionref:
    type: name
    name: hello-node

kind: ArchiveUploadSpec
name: greet
include:
  - greet.mjs
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: greet
spec:
  environment:
    name: node
    namespace: default
  deployment:
    type: url
    url: archive://greet
status:
  buildstatus: succeeded
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: greet
spec:
  environment:
    name: node
    namespace: default
  package:
    packageref:
      name: greet
      namespace: default
  InvokeStrategy:
    StrategyType: execution
    ExecutionStrategy:
      ExecutorType: poolmgr
  configmaps:
    - name: greeting
      namespace: default
  secrets:
    - name: greeting
      namespace: default
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: greet
spec:
  relativeurl: /greet/{name}
  methods: [GET]
  functionref:
    type: name
    name: greet
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting
data:
  text: Good day
---
apiVersion: v1
kind: Secret
metadata:
  name: greeting
stringData:
  token: open-sesame

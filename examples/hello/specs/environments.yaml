# With no cluster, a word in the image's name picks the runtime: node, python or php.
apiVersion: fission.io/v1
kind: Environment
metadata:
  name: node
spec:
  version: 3
  poolsize: 2
  runtime:
    image: effission-node
---
apiVersion: fission.io/v1
kind: Environment
metadata:
  name: python
spec:
  version: 3
  poolsize: 2
  runtime:
    image: effission-python
---
apiVersion: fission.io/v1
kind: Environment
metadata:
  name: php
spec:
  version: 3
  poolsize: 2
  runtime:
    image: effission-php

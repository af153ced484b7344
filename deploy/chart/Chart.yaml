apiVersion: v2
name: effission
description: A function platform for Fission's objects, with request slots that cannot leak.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"

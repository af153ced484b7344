apiVersion: v2
name: effission
description: Fission's router, pool manager and fetcher, with request slots that cannot leak.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"

apiVersion: v2
name: effission
description: Fission's router, pool manager and fetcher, with request slots that cannot leak.
type: application
version: 0.1.0
appVersion: 0.1.0
# The routers' preStop hook is the kubelet's own sleep.
kubeVersion: ">=1.30.0-0"

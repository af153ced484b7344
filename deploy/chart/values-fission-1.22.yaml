# For running beside Fission 1.22 in the namespace `fission`, whose router, timers and CLI neither sign their calls nor
# know of an internal port. Anything that can reach the executor or a generic pod can then command it, so the
# NetworkPolicy is the only guard.
internalAuth:
  enabled: false
router:
  publicFunctionRoutes: true
  # Turn this on once Fission's router is gone.
  cliDiscovery: false
networkPolicy:
  executorFrom: &fission
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: fission
  functionPodsFrom: *fission

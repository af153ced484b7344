# For taking over from Fission 1.27, in its own namespace: see docs/takeover.md.
standalone: true
takeover: beside
internalAuth:
  existingSecret: fission-internal-auth
store:
  volume:
    existingClaim: fission-storage-pvc
  # Both mount that volume for a moment, which most volumes allow only on one node.
  affinity:
    podAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector: { matchLabels: { svc: storagesvc } }
  # Fission's function pods and builders.
  from:
    - namespaceSelector: {}
      podSelector: { matchExpressions: [{ key: executorType, operator: Exists }] }
    - namespaceSelector: {}
      podSelector: { matchLabels: { owner: buildermgr } }
networkPolicy:
  # Its timer and other triggers.
  internalFrom:
    - podSelector: { matchExpressions: [{ key: svc, operator: Exists }] }

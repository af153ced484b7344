# Written by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kuberneteswatchtriggers.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: KubernetesWatchTrigger
    listKind: KubernetesWatchTriggerList
    singular: kuberneteswatchtrigger
    plural: kuberneteswatchtriggers
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true

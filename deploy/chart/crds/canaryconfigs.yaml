# Written by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: canaryconfigs.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: CanaryConfig
    listKind: CanaryConfigList
    singular: canaryconfig
    plural: canaryconfigs
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Trigger
          type: string
          jsonPath: .spec.trigger
        - name: New
          type: string
          jsonPath: .spec.newfunction
        - name: Status
          type: string
          jsonPath: .status.status
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Ready")].message
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              type: object
              nullable: true
              x-kubernetes-preserve-unknown-fields: true
              properties:
                trigger:
                  type: string
                  nullable: true
                newfunction:
                  type: string
                  nullable: true
                oldfunction:
                  type: string
                  nullable: true
                weightincrement:
                  type: integer
                  nullable: true
                duration:
                  type: string
                  nullable: true
                failurethreshold:
                  type: integer
                  nullable: true
                failureType:
                  type: string
                  nullable: true
            status:
              type: object
              nullable: true
              x-kubernetes-preserve-unknown-fields: true
              properties:
                status:
                  type: string
                  nullable: true
                conditions:
                  type: array
                  nullable: true
                  items:
                    type: object
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type:
                        type: string
                        nullable: true
                      status:
                        type: string
                        nullable: true
                      reason:
                        type: string
                        nullable: true
                      message:
                        type: string
                        nullable: true
                      observedGeneration:
                        type: number
                        nullable: true
                      lastTransitionTime:
                        type: string
                        nullable: true

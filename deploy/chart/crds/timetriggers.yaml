# Written by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: timetriggers.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: TimeTrigger
    listKind: TimeTriggerList
    singular: timetrigger
    plural: timetriggers
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Cron
          type: string
          jsonPath: .spec.cron
        - name: Function
          type: string
          jsonPath: .spec.functionref.name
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
                cron:
                  type: string
                  nullable: true
                functionref:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      type: string
                      nullable: true
                    name:
                      type: string
                      nullable: true
                    functionweights:
                      type: object
                      nullable: true
                      additionalProperties:
                        type: integer
                        nullable: true
                method:
                  type: string
                  nullable: true
                subpath:
                  type: string
                  nullable: true
            status:
              type: object
              nullable: true
              x-kubernetes-preserve-unknown-fields: true
              properties:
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

# Written by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: functions.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: Function
    listKind: FunctionList
    singular: function
    plural: functions
    shortNames:
      - fn
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Environment
          type: string
          jsonPath: .spec.environment.name
        - name: Package
          type: string
          jsonPath: .spec.package.packageref.name
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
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
                environment:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    namespace:
                      type: string
                      nullable: true
                    name:
                      type: string
                      nullable: true
                package:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    packageref:
                      type: object
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        namespace:
                          type: string
                          nullable: true
                        name:
                          type: string
                          nullable: true
                        resourceversion:
                          type: string
                          nullable: true
                    functionName:
                      type: string
                      nullable: true
                secrets:
                  type: array
                  nullable: true
                  items:
                    type: object
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      namespace:
                        type: string
                        nullable: true
                      name:
                        type: string
                        nullable: true
                configmaps:
                  type: array
                  nullable: true
                  items:
                    type: object
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      namespace:
                        type: string
                        nullable: true
                      name:
                        type: string
                        nullable: true
                InvokeStrategy:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    StrategyType:
                      type: string
                      nullable: true
                    ExecutionStrategy:
                      type: object
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        ExecutorType:
                          type: string
                          nullable: true
                        MinScale:
                          type: number
                          nullable: true
                        MaxScale:
                          type: number
                          nullable: true
                        TargetCPUPercent:
                          type: number
                          nullable: true
                        SpecializationTimeout:
                          type: number
                          nullable: true
                        hpaMetrics:
                          type: array
                          nullable: true
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                        hpaBehavior:
                          type: object
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                functionTimeout:
                  type: number
                  nullable: true
                idletimeout:
                  type: number
                  nullable: true
                concurrency:
                  type: number
                  nullable: true
                requestsPerPod:
                  type: number
                  nullable: true
                retainPods:
                  type: number
                  nullable: true
                onceOnly:
                  type: boolean
                  nullable: true
                streaming:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    protocol:
                      type: string
                      nullable: true
                    idleTimeoutSeconds:
                      type: number
                      nullable: true
                    maxDurationSeconds:
                      type: number
                      nullable: true
                resources:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                podspec:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true

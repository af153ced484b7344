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
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      namespace:
                        type: string
                        nullable: true
                      name:
                        type: string
                    required:
                      - name
                configmaps:
                  type: array
                  nullable: true
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      namespace:
                        type: string
                        nullable: true
                      name:
                        type: string
                    required:
                      - name
                env:
                  type: array
                  nullable: true
                  items:
                    type: object
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name:
                        x-kubernetes-preserve-unknown-fields: true
                      value:
                        type: string
                        nullable: true
                      valueFrom:
                        type: object
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          secretKeyRef:
                            type: object
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name:
                                x-kubernetes-preserve-unknown-fields: true
                              optional:
                                type: boolean
                                nullable: true
                              key:
                                x-kubernetes-preserve-unknown-fields: true
                          configMapKeyRef:
                            type: object
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name:
                                x-kubernetes-preserve-unknown-fields: true
                              optional:
                                type: boolean
                                nullable: true
                              key:
                                x-kubernetes-preserve-unknown-fields: true
                envFrom:
                  type: array
                  nullable: true
                  items:
                    type: object
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      prefix:
                        type: string
                        nullable: true
                      secretRef:
                        type: object
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            x-kubernetes-preserve-unknown-fields: true
                          optional:
                            type: boolean
                            nullable: true
                      configMapRef:
                        type: object
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            x-kubernetes-preserve-unknown-fields: true
                          optional:
                            type: boolean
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
                          type: integer
                          nullable: true
                        MaxScale:
                          type: integer
                          nullable: true
                        TargetCPUPercent:
                          type: integer
                          nullable: true
                        SpecializationTimeout:
                          type: integer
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
                  type: integer
                  nullable: true
                idletimeout:
                  type: integer
                  nullable: true
                concurrency:
                  type: integer
                  nullable: true
                requestsPerPod:
                  type: integer
                  nullable: true
                retainPods:
                  type: integer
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
                      type: integer
                      nullable: true
                    maxDurationSeconds:
                      type: integer
                      nullable: true
                invocation:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    retry:
                      type: object
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        maxAttempts:
                          type: integer
                          nullable: true
                        backoffBase:
                          type: string
                          nullable: true
                        backoffCap:
                          type: string
                          nullable: true
                        jitter:
                          type: boolean
                          nullable: true
                    maxAge:
                      type: string
                      nullable: true
                    onSuccess:
                      type: object
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        function:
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
                        topic:
                          type: object
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            messageQueueType:
                              type: string
                              nullable: true
                            topic:
                              type: string
                              nullable: true
                    onFailure:
                      type: object
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        function:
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
                        topic:
                          type: object
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            messageQueueType:
                              type: string
                              nullable: true
                            topic:
                              type: string
                              nullable: true
                resources:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                podspec:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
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

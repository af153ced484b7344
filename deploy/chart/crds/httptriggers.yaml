# Written by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: httptriggers.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: HTTPTrigger
    listKind: HTTPTriggerList
    singular: httptrigger
    plural: httptriggers
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: URL
          type: string
          jsonPath: .spec.relativeurl
        - name: Prefix
          type: string
          jsonPath: .spec.prefix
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
                relativeurl:
                  type: string
                  nullable: true
                prefix:
                  type: string
                  nullable: true
                keepPrefix:
                  type: boolean
                  nullable: true
                host:
                  type: string
                  nullable: true
                method:
                  type: string
                  nullable: true
                methods:
                  type: array
                  nullable: true
                  items:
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
                invocationMode:
                  type: string
                  nullable: true
                createingress:
                  type: boolean
                  nullable: true
                ingressconfig:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    annotations:
                      type: object
                      nullable: true
                      additionalProperties:
                        type: string
                        nullable: true
                    path:
                      type: string
                      nullable: true
                    host:
                      type: string
                      nullable: true
                    tls:
                      type: string
                      nullable: true
                corsConfig:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    allowOrigins:
                      type: array
                      nullable: true
                      items:
                        type: string
                        nullable: true
                    allowMethods:
                      type: array
                      nullable: true
                      items:
                        type: string
                        nullable: true
                    allowHeaders:
                      type: array
                      nullable: true
                      items:
                        type: string
                        nullable: true
                    exposeHeaders:
                      type: array
                      nullable: true
                      items:
                        type: string
                        nullable: true
                    allowCredentials:
                      type: boolean
                      nullable: true
                    maxAge:
                      type: string
                      nullable: true
                  x-kubernetes-validations:
                    - rule: "!has(self.allowCredentials) || !self.allowCredentials ||
                        !has(self.allowOrigins) || !('*' in self.allowOrigins)"
                      message: "allowCredentials cannot go with the origin *, since browsers refuse
                        that: list the origins"
                routeConfig:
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

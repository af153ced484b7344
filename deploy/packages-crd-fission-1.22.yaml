# Written by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: packages.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: Package
    listKind: PackageList
    singular: package
    plural: packages
    shortNames:
      - pkg
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Environment
          type: string
          jsonPath: .spec.environment.name
        - name: Build
          type: string
          jsonPath: .status.buildstatus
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
                deployment:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      type: string
                      nullable: true
                    literal:
                      type: string
                      nullable: true
                    url:
                      type: string
                      nullable: true
                    checksum:
                      type: object
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        type:
                          type: string
                          nullable: true
                        sum:
                          type: string
                          nullable: true
                    oci:
                      type: object
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        image:
                          type: string
                          nullable: true
                        digest:
                          type: string
                          nullable: true
                        subPath:
                          type: string
                          nullable: true
                        imagePullSecrets:
                          type: array
                          nullable: true
                          items:
                            type: object
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name:
                                x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                    - rule: "!has(self.oci) || !has(self.url) || self.url == ''"
                      message: at most one of literal, url, or oci may be set
                source:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      type: string
                      nullable: true
                    literal:
                      type: string
                      nullable: true
                    url:
                      type: string
                      nullable: true
                    checksum:
                      type: object
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        type:
                          type: string
                          nullable: true
                        sum:
                          type: string
                          nullable: true
                    oci:
                      type: object
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        image:
                          type: string
                          nullable: true
                        digest:
                          type: string
                          nullable: true
                        subPath:
                          type: string
                          nullable: true
                        imagePullSecrets:
                          type: array
                          nullable: true
                          items:
                            type: object
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name:
                                x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                    - rule: "!has(self.oci) || !has(self.url) || self.url == ''"
                      message: at most one of literal, url, or oci may be set
                buildcmd:
                  type: string
                  nullable: true
            status:
              type: object
              nullable: true
              x-kubernetes-preserve-unknown-fields: true
              properties:
                buildstatus:
                  type: string
                  nullable: true
                buildlog:
                  type: string
                  nullable: true
                lastUpdateTimestamp:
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

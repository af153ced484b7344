/** Where things are on the API server, and the parts of its objects that all kinds share. */

export type Json = Readonly<Record<string, unknown>>
export type TextMap = Readonly<Record<string, string>>

export interface ApiMetadata {
  readonly name: string
  readonly namespace?: string
  readonly uid: string
  readonly resourceVersion: string
  readonly creationTimestamp?: string
  readonly deletionTimestamp?: string
  readonly deletionGracePeriodSeconds?: number
  readonly labels?: TextMap
  readonly annotations?: TextMap
}

export interface ApiObject {
  readonly metadata: ApiMetadata
}

export interface Resource {
  readonly apiVersion: string
  readonly kind: string
  readonly plural: string
}

const resource = (apiVersion: string, kind: string, plural = `${kind.toLowerCase()}s`): Resource => ({
  apiVersion,
  kind,
  plural
})

export const resources = {
  Function: resource("fission.io/v1", "Function"),
  Environment: resource("fission.io/v1", "Environment"),
  Package: resource("fission.io/v1", "Package"),
  HTTPTrigger: resource("fission.io/v1", "HTTPTrigger"),
  Secret: resource("v1", "Secret"),
  ConfigMap: resource("v1", "ConfigMap"),
  Namespace: resource("v1", "Namespace"),
  Pod: resource("v1", "Pod"),
  Event: resource("v1", "Event"),
  ServiceAccount: resource("v1", "ServiceAccount"),
  Deployment: resource("apps/v1", "Deployment"),
  Lease: resource("coordination.k8s.io/v1", "Lease"),
  RoleBinding: resource("rbac.authorization.k8s.io/v1", "RoleBinding"),
  Ingress: resource("networking.k8s.io/v1", "Ingress", "ingresses")
}

/** Without a namespace: the whole cluster's. Without a name: the collection. */
export const pathOf = ({ apiVersion, plural }: Resource, namespace?: string, name?: string): string =>
  [
    apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`,
    ...(namespace === undefined ? [] : ["namespaces", encodeURIComponent(namespace)]),
    plural,
    ...(name === undefined ? [] : [encodeURIComponent(name)])
  ].join("/")

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

/** Drops the API server's and kubectl's book-keeping, which is most of a small object and repeats a large one. */
export const slim = ({ metadata, ...rest }: ApiObject): ApiObject => {
  const { managedFields, annotations = {}, ...kept } = metadata as ApiMetadata & { readonly managedFields?: unknown }
  const { [LAST_APPLIED]: lastApplied, ...others } = annotations
  return { ...rest, metadata: { ...kept, annotations: others } }
}

/** Changes with every write, and when an object is replaced by another of its name. */
export const versionOf = ({ metadata }: ApiObject): string => `${metadata.uid}@${metadata.resourceVersion}`

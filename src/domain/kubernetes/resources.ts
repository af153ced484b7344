/** Where things are on the API server, and the parts of its objects that all kinds share. */
import type * as K8s from "@kubernetes/client-node"
import * as Record from "effect/Record"
import { kinds } from "../objects/schemas.js"

export type Json = Readonly<Record<string, unknown>>
export type TextMap = Readonly<Record<string, string>>

/** A model of `@kubernetes/client-node` as it travels in JSON, where a date is text. */
export type Wire<M> = M extends Date ? string : M extends object ? { readonly [K in keyof M]: Wire<M[K]> } : M

/** What is written to the API server: any part of a model. In a merge patch `Unset` is `null`, which removes a key. */
export type Manifest<M, Unset = undefined> = M extends Date
  ? string
  : M extends object
    ? { readonly [K in keyof M]?: Manifest<M[K], Unset> | Unset | undefined }
    : M

export interface ApiMetadata extends Wire<K8s.V1ObjectMeta> {
  readonly name: string
  readonly uid: string
  readonly resourceVersion: string
}

export interface ApiObject {
  readonly metadata: ApiMetadata
}

/** An object as the API server gives it. */
export type Stored<M> = ApiObject & Omit<Wire<M>, "metadata">

export interface Resource<M = unknown> {
  readonly apiVersion: string
  readonly kind: string
  readonly plural: string
  /** Never set: it carries the type of the objects. */
  readonly model?: M
}

/** As much of the Gateway API's as we read. */
export interface HTTPRoute {
  readonly status?: {
    readonly parents?: ReadonlyArray<{
      readonly parentRef: { readonly name: string }
      readonly conditions?: ReadonlyArray<Readonly<Record<"type" | "status" | "reason" | "message", string>>>
    }>
  }
}

const resource = <M>(apiVersion: string, kind: string, plural = `${kind.toLowerCase()}s`): Resource<M> => ({
  apiVersion,
  kind,
  plural
})

export const resources = {
  ...Record.map(kinds, ({ apiVersion, plural }, kind) => resource<K8s.KubernetesObject>(apiVersion, kind, plural)),
  Namespace: resource<K8s.V1Namespace>("v1", "Namespace"),
  Pod: resource<K8s.V1Pod>("v1", "Pod"),
  Event: resource<K8s.CoreV1Event>("v1", "Event"),
  Service: resource<K8s.V1Service>("v1", "Service"),
  ServiceAccount: resource<K8s.V1ServiceAccount>("v1", "ServiceAccount"),
  Deployment: resource<K8s.V1Deployment>("apps/v1", "Deployment"),
  /** Read only in what it shares with a Deployment. */
  DaemonSet: resource<K8s.V1Deployment>("apps/v1", "DaemonSet"),
  HorizontalPodAutoscaler: resource<K8s.V2HorizontalPodAutoscaler>("autoscaling/v2", "HorizontalPodAutoscaler"),
  Lease: resource<K8s.V1Lease>("coordination.k8s.io/v1", "Lease"),
  Role: resource<K8s.V1Role>("rbac.authorization.k8s.io/v1", "Role"),
  RoleBinding: resource<K8s.V1RoleBinding>("rbac.authorization.k8s.io/v1", "RoleBinding"),
  NetworkPolicy: resource<K8s.V1NetworkPolicy>("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies"),
  Ingress: resource<K8s.V1Ingress>("networking.k8s.io/v1", "Ingress", "ingresses"),
  HTTPRoute: resource<HTTPRoute>("gateway.networking.k8s.io/v1", "HTTPRoute")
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
  const { managedFields, annotations = {}, ...kept } = metadata
  const { [LAST_APPLIED]: lastApplied, ...others } = annotations
  return { ...rest, metadata: { ...kept, annotations: others } }
}

/** Changes with every write, and when an object is replaced by another of its name. */
export const versionOf = ({ metadata }: ApiObject): string => `${metadata.uid}@${metadata.resourceVersion}`

/** The Deployments of Fission's chart and of ours, as far as a takeover depends on them. */
import type { V1Deployment, V1Volume } from "@kubernetes/client-node"
import type { Stored, Wire } from "../kubernetes/resources.js"
import type { ObjectName } from "../objects/schemas.js"

export interface Component extends ObjectName {
  readonly kind: string
  /** Such as `router`. */
  readonly role: string
  /** Of Fission's chart. Undefined for one of ours. */
  readonly release: string | undefined
  readonly isRunning: boolean
  /** A variable that comes from a Secret has that Secret's name. */
  readonly variables: Readonly<Partial<Record<string, string>>>
  readonly volumes: ReadonlyArray<Wire<V1Volume>>
}

/** Gives one for a Deployment or a DaemonSet of either chart, and none for any other. */
export const componentsOf = (kind: string, { metadata, spec }: Stored<V1Deployment>): ReadonlyArray<Component> => {
  const { namespace = "", name, labels = {} } = metadata
  const release = /^fission-all-v?(.+)/.exec(labels["chart"] ?? "")?.[1]
  const [container] = spec?.template.spec?.containers ?? []
  const isOurs = labels["app.kubernetes.io/name"] === "effission"
  const role = release === undefined ? isOurs && container?.name : labels["svc"]
  if (!role) return []
  const variables = (container?.env ?? []).map((it) => [it.name, it.value ?? it.valueFrom?.secretKeyRef?.name] as const)
  const volumes = spec?.template.spec?.volumes ?? []
  const isRunning = spec?.replicas !== 0
  return [{ kind, namespace, name, role, release, isRunning, variables: Object.fromEntries(variables), volumes }]
}

export const isFissions = ({ release }: Component): boolean => release !== undefined

export const claimOf = (component: Component | undefined): string | undefined =>
  component?.volumes.find(({ persistentVolumeClaim }) => persistentVolumeClaim)?.persistentVolumeClaim?.claimName

/** Undefined for one that may serve any namespace. */
const namespacesOf = ({ variables }: Component): ReadonlyArray<string> | undefined =>
  variables["EFFISSION_SCOPE"] === "cluster" || /dynamic|cluster/.test(variables["FISSION_TENANCY_MODE"] ?? "")
    ? undefined
    : (variables["FISSION_RESOURCE_NAMESPACES"] || "default").split(",")

export const mayServe = (component: Component, namespace: string): boolean =>
  namespacesOf(component)?.includes(namespace) ?? true

export const overlap = (a: Component, b: Component): boolean =>
  namespacesOf(a)?.some((namespace) => mayServe(b, namespace)) ?? true

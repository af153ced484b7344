import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { CallRequest } from "../calls/call.js"
import type { Resource } from "../kubernetes/resources.js"
import { isClusterLabel } from "../objects/decode.js"
import { show } from "../objects/scalars.js"
import type { KubernetesWatchTrigger, ObjectName } from "../objects/schemas.js"
import { type Fault, faultAt, targetOf } from "./fault.js"

const WATCHABLE: ReadonlyArray<Resource> = [
  { apiVersion: "v1", kind: "Pod", plural: "pods" },
  { apiVersion: "v1", kind: "Service", plural: "services" },
  { apiVersion: "v1", kind: "ReplicationController", plural: "replicationcontrollers" },
  { apiVersion: "batch/v1", kind: "Job", plural: "jobs" }
]

export type EventType = "ADDED" | "MODIFIED" | "DELETED"

export interface Watch {
  readonly resource: Resource
  readonly namespace: string
  readonly labelSelector: string
  readonly fn: ObjectName
}

export const compileWatch = (trigger: KubernetesWatchTrigger): Either.Either<Watch, Fault> => {
  const { metadata, spec } = trigger
  const refuse = (field: string, cause: string) => Either.left(faultAt(["spec", field], cause, "WatchStartFailed"))
  const resource = WATCHABLE.find(({ kind }) => kind.toLowerCase() === spec.type.toLowerCase())
  const labels = Object.entries(spec.labelselector).sort()
  const odd = labels.find(([key, value]) => !isClusterLabel(key, value))
  if (resource === undefined) {
    return refuse("type", `must be one of ${WATCHABLE.map(({ kind }) => kind).join(", ")}, not ${show(spec.type)}`)
  }
  if (spec.namespace !== "" && spec.namespace !== metadata.namespace) {
    return refuse("namespace", `must be the trigger's own, ${metadata.namespace}, not ${show(spec.namespace)}`)
  }
  if (odd !== undefined)
    return refuse("labelselector", `must hold labels and their values, not ${show(odd.join(": "))}`)
  const labelSelector = labels.map((label) => label.join("=")).join()
  return Either.map(targetOf(trigger), ({ namespace, name }) => ({
    resource,
    namespace,
    labelSelector,
    fn: { namespace, name }
  }))
}

/** The items of a list name no kind. */
export const eventRequest = ({ apiVersion, kind }: Resource, type: EventType, object: object): CallRequest => ({
  method: "POST",
  target: "/",
  headers: ["Content-Type", "application/json", "X-Kubernetes-Event-Type", type, "X-Kubernetes-Object-Type", kind],
  body: Buffer.from(JSON.stringify({ apiVersion, kind, ...object }, undefined, 4))
})

/** The resourceVersions of Kubernetes' own kinds are rising whole numbers, of any length. */
export const isLater = (version: string, than: string): boolean =>
  version.length === than.length ? version > than : version.length > than.length

/** What is stored of a watch trigger, beside the calls. */
export const WatchRecord = Schema.Struct({
  format: Schema.Literal(1),
  /** The trigger's UID and what it selects. A position holds for no other. */
  selection: Schema.String,
  /** The resourceVersion up to which events have been queued. */
  position: Schema.String
})
export type WatchRecord = typeof WatchRecord.Type

/** Why a call got no pod. These are Schemas because they cross from the executor to routers. */
import * as Schema from "effect/Schema"
import { httpStatus } from "./httpStatus.js"
import { PodUnavailable, SpecializationFailed } from "./loadErrors.js"

export { PodUnavailable, SpecializationFailed }

const message = Schema.String

/** The queue is full, or the wait for a busy pod ran out. */
export class CapacityExceeded extends Schema.TaggedError<CapacityExceeded>()(
  "CapacityExceeded",
  { limit: Schema.Literal("queue", "wait"), message },
  httpStatus(429)
) {}

/** The Function asks for something that only Fission does. */
export class NotSupported extends Schema.TaggedError<NotSupported>()(
  "NotSupported",
  { feature: Schema.Literal("newdeploy", "container", "infinite", "oci"), message },
  httpStatus(501)
) {}

/** The Function, or an object it refers to, does not exist or lies in another namespace. */
export class ObjectMissing extends Schema.TaggedError<ObjectMissing>()(
  "ObjectMissing",
  { kind: Schema.String, namespace: Schema.String, name: Schema.String, message },
  httpStatus(503)
) {}

export const functionMissing = ({ namespace, name }: Pick<ObjectMissing, "namespace" | "name">): ObjectMissing =>
  new ObjectMissing({ kind: "Function", namespace, name, message: `Function ${namespace}/${name} does not exist` })

export class PackageNotBuilt extends Schema.TaggedError<PackageNotBuilt>()(
  "PackageNotBuilt",
  { message },
  httpStatus(503)
) {}

/** The namespace is not served: never added, being removed, or forbidden. */
export class NamespaceUnavailable extends Schema.TaggedError<NamespaceUnavailable>()(
  "NamespaceUnavailable",
  { namespace: Schema.String, message },
  httpStatus(503)
) {}

export const notServed = (namespace: string): NamespaceUnavailable =>
  new NamespaceUnavailable({ namespace, message: `namespace ${namespace} is not served` })

/** The executor cannot be reached, or is shutting down. */
export class ExecutorUnavailable extends Schema.TaggedError<ExecutorUnavailable>()(
  "ExecutorUnavailable",
  { message },
  httpStatus(503)
) {}

export const InvokeError = Schema.Union(
  CapacityExceeded,
  SpecializationFailed,
  NotSupported,
  ObjectMissing,
  PackageNotBuilt,
  NamespaceUnavailable,
  PodUnavailable,
  ExecutorUnavailable
)
export type InvokeError = typeof InvokeError.Type

export const statusOf = (error: InvokeError): 429 | 500 | 501 | 503 => {
  switch (error._tag) {
    case "CapacityExceeded":
      return 429
    case "SpecializationFailed":
      return 500
    case "NotSupported":
      return 501
    default:
      return 503
  }
}

/** The worker's API, apart from the port that serves it and from who may use it. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { type CallFilter, QueueUnavailable } from "../../domain/calls/call.js"
import {
  CALLS_PATH,
  type Gives,
  type Operation,
  QueueError,
  schemasOf,
  type Takes
} from "../../domain/calls/workerApi.js"
import type { CallAdmin } from "../../services/CallAdmin.js"
import { decodeJson, Refused } from "../signedRequest.js"

export type Handlers = { readonly [O in Operation]?: (argument: Takes<O>) => Effect.Effect<Gives<O>, QueueError> }

export interface JsonAnswer {
  readonly status: number
  readonly json: string
}

export const NO_WORKER = new Refused({
  status: 501,
  message: "there is no worker, and so no asynchronous call: set the chart's worker.enabled=true, or give --worker-url"
})

export const adminHandlers = (admin: CallAdmin["Type"]): Handlers => ({
  list: ({ filter, limit }) => admin.list(filter, limit),
  show: ({ id }) => admin.show(id),
  counts: () => admin.counts,
  retry: admin.retry,
  purge: admin.purge
})

/** What a tenant may see and do. Why the queue is away names the operator's hosts, so that is left out. */
export const adminWithin = (namespace: string, admin: CallAdmin["Type"]): CallAdmin["Type"] => {
  const discreet = Effect.mapError(
    () => new QueueUnavailable({ message: "the queue does not answer; the installation's operator can see why" })
  )
  const own = <A>(none: A, filter: CallFilter, act: (filter: CallFilter) => Effect.Effect<A, QueueUnavailable>) =>
    (filter.namespace ?? namespace) === namespace ? discreet(act({ ...filter, namespace })) : Effect.succeed(none)
  const isOwn = (it: { readonly function: { readonly namespace: string } }) => it.function.namespace === namespace
  return {
    list: (filter, limit) => own([], filter, (within) => admin.list(within, limit)),
    show: (id) => discreet(Effect.map(admin.show(id), Option.filter(isOwn))),
    counts: discreet(Effect.map(admin.counts, (all) => all.filter(isOwn))),
    retry: (filter) => own(0, filter, admin.retry),
    purge: (filter) => own(0, filter, admin.purge)
  }
}

const perform = <O extends Operation>(operation: O, handlers: Handlers, body: Buffer) => {
  const handle: Handlers[O] | undefined = Object.hasOwn(handlers, operation) ? handlers[operation] : undefined
  if (handle === undefined) return new Refused({ status: 404, message: "this port has no such operation" })
  const { takes, gives } = schemasOf(operation)
  return Effect.map(Effect.flatMap(decodeJson(takes)(body), handle), (result) => Schema.encodeSync(gives)(result))
}

export const answerCalls = (
  handlers: Handlers,
  { method, path, body }: { readonly method: string; readonly path: string; readonly body: Buffer }
): Effect.Effect<JsonAnswer, Refused> => {
  if (!path.startsWith(CALLS_PATH))
    return new Refused({ status: 404, message: `this is a worker's port, with ${CALLS_PATH}…` })
  if (method !== "POST") return new Refused({ status: 405, message: "it takes POST", headers: { allow: "POST" } })
  const failed = (status: number) => (error: QueueError) =>
    Effect.succeed({ status, json: JSON.stringify(Schema.encodeSync(QueueError)(error)) })
  return Effect.suspend(() => perform(path.slice(CALLS_PATH.length) as Operation, handlers, body)).pipe(
    Effect.map((result) => ({ status: 200, json: JSON.stringify(result) })),
    Effect.catchTags({ QueueFull: failed(429), QueueUnavailable: failed(503) })
  )
}

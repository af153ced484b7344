/** Asynchronous calls. These are Schemas because they are stored, and cross between routers and workers. */
import { randomUUID } from "node:crypto"
import * as Schema from "effect/Schema"
import { httpStatus } from "../httpStatus.js"
import type { ObjectName } from "../objects/schemas.js"

const ID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/

/** An id opens a result, so it comes from the system's generator and never from Effect's `Random`. */
export const newCallId = (): string => randomUUID()
export const isCallId = (text: string): boolean => ID.test(text)

const CallId = Schema.String.pipe(Schema.pattern(ID))
const FunctionName = Schema.Struct({ namespace: Schema.String, name: Schema.String })

/** Names a function's queue. */
export const queueOf = ({ namespace, name }: ObjectName): string => `${namespace}/${name}`

/** What `spec.invocation` said when the call was made. */
export const CallPolicy = Schema.Struct({
  attemptsMax: Schema.Number,
  backoffBaseMs: Schema.Number,
  backoffCapMs: Schema.Number,
  jitter: Schema.Boolean,
  ageMaxMs: Schema.Number,
  /** Functions of the same namespace. */
  onSuccess: Schema.optional(Schema.String),
  onFailure: Schema.optional(Schema.String)
})
export type CallPolicy = typeof CallPolicy.Type

/** The function gets it as it is, so whoever builds one from a stranger's request cleans it first. */
export const CallRequest = Schema.Struct({
  method: Schema.String,
  /** The path and query that the function sees, percent-encoded. */
  target: Schema.String,
  /** Names and values in turn, with no `Content-Length`. */
  headers: Schema.Array(Schema.String),
  body: Schema.Uint8ArrayFromBase64
})
export type CallRequest = typeof CallRequest.Type

/** A trigger of the function's namespace, or the `Call`, by its id, whose end this one reports. */
export const CallSource = Schema.Struct({ kind: Schema.String, name: Schema.String })
export type CallSource = typeof CallSource.Type

export const NewCall = Schema.Struct({
  /** From `newCallId`. Storing the same id again changes nothing, so that is safe after a lost answer. */
  id: CallId,
  function: FunctionName,
  request: CallRequest,
  policy: CallPolicy,
  /** A function has at most one unsettled call with each key. */
  dedupKey: Schema.optional(Schema.String),
  source: Schema.optional(CallSource),
  /** How many `onSuccess` or `onFailure` calls led to it. */
  depth: Schema.optional(Schema.Number)
})
export type NewCall = typeof NewCall.Type

/** With `duplicate`, nothing was stored, and the id is that of the earlier call. */
export const Accepted = Schema.Struct({ id: CallId, duplicate: Schema.Boolean })
export type Accepted = typeof Accepted.Type

export const CallState = Schema.Literal("queued", "running", "succeeded", "dead")
export type CallState = typeof CallState.Type

export const isSettled = (state: CallState): boolean => state === "succeeded" || state === "dead"

export const DeadReason = Schema.Literal("http_4xx", "retries_exhausted", "expired", "undecodable")
export type DeadReason = typeof DeadReason.Type

/** `reason` is `http_500` for an answer, else the router's, such as `function_timeout`. `message` may name objects. */
export const CallCause = Schema.Struct({ reason: Schema.String, message: Schema.String })
export type CallCause = typeof CallCause.Type

export const CallResponse = Schema.Struct({
  status: Schema.Number,
  /** By name in lower case, with repeated ones joined. */
  headers: Schema.Record({ key: Schema.String, value: Schema.String }),
  body: Schema.Uint8ArrayFromBase64,
  /** The body was longer than is stored. */
  truncated: Schema.Boolean
})
export type CallResponse = typeof CallResponse.Type

/** A call without its bodies. Times are Unix milliseconds. */
export const CallSummary = Schema.Struct({
  id: CallId,
  function: FunctionName,
  state: CallState,
  /** With the one that is running. */
  attempts: Schema.Number,
  source: Schema.optional(CallSource),
  queuedAt: Schema.Number,
  /** For a queued call, the earliest time of its next attempt. */
  dueAt: Schema.optional(Schema.Number),
  settledAt: Schema.optional(Schema.Number),
  /** Why it last failed, or had to wait. */
  cause: Schema.optional(CallCause),
  deadReason: Schema.optional(DeadReason)
})
export type CallSummary = typeof CallSummary.Type

/** `response` is the function's last answer. */
export const CallStatus = Schema.Struct({ ...CallSummary.fields, response: Schema.optional(CallResponse) })
export type CallStatus = typeof CallStatus.Type

/** One function's calls. */
export const CallCounts = Schema.Struct({
  function: FunctionName,
  queued: Schema.Number,
  running: Schema.Number,
  dead: Schema.Number,
  oldestQueuedAt: Schema.optional(Schema.Number),
  /** Of the queued and the dead calls that have one, the most common first. `message` is an example. */
  causes: Schema.Array(
    Schema.Struct({ state: Schema.Literal("queued", "dead"), ...CallCause.fields, count: Schema.Number })
  )
})
export type CallCounts = typeof CallCounts.Type

/** All the fields that are given must match. `name` is the function's. */
export const CallFilter = Schema.Struct({
  id: Schema.optional(Schema.String),
  namespace: Schema.optional(Schema.String),
  name: Schema.optional(Schema.String),
  state: Schema.optional(CallState)
})
export type CallFilter = typeof CallFilter.Type

/** The queue cannot be reached, opened or written. A write that fails so may still have been made. */
export class QueueUnavailable extends Schema.TaggedError<QueueUnavailable>()(
  "QueueUnavailable",
  { message: Schema.String },
  httpStatus(503)
) {}

/** The function has as many unsettled calls as it may. */
export class QueueFull extends Schema.TaggedError<QueueFull>()(
  "QueueFull",
  { message: Schema.String },
  httpStatus(429)
) {}

export const queueFull = (fn: ObjectName, waitingMax: number): QueueFull =>
  new QueueFull({ message: `${queueOf(fn)} has ${waitingMax} asynchronous calls waiting or running, its limit` })

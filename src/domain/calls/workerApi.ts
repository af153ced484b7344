/**
 * The worker's API: each operation is a POST of JSON to `/v1/calls/<name>`. Routers and workers of two releases meet
 * during an upgrade, so only add operations and optional fields.
 */
import * as Schema from "effect/Schema"
import {
  Accepted,
  CallCounts,
  CallFilter,
  CallRequest,
  CallStatus,
  CallSummary,
  NewCall,
  QueueFull,
  QueueUnavailable
} from "./call.js"

export const CALLS_PATH = "/v1/calls/"
export const LISTED_MAX = 10_000

export const CallDetail = Schema.Struct({ ...CallStatus.fields, request: Schema.optional(CallRequest) })
export type CallDetail = typeof CallDetail.Type

const ById = Schema.Struct({ id: Schema.String })
/** A condition that was ignored would widen a purge. */
const Strict = CallFilter.annotations({ parseOptions: { onExcessProperty: "error" } })
const Listing = Schema.Struct({ filter: Strict, limit: Schema.Int.pipe(Schema.between(1, LISTED_MAX)) })

export const operations = {
  submit: { takes: NewCall, gives: Accepted },
  get: { takes: ById, gives: Schema.OptionFromNullOr(CallStatus) },
  list: { takes: Listing, gives: Schema.Array(CallSummary) },
  show: { takes: ById, gives: Schema.OptionFromNullOr(CallDetail) },
  counts: { takes: Schema.Struct({}), gives: Schema.Array(CallCounts) },
  retry: { takes: Strict, gives: Schema.Number },
  purge: { takes: Strict, gives: Schema.Number }
}

export type Operation = keyof typeof operations
export type Takes<O extends Operation> = (typeof operations)[O]["takes"]["Type"]
export type Gives<O extends Operation> = (typeof operations)[O]["gives"]["Type"]

/** The body of a 429 or a 503. Any other refusal is plain text. */
export const QueueError = Schema.Union(QueueFull, QueueUnavailable)
export type QueueError = typeof QueueError.Type

/** The compiler cannot tell that a row of the table fits its own key. */
export const schemasOf = <O extends Operation>(name: O) =>
  operations[name] as unknown as {
    readonly takes: Schema.Schema<Takes<O>, unknown>
    readonly gives: Schema.Schema<Gives<O>, unknown>
  }

/** No call has this id, so asking for it shows whether the queue answers. */
export const PROBE_ID = "00000000-0000-0000-0000-000000000000"

import * as Schema from "effect/Schema"
import { type InvokeError, statusOf } from "../errors.js"
import { httpStatus } from "../httpStatus.js"
import { type HeaderList, isToken } from "./fields.js"

/** Every error that the router makes itself, with its status and the component that it blames. */
const reasons = {
  bad_request: [400, "router"],
  async_not_allowed: [400, "router"],
  malformed_token: [401, "router"],
  expired_token: [401, "router"],
  invalid_token: [401, "router"],
  invalid_credentials: [401, "router"],
  invalid_signature: [401, "router"],
  origin_not_allowed: [403, "router"],
  route_not_found: [404, "router"],
  reserved_path: [404, "router"],
  call_not_found: [404, "router"],
  method_not_allowed: [405, "router"],
  request_timeout: [408, "timeout"],
  body_too_large: [413, "router"],
  expectation_failed: [417, "router"],
  capacity_exceeded: [429, "router"],
  queue_full: [429, "router"],
  headers_too_large: [431, "router"],
  internal_error: [500, "router"],
  async_disabled: [501, "router"],
  connection_refused: [502, "function"],
  function_error: [502, "function"],
  dial_error: [503, "router"],
  executor_unavailable: [503, "executor"],
  not_ready: [503, "router"],
  queue_unavailable: [503, "router"],
  function_timeout: [504, "timeout"],
  stream_idle: [504, "timeout"],
  stream_max_duration: [504, "timeout"]
} as const

export type Reason = keyof typeof reasons

/** Plain data, since an Error's stack would cost more than the refusal of a flood. */
export interface Refusal {
  readonly status: number
  readonly component: string
  readonly reason: string
  readonly message: string
  readonly headers: HeaderList
  readonly cause?: InvokeError
  /** The message names no file and no object, so every caller sees it. */
  readonly isPublic?: true
}

/** A call failed for another cause than the want of a pod. The fields are those of the router's error response. */
export class CallFailed extends Schema.TaggedError<CallFailed>()(
  "CallFailed",
  { status: Schema.Number, reason: Schema.String, message: Schema.String },
  httpStatus(502)
) {}

export const refusal = (reason: Reason, message: string, headers: HeaderList = []): Refusal => {
  const [status, component] = reasons[reason]
  return { status, component, reason, message, headers }
}

export const callFailed = (reason: Reason, message: string): CallFailed =>
  new CallFailed({ status: reasons[reason][0], reason, message })

export const RETRY_SOON: HeaderList = ["Retry-After", "1"]

const reasonOf = (error: InvokeError): string =>
  error._tag === "NotSupported"
    ? `${error.feature}_not_supported`
    : error._tag.replace(/(?<=.)[A-Z]/g, "_$&").toLowerCase()

/** Carries the one field of an error that `reason` does not tell, for a caller in another process. It names no object. */
export const DETAIL_HEADER = "X-Effission-Detail"

const headersOf = (error: InvokeError): HeaderList => {
  if (error._tag === "CapacityExceeded") return [...RETRY_SOON, DETAIL_HEADER, error.limit]
  if (error._tag === "ObjectMissing" && isToken(error.kind)) return [DETAIL_HEADER, error.kind]
  return error._tag === "PodUnavailable" && error.permanent ? [DETAIL_HEADER, "permanent"] : []
}

export const refusalOf = (cause: InvokeError): Refusal => ({
  status: statusOf(cause),
  component: "executor",
  reason: reasonOf(cause),
  message: cause.message,
  headers: headersOf(cause),
  cause
})

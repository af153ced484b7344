/** The call that tells `onSuccess` or `onFailure` how another ended. Its body is as on Fission's main branch. */
import { type CallRequest, queueOf } from "./call.js"
import type { Settlement, TakenCall } from "./outcome.js"

/** A call this far down a chain starts no further one. */
export const DEPTH_MAX = 3

const PAYLOAD_BYTES_MAX = 64 * 1024

const CONDITIONS = {
  http_4xx: "Http4xx",
  retries_exhausted: "RetriesExhausted",
  expired: "EventAgeExceeded",
  undecodable: "Undecodable"
} as const

export const destinationOf = ({ policy }: TakenCall, { state }: Settlement): string | undefined =>
  state === "succeeded" ? policy.onSuccess : state === "dead" ? policy.onFailure : undefined

const payloadOf = (body: Uint8Array | undefined): string | undefined =>
  body?.length ? Buffer.from(body.subarray(0, PAYLOAD_BYTES_MAX)).toString("base64") : undefined

export const reportOf = (call: TakenCall, { attempted, deadReason, cause, response }: Settlement): CallRequest => {
  const { body } = call.request
  const report = {
    version: "1.0",
    requestContext: {
      invocationId: call.id,
      functionRef: queueOf(call.function),
      condition: deadReason === undefined ? "Success" : CONDITIONS[deadReason],
      attempts: attempted ? call.attempt : call.attempt - 1,
      depth: call.depth ?? 0,
      cause: cause?.reason
    },
    requestPayload: body.length > PAYLOAD_BYTES_MAX ? undefined : payloadOf(body),
    responseContext: {
      statusCode: response?.status ?? 0,
      truncated: response !== undefined && (response.truncated || response.body.length > PAYLOAD_BYTES_MAX)
    },
    responsePayload: payloadOf(response?.body)
  }
  const headers = ["Content-Type", "application/json"]
  return { method: "POST", target: "/", headers, body: Buffer.from(JSON.stringify(report)) }
}

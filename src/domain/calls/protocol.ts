/** Asynchronous calls as callers and functions see them. The names are those of Fission's main branch. */
import { createHash } from "node:crypto"
import * as Schema from "effect/Schema"
import { type HeaderList, headerOf, withoutHeaders } from "../routing/fields.js"
import { type CallResponse, CallState, type CallStatus, DeadReason } from "./call.js"

export const INVOKE_MODE = "X-Fission-Invoke-Mode"
export const DEDUP_KEY = "X-Fission-Dedup-Key"
export const INVOCATION_ID = "X-Fission-Invocation-Id"

export const STATUS_SEGMENTS = ["_effission", "calls"] as const
export const statusPathOf = (id: string): string => `/${STATUS_SEGMENTS.join("/")}/${id}`

/** Credentials, which are not to be stored; and what a timer or a watch sends, which a stranger must not feign. */
const notStored =
  /^(?:authorization|cookie|x[-_]fission[-_](?:dedup[-_]key|timer[-_].*)|x[-_]kubernetes[-_](?:event|object)[-_]type)$/

/** Of the header lines that an ordinary call would send to the function. */
export const storedHeadersOf = (lines: string): HeaderList =>
  withoutHeaders(
    lines.split("\r\n").flatMap((line) => /^([^:]+): (.*)$/s.exec(line)?.slice(1) ?? []),
    (name) => notStored.test(name)
  )

/** One caller's key must not open another's result. */
export const dedupKeyOf = (headers: HeaderList): string | undefined => {
  const key = headerOf(headers, DEDUP_KEY.toLowerCase())
  if (!key) return undefined
  return createHash("sha256")
    .update(JSON.stringify([key, headerOf(headers, "authorization")]))
    .digest("hex")
}

export const invocationLines = (id: string, attempt: number, depth: number): string =>
  `${INVOCATION_ID}: ${id}\r\nX-Fission-Invocation-Attempt: ${attempt}\r\nX-Fission-Invocation-Depth: ${depth}\r\n`

/** What a GET on a call's `Location` gives. A cause's message may name objects, so only its reason is here. */
export const CallView = Schema.Struct({
  state: CallState,
  attempts: Schema.Number,
  cause: Schema.optional(Schema.String),
  deadReason: Schema.optional(DeadReason),
  response: Schema.optional(
    Schema.Struct({
      status: Schema.Number,
      headers: Schema.Record({ key: Schema.String, value: Schema.String }),
      body: Schema.optional(Schema.String),
      bodyBase64: Schema.optional(Schema.String),
      truncated: Schema.optional(Schema.Literal(true))
    })
  )
})
export type CallView = typeof CallView.Type

export const contentOf = (body: Uint8Array): { readonly body: string } | { readonly bodyBase64: string } => {
  const bytes = Buffer.from(body)
  return bytes.equals(Buffer.from(bytes.toString()))
    ? { body: bytes.toString() }
    : { bodyBase64: bytes.toString("base64") }
}

const responseViewOf = ({ status, headers, body, truncated }: CallResponse): CallView["response"] => ({
  status,
  headers,
  ...contentOf(body),
  ...(truncated && { truncated })
})

export const viewOf = ({ state, attempts, cause, deadReason, response }: CallStatus): CallView => ({
  state,
  attempts,
  cause: cause?.reason,
  deadReason,
  response: response && responseViewOf(response)
})

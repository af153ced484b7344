import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { QueueUnavailable } from "../../domain/calls/call.js"
import type { Call } from "../../domain/protocols/hmac.js"
import {
  CALLS_PATH,
  type Gives,
  type Operation,
  QueueError,
  schemasOf,
  type Takes
} from "../../domain/calls/workerApi.js"
import { type HttpError, type HttpRequest, send } from "../util/httpClient.js"

const ANSWER_BYTES_MAX = 256 * 2 ** 20

/** A port that serves the worker's API: the worker's own, an admin port, or the executor's tenant port. */
export interface CallsPort extends Pick<HttpRequest, "agent" | "connectMs"> {
  /** What messages call it. */
  readonly name: string
  /** The API's paths lie beside the last segment of this one's. */
  readonly url: URL
  readonly headersFor?: ((call: Call) => Effect.Effect<Record<string, string>>) | undefined
}

const readError = Schema.decodeOption(Schema.parseJson(QueueError))

/** Sends one operation, once. Any answer but the expected ones is a `QueueUnavailable` that quotes it. */
export const request = <O extends Operation>(
  { name, url: base, headersFor, ...options }: CallsPort,
  operation: O,
  argument: Takes<O>
): Effect.Effect<Gives<O>, QueueError | HttpError> =>
  Effect.gen(function* () {
    const { takes, gives } = schemasOf(operation)
    const url = new URL(`.${CALLS_PATH}${operation}`, base)
    const body = JSON.stringify(Schema.encodeSync(takes)(argument))
    const signature = headersFor ? yield* headersFor({ method: "POST", path: url.pathname, body }) : {}
    const headers = { "content-type": "application/json", ...signature }
    const { status, text } = yield* send(url, { ...options, method: "POST", headers, body }, ANSWER_BYTES_MAX)
    const unexpected = (): QueueUnavailable =>
      new QueueUnavailable({ message: `${name} answered ${status}: ${text.trim().slice(0, 300)}` })
    if (status !== 200) return yield* Option.getOrElse(readError(text), unexpected)
    return yield* Effect.try({ try: () => Schema.decodeSync(gives)(JSON.parse(text)), catch: unexpected })
  })

import * as Effect from "effect/Effect"
import { bodyOf, type CallControl, type Caller, type Head } from "../../domain/routing/exchange.js"
import { isToken, listOf, recordOf } from "../../domain/routing/fields.js"
import { CallFailed } from "../../domain/routing/refusal.js"
import type { Answer, Invocation } from "../../services/Router.js"

const answerOf = ({ status, headers }: Head, body: Buffer): Answer => ({
  status,
  headers: recordOf(headers),
  body,
  get text() {
    return body.toString()
  }
})

/** Makes a request with no transport, and gathers its response. No parser has seen it, so it is checked here. */
export const callInProcess = <E>(
  { body = "", method = body.length > 0 ? "POST" : "GET", path = "/", headers = {} }: Invocation,
  start: (caller: Caller, fail: (error: E) => void) => CallControl
): Effect.Effect<Answer, E | CallFailed> =>
  Effect.async((resume) => {
    const list = listOf(headers)
    if (list === undefined || !isToken(method) || !/^\/[!-~]*$/.test(path)) {
      const message = path.startsWith("/")
        ? "the method, the path or a header has characters that HTTP cannot carry"
        : "the path must start with /"
      return resume(new CallFailed({ status: 400, reason: "bad_request", message }))
    }
    const chunks: Array<Uint8Array> = []
    let head: Head | undefined
    const caller: Caller = {
      method: method.toUpperCase(),
      target: path,
      headers: list,
      address: "",
      upgrade: undefined,
      body: bodyOf([typeof body === "string" ? Buffer.from(body) : body]),
      send: (piece) => {
        head = piece.head ?? head
        if (piece.data !== undefined) chunks.push(piece.data)
        if (piece.done && head !== undefined) resume(Effect.succeed(answerOf(head, Buffer.concat(chunks))))
        return true
      },
      cut: () =>
        resume(new CallFailed({ status: 502, reason: "function_error", message: "the response was cut short" }))
    }
    const control = start(caller, (error) => resume(Effect.fail(error)))
    return Effect.sync(() => control.hangUp())
  })

/** Asynchronous calls through any `Router`. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { isCallId, isSettled } from "../../domain/calls/call.js"
import { CallView, DEDUP_KEY, INVOCATION_ID, INVOKE_MODE, statusPathOf, viewOf } from "../../domain/calls/protocol.js"
import type { InvokeError } from "../../domain/errors.js"
import type { ObjectName } from "../../domain/objects/schemas.js"
import { fieldValue } from "../../domain/routing/fields.js"
import { CallFailed, callFailed } from "../../domain/routing/refusal.js"
import { CallQueue } from "../../services/CallQueue.js"
import { type Answer, type Invocation, Router } from "../../services/Router.js"

export const submit = (
  fn: ObjectName,
  request: Invocation,
  dedupKey: string | undefined
): Effect.Effect<string, InvokeError | CallFailed, Router> =>
  Effect.gen(function* () {
    const headers = {
      ...request.headers,
      [INVOKE_MODE]: "async",
      ...(dedupKey && { [DEDUP_KEY]: fieldValue(dedupKey) })
    }
    const answer = yield* (yield* Router).invoke(fn, { ...request, headers })
    const id = answer.headers[INVOCATION_ID.toLowerCase()]
    if (answer.status === 202 && id !== undefined) return id
    return yield* callFailed(
      "async_disabled",
      `the router did not queue the call, which ran and answered ${answer.status}`
    )
  })

const readView = Schema.decodeOption(Schema.parseJson(CallView))
const readRefusal = Schema.decodeOption(Schema.parseJson(Schema.Struct({ reason: Schema.String })))

const ask = Effect.fnUntraced(function* (id: string, headers: Invocation["headers"] = {}) {
  const { status, text } = yield* (yield* Router).request({ path: statusPathOf(id), headers })
  const view = status === 200 ? readView(text) : Option.none()
  if (Option.isSome(view)) return view.value
  const { reason } = Option.getOrElse(readRefusal(text), () => ({ reason: "router_unreachable" }))
  return yield* new CallFailed({
    status,
    reason,
    message: `asked for the call, the router answered ${status}, ${reason}`
  })
})

const POLL_MS = { least: 25, most: 1000 }

/**
 * Waits until the call has settled. The queue of this process, if it has the call, says when; so that needs no token,
 * and no turn of a test's clock.
 */
const settled = Effect.fnUntraced(function* (id: string, headers: Invocation["headers"]) {
  if (!isCallId(id)) return yield* callFailed("call_not_found", "that is no id of a call")
  const queue = Option.getOrUndefined(yield* Effect.serviceOption(CallQueue))
  const changed = yield* Effect.makeLatch()
  yield* queue?.subscribe((change) => change.id === id && changed.unsafeOpen()) ?? Effect.void
  for (let pauseMs = POLL_MS.least; ; pauseMs = Math.min(pauseMs * 2, POLL_MS.most)) {
    yield* changed.close
    const own = queue && Option.getOrUndefined(Option.flatten(yield* Effect.option(queue.get(id))))
    const view = own === undefined ? yield* ask(id, headers) : viewOf(own)
    if (isSettled(view.state)) return view
    yield* own === undefined || queue?.shared ? Effect.timeoutOption(changed.await, pauseMs) : changed.await
  }
}, Effect.scoped)

/** The function's last answer, if that is how the call ended. */
export const answerTo = (
  id: string,
  headers: Invocation["headers"]
): Effect.Effect<Pick<Answer, "status" | "text">, CallFailed, Router> =>
  Effect.flatMap(settled(id, headers), ({ response, deadReason, cause, attempts }) => {
    if (response?.truncated) return callFailed("function_error", "the answer was longer than is stored")
    if (response !== undefined && deadReason !== "expired") {
      return Effect.succeed({ status: response.status, text: response.body ?? "" })
    }
    const message = `the call is dead after ${attempts} attempts; the last cause was ${cause}`
    return new CallFailed({ status: 502, reason: deadReason ?? "function_error", message })
  })

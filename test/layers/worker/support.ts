import * as Effect from "effect/Effect"
import { newCallId } from "../../../src/domain/calls/call.js"
import { DEFAULT_CALL_POLICY } from "../../../src/domain/calls/policy.js"
import { CallQueue } from "../../../src/services/CallQueue.js"

/** A call of `namespace/name`. */
export const callOf = (key: string, request = {}) => {
  const [namespace, name] = key.split("/")
  return {
    id: newCallId(),
    function: { namespace, name },
    request: { method: "POST", target: "/", headers: [], body: Buffer.from("in"), ...request },
    policy: DEFAULT_CALL_POLICY
  }
}

/** Puts a call into this state with no delivery, and gives its id. The function must have no other call due. */
export const placeCall = (key: string, state: string, { request = {}, message = "it said no", body = "out" } = {}) =>
  Effect.gen(function* () {
    const queue = yield* CallQueue
    const call = callOf(key, request)
    yield* queue.enqueue(call)
    if (state === "queued") return call.id
    const [taken] = yield* queue.take(call.function, 1)
    if (state === "running") return call.id
    const isDead = state === "dead"
    yield* queue.settle(taken, {
      state,
      attempted: true,
      response: { status: isDead ? 500 : 200, headers: {}, body: Buffer.from(body), truncated: false },
      ...(isDead && { deadReason: "retries_exhausted", cause: { reason: "http_500", message } })
    })
    return call.id
  })

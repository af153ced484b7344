import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { AsyncCalls } from "../../services/AsyncCalls.js"
import { CallQueue } from "../../services/CallQueue.js"

/** For a router in the process that has the queue. */
export const LocalAsyncCalls: Layer.Layer<AsyncCalls, never, CallQueue> = Layer.effect(
  AsyncCalls,
  Effect.map(CallQueue, ({ enqueue, get }) => ({ submit: enqueue, get }))
)

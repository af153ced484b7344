import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type { Accepted, CallStatus, NewCall, QueueFull, QueueUnavailable } from "../domain/calls/call.js"

/** What a router needs of the queue, which may be in another process. A router without it answers 501. */
export class AsyncCalls extends Context.Tag("effission/AsyncCalls")<
  AsyncCalls,
  {
    /** Succeeds only once the call is stored. When it cannot be, this fails soon, and does not wait for the store. */
    readonly submit: (call: NewCall) => Effect.Effect<Accepted, QueueFull | QueueUnavailable>
    readonly get: (id: string) => Effect.Effect<Option.Option<CallStatus>, QueueUnavailable>
  }
>() {}

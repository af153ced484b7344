import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Delivered, TakenCall } from "../domain/calls/outcome.js"

/** Makes one attempt at a stored call, through the router and its slots. It is no part of the library. */
export class CallSender extends Context.Tag("effission/CallSender")<
  CallSender,
  {
    /** Of the response's body, what is past `bytesMax` is read and dropped. Interruption is a caller's hanging up. */
    readonly send: (call: TakenCall, bytesMax: number) => Effect.Effect<Delivered>
  }
>() {}

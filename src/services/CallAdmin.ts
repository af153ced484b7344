import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type { CallCounts, CallFilter, CallSummary, QueueUnavailable } from "../domain/calls/call.js"
import type { CallDetail } from "../domain/calls/workerApi.js"

type Stored<A> = Effect.Effect<A, QueueUnavailable>

/** What people see of the queue and do to it, from any process. The operations are `CallQueue`'s. */
export class CallAdmin extends Context.Tag("effission/CallAdmin")<
  CallAdmin,
  {
    readonly list: (filter: CallFilter, limit: number) => Stored<ReadonlyArray<CallSummary>>
    readonly show: (id: string) => Stored<Option.Option<CallDetail>>
    /** May be some seconds old, and answers within about one, so ask as often as you like. */
    readonly counts: Stored<ReadonlyArray<CallCounts>>
    readonly retry: (filter: CallFilter) => Stored<number>
    readonly purge: (filter: CallFilter) => Stored<number>
  }
>() {}

import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type {
  Accepted,
  CallCounts,
  CallFilter,
  CallRequest,
  CallSource,
  CallStatus,
  CallSummary,
  NewCall,
  QueueFull,
  QueueUnavailable
} from "../domain/calls/call.js"
import type { Settlement, TakenCall } from "../domain/calls/outcome.js"
import type { ObjectName } from "../domain/objects/schemas.js"

/** A call that this process has stored or settled. */
export interface CallChange {
  readonly id: string
  readonly function: ObjectName
  readonly source: CallSource | undefined
  /** Undefined for a call that is new, or was dead and is tried again. */
  readonly settlement: Settlement | undefined
}

/** `undefined` stands for no record. */
export interface RecordSwap {
  readonly key: string
  readonly expected: string | undefined
  readonly value: string | undefined
  readonly calls?: ReadonlyArray<NewCall>
}

type Stored<A, E = never> = Effect.Effect<A, E | QueueUnavailable>

/** Where asynchronous calls are kept. `test/layers/calls/contract.ts` holds every Layer to this. */
export class CallQueue extends Context.Tag("effission/CallQueue")<
  CallQueue,
  {
    /** Other processes may be using the same queue. */
    readonly shared: boolean
    /** Once this succeeds the call survives a crash. */
    readonly enqueue: (call: NewCall) => Stored<Accepted, QueueFull>
    readonly get: (id: string) => Stored<Option.Option<CallStatus>>
    readonly requestOf: (id: string) => Stored<Option.Option<CallRequest>>
    /** The newest first. */
    readonly list: (filter: CallFilter, limit: number) => Stored<ReadonlyArray<CallSummary>>
    /** For each function with a call that is queued, running or dead. It reads them all, so ask every few seconds at most. */
    readonly counts: Stored<ReadonlyArray<CallCounts>>
    /** Queues the dead calls that match as if they were new, with no `dedupKey`. Gives their number. */
    readonly retry: (filter: CallFilter) => Stored<number>
    /** Deletes the calls that match, but none that is running. Gives their number. */
    readonly purge: (filter: CallFilter) => Stored<number>

    /** Each function that has queued calls, and how long until the first may run. */
    readonly due: Stored<ReadonlyArray<{ readonly function: ObjectName; readonly inMs: number }>>
    /** The oldest calls that may run. They stay this process's until it settles them, or for under 60 s once it has died. */
    readonly take: (fn: ObjectName, count: number) => Stored<ReadonlyArray<TakenCall>>
    /** False, with nothing changed, if the call is no longer this attempt's. */
    readonly settle: (call: TakenCall, settlement: Settlement) => Stored<boolean>
    /** Until the Scope closes. What other processes do is not told. */
    readonly subscribe: (listener: (change: CallChange) => void) => Effect.Effect<void, never, Scope.Scope>

    /** Small texts that triggers keep beside the calls, by key: those whose key has the prefix. */
    readonly records: (prefix: string) => Stored<ReadonlyMap<string, string>>
    /**
     * If the record is as expected, replaces it and enqueues the calls, all or nothing. Otherwise gives None. So of
     * several workers that saw the same record, just one enqueues.
     */
    readonly swapRecord: (swap: RecordSwap) => Stored<Option.Option<ReadonlyArray<Accepted>>, QueueFull>
  }
>() {}

import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { PoolState } from "../domain/conditions/function.js"
import type { ObjectName } from "../domain/objects/schemas.js"
import type { Blueprint } from "../domain/workload/pod.js"

/** What the ledger knows of one Function, for its conditions. */
export class PoolStates extends Context.Tag("effission/PoolStates")<
  PoolStates,
  {
    readonly of: (fn: ObjectName) => PoolState | undefined
    /**
     * Calls the listener when a Function is defined or removed, gets an adopted pod, or has a start that is blocked.
     * Cold starts are `PoolView`'s. The listener must not call back.
     */
    readonly subscribe: (listener: (fn: ObjectName) => void) => Effect.Effect<void, never, Scope.Scope>
    /** Has the step run, while the Scope is open, between a pod's load and its first call. */
    readonly beforeServing: (
      step: (loaded: Blueprint) => Effect.Effect<void>
    ) => Effect.Effect<void, never, Scope.Scope>
  }
>() {}

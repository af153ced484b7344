import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

/** What `/readyz` answers from: named conditions that must all hold. A process that has named none is starting. */
export class Readiness extends Context.Tag("effission/Readiness")<
  Readiness,
  {
    /** Declares or updates a condition. Its name is shown while it does not hold. */
    readonly set: (name: string, holds: boolean) => void
    /** Declares a condition that holds once `done` has completed. It does not wait. */
    readonly after: (name: string, done: Effect.Effect<unknown>) => Effect.Effect<void, never, Scope.Scope>
    /** The conditions that do not hold. None means ready. */
    readonly pending: () => ReadonlyArray<string>
  }
>() {}

import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"

/** This executor's right to act. Its Layer completes only when the executor has become the leader. */
export class Leadership extends Context.Tag("effission/Leadership")<
  Leadership,
  {
    /** Greater than that of every earlier leader. */
    readonly epoch: number
    /** Waits while the leader cannot renew its Lease. No pod is started or deleted without passing this. */
    readonly confirmed: Effect.Effect<void>
    /** Whether `confirmed` would pass now. */
    readonly isConfirmed: () => boolean
  }
>() {}

import { setFlagsFromString } from "node:v8"
import * as Effect from "effect/Effect"

/**
 * When V8 has once seen a line's objects live long, as at start-up or in a queue, it makes all later ones in the old
 * generation. There they keep each call's other objects alive too, and every young collection takes ten times as long.
 */
export const tuneForCalls: Effect.Effect<void> = Effect.sync(() =>
  setFlagsFromString("--no-allocation-site-pretenuring")
)

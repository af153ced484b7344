import * as Effect from "effect/Effect"
import { fifoSemaphore } from "../../util/fifoSemaphore.js"

const SLICE_MS = 20

/**
 * Gives an Effect that waits for the event loop to turn once its users have held that for a slice. Fibers yield only
 * to one another, so work on a thousand namespaces would otherwise keep the Lease and the routers' heartbeats waiting.
 */
export const makeYieldToLoop: Effect.Effect<Effect.Effect<void>> = Effect.map(Effect.clock, (clock) => {
  const turned = Effect.unsafeMakeLatch()
  let sliceEnd: number | undefined
  const yieldToLoop = Effect.gen(function* () {
    while (sliceEnd !== undefined && clock.unsafeCurrentTimeMillis() >= sliceEnd) yield* turned.await
    if (sliceEnd !== undefined) return
    sliceEnd = clock.unsafeCurrentTimeMillis() + SLICE_MS
    turned.unsafeClose()
    setImmediate(() => {
      sliceEnd = undefined
      turned.unsafeOpen()
    })
  })
  // One at a time, so that a turn wakes one fiber and not all that wait.
  return fifoSemaphore(1)(yieldToLoop)
})

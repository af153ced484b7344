import * as Effect from "effect/Effect"

/** Runs the work once it has a permit. */
export type WithPermit = <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/**
 * For work that may wait in the hundreds. Effect's own semaphore wakes every waiter at each release, and each keeps a
 * frame for every time that it lost, so a thousand waiters hold half a gigabyte. This one wakes only the first.
 */
export const fifoSemaphore = (permits: number): WithPermit => {
  const waiting = new Set<Effect.Latch>()
  const running = new Set<Effect.Latch>()

  const admit = (): void => {
    for (const turn of waiting) {
      if (running.size >= permits) return
      waiting.delete(turn)
      running.add(turn)
      turn.unsafeOpen()
    }
  }
  const enter = Effect.sync(() => {
    const turn = Effect.unsafeMakeLatch()
    waiting.add(turn)
    admit()
    return turn
  })
  const leave = (turn: Effect.Latch): Effect.Effect<void> =>
    Effect.sync(() => {
      waiting.delete(turn)
      running.delete(turn)
      admit()
    })

  return (work) => Effect.acquireUseRelease(enter, (turn) => turn.whenOpen(work), leave)
}

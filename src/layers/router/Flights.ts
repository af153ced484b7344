import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import * as RuntimeFlags from "effect/RuntimeFlags"
import * as Scope from "effect/Scope"

/** The fibers of the calls in flight. Closing the Scope interrupts them, and any that come later. */
export interface Flights {
  readonly launch: (work: Effect.Effect<void>, landed: (exit: Exit.Exit<void>) => void) => Fiber.RuntimeFiber<void>
  readonly empty: Effect.Effect<void>
}

export const makeFlights: Effect.Effect<Flights, never, Scope.Scope> = Effect.gen(function* () {
  // Effect's own fiber metrics hash their labels several times a fiber, and a Layer may be built uninterruptibly.
  const runtime = Runtime.updateRuntimeFlags(yield* Effect.runtime(), (flags) =>
    RuntimeFlags.enable(RuntimeFlags.disable(flags, RuntimeFlags.RuntimeMetrics), RuntimeFlags.Interruption)
  )
  const runFork = Runtime.runFork(runtime)
  const fibers = new Set<Fiber.RuntimeFiber<void>>()
  const none = Effect.unsafeMakeLatch()
  let awaited = false
  let closed = false

  const close = Effect.suspend(() => {
    closed = true
    return Fiber.interruptAll([...fibers])
  })
  yield* Scope.addFinalizer(yield* Effect.scope, close)

  const empty: Effect.Effect<void> = Effect.suspend(() => {
    if (fibers.size === 0) return Effect.void
    awaited = true
    none.unsafeClose()
    return Effect.andThen(none.await, empty)
  })

  return {
    empty,
    launch: (work, landed) => {
      const fiber = runFork(closed ? Effect.interrupt : work)
      fibers.add(fiber)
      fiber.addObserver((exit) => {
        fibers.delete(fiber)
        if (awaited && fibers.size === 0) none.unsafeOpen()
        landed(exit)
      })
      return fiber
    }
  }
})

import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as Runtime from "effect/Runtime"
import * as RuntimeFlags from "effect/RuntimeFlags"
import * as Scope from "effect/Scope"

/** Whose work a fiber does. */
export interface Passenger {
  /** Set while the work runs. */
  flight: { interrupt(): void } | undefined
  /** The work died or was interrupted. */
  aborted(cause: Cause.Cause<never>): void
}

/** Runs each call's work in a fiber of its own. Closing the Scope interrupts them, and any that come later. */
export interface Flights {
  readonly launch: (work: Effect.Effect<void>, passenger: Passenger) => void
  readonly empty: Effect.Effect<void>
}

const IDLE_MAX = 256

interface Fleet {
  readonly idle: Array<Carrier>
  landed(): void
}

/**
 * A fiber that takes one call after another. Effect keeps each new fiber in a Set, whose old tables hold it through
 * young collections, so a new fiber for each call would cost more than the rest of the routing. One that has been
 * interrupted or has died takes no further call.
 */
class Carrier {
  fiber: Fiber.RuntimeFiber<void> | undefined
  wake: ((work: Effect.Effect<void>) => void) | undefined
  private passenger: Passenger | undefined
  private spent = false

  private readonly rest = Effect.async<void>((resume) => {
    this.wake = resume
    this.fleet.idle.push(this)
  })

  private readonly next = (): Effect.Effect<void> => {
    this.land()
    return this.spent || this.fleet.idle.length >= IDLE_MAX ? Effect.void : this.rest
  }

  constructor(private readonly fleet: Fleet) {}

  board(work: Effect.Effect<void>, passenger: Passenger): Effect.Effect<void> {
    this.passenger = passenger
    passenger.flight = this
    return Effect.flatMap(work, this.next)
  }

  interrupt(): void {
    this.spent = true
    this.fiber?.unsafeInterruptAsFork(FiberId.none)
  }

  land(cause?: Cause.Cause<never>): void {
    const { passenger } = this
    if (passenger === undefined) return
    this.passenger = passenger.flight = undefined
    this.fleet.landed()
    if (cause !== undefined) passenger.aborted(cause)
  }
}

export const makeFlights: Effect.Effect<Flights, never, Scope.Scope> = Effect.gen(function* () {
  // A Layer may be built uninterruptibly.
  const runtime = Runtime.enableRuntimeFlag(yield* Effect.runtime(), RuntimeFlags.Interruption)
  const fibers = new Set<Fiber.RuntimeFiber<void>>()
  const none = Effect.unsafeMakeLatch()
  let flying = 0
  let closed = false
  const fleet: Fleet = { idle: [], landed: () => --flying === 0 && none.unsafeOpen() }

  const close = Effect.suspend(() => {
    closed = true
    return Fiber.interruptAll([...fibers])
  })
  yield* Scope.addFinalizer(yield* Effect.scope, close)

  const empty: Effect.Effect<void> = Effect.suspend(() => {
    if (flying === 0) return Effect.void
    none.unsafeClose()
    return Effect.andThen(none.await, empty)
  })

  const launch: Flights["launch"] = (work, passenger) => {
    flying++
    const rested = closed ? undefined : fleet.idle.pop()
    if (rested?.wake !== undefined) return rested.wake(rested.board(work, passenger))
    const carrier = new Carrier(fleet)
    const fiber = (carrier.fiber = Runtime.runFork(runtime, carrier.board(closed ? Effect.interrupt : work, passenger)))
    fibers.add(fiber)
    fiber.addObserver((exit) => {
      fibers.delete(fiber)
      if (exit._tag === "Failure") carrier.land(exit.cause)
    })
  }

  return { launch, empty }
})

import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import { type CallCounts, QueueUnavailable } from "../../domain/calls/call.js"

type Counted = Either.Either<ReadonlyArray<CallCounts>, QueueUnavailable>

const KEPT_MS = { least: 1000, most: 30_000 }
/** Counting reads every call, so a result is kept this many times as long as it took. */
const REST_FACTOR = 20
/** After this the earlier result is given. */
const PATIENCE_MS = 500

/** Shares one reading of the counts among all who ask. `forget` is for one who has just changed them. */
export const makeRecentCounts = Effect.fnUntraced(function* (
  count: Effect.Effect<ReadonlyArray<CallCounts>, QueueUnavailable>
) {
  const scope = yield* Effect.scope
  const clock = yield* Effect.clock
  const gate = yield* Effect.makeSemaphore(1)
  let latest: Counted | undefined
  let reading: Fiber.RuntimeFiber<Counted> | undefined
  let keptUntil = 0

  const read = Effect.map(Effect.timed(Effect.either(count)), ([took, counted]) => {
    const restMs = counted._tag === "Left" ? 0 : Duration.toMillis(took) * REST_FACTOR
    keptUntil = clock.unsafeCurrentTimeMillis() + Math.min(Math.max(restMs, KEPT_MS.least), KEPT_MS.most)
    return (latest = counted)
  })
  const current = Effect.gen(function* () {
    if (reading === undefined || (reading.unsafePoll() !== null && clock.unsafeCurrentTimeMillis() >= keptUntil)) {
      reading = yield* Effect.forkIn(Effect.interruptible(read), scope)
    }
    return reading
  })

  const counts = Effect.gen(function* () {
    // Joining would bring along the context of the request that began the reading, and answer that one twice.
    const awaited = Effect.interruptible(Effect.flatten(Fiber.await(yield* gate.withPermits(1)(current))))
    const counted = Option.getOrElse(yield* Effect.timeoutOption(awaited, PATIENCE_MS), () => latest)
    return yield* counted ?? new QueueUnavailable({ message: "they are still being counted" })
  })
  return { counts, forget: Effect.sync(() => void (keptUntil = 0)) }
})

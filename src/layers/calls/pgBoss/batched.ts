import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type * as Scope from "effect/Scope"

const ITEMS_MAX = 200
const BYTES_MAX = 4 * 2 ** 20

/**
 * Writes what has come up during one write together in the next, so a lone item waits for nothing and a flood costs
 * few commits. `write` gives a result for each item, in order.
 */
export const batched = <A, B, E>(
  bytesOf: (item: A) => number,
  write: (items: ReadonlyArray<A>) => Effect.Effect<ReadonlyArray<Exit.Exit<B, E>>, E>
): Effect.Effect<(item: A) => Effect.Effect<B, E>, never, Scope.Scope> =>
  Effect.gen(function* () {
    const waiting = new Map<Deferred.Deferred<B, E>, A>()
    const some = yield* Effect.makeLatch()

    const writeNext = Effect.gen(function* () {
      const batch = new Map<Deferred.Deferred<B, E>, A>()
      let bytes = 0
      for (const [result, item] of waiting) {
        if (batch.size >= ITEMS_MAX || bytes >= BYTES_MAX) break
        bytes += bytesOf(item)
        batch.set(result, item)
        waiting.delete(result)
      }
      if (batch.size === 0) return some.unsafeClose()
      const exit = yield* Effect.exit(write([...batch.values()]))
      for (const [at, result] of [...batch.keys()].entries()) {
        Deferred.unsafeDone(
          result,
          Effect.flatMap(exit, (results) => results[at] as Exit.Exit<B, E>)
        )
      }
    })
    yield* Effect.forkScoped(Effect.interruptible(Effect.forever(Effect.zipRight(some.await, writeNext))))

    return (item) =>
      Effect.flatMap(Deferred.make<B, E>(), (result) => {
        waiting.set(result, item)
        some.unsafeOpen()
        return Effect.onInterrupt(Deferred.await(result), () => Effect.sync(() => waiting.delete(result)))
      })
  })

import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import type * as Scope from "effect/Scope"
import { describeRef, type Kind, type ObjectOf, refOf } from "../../domain/objects/schemas.js"
import { Catalog } from "../../services/Catalog.js"

const AFTER_DEFECT_MS = 10_000

/** Runs `serve` for each object of the kind until the object goes, and anew when its spec changes. */
export const forEachObject = <K extends Kind, R>(
  kind: K,
  serve: (object: ObjectOf<K>) => Effect.Effect<unknown, never, R | Scope.Scope>
): Effect.Effect<void, never, R | Catalog | Scope.Scope> =>
  Effect.gen(function* () {
    const catalog = yield* Catalog
    const fibers = yield* FiberMap.make<string>()
    const changed = yield* Effect.makeLatch()
    const pending = new Map<string, ObjectOf<K> | undefined>()

    const guarded = (object: ObjectOf<K>): Effect.Effect<unknown, never, R> =>
      Effect.catchAllDefect(Effect.scoped(Effect.zipRight(serve(object), Effect.never)), (defect) =>
        Effect.logError(`serving ${describeRef(refOf(object))} failed`, Cause.die(defect)).pipe(
          Effect.zipRight(Effect.delay(guarded(object), AFTER_DEFECT_MS))
        )
      )

    const reconcile = Effect.gen(function* () {
      yield* changed.await
      yield* changed.close
      for (const [key, object] of pending) {
        pending.delete(key)
        // The earlier one has ended before the next begins.
        yield* FiberMap.remove(fibers, key)
        if (object !== undefined) yield* FiberMap.run(fibers, key, guarded(object))
      }
    })

    yield* catalog.subscribe((changes) => {
      for (const { ref, before, after } of changes) {
        const [was, is] = [before?.metadata, after?.metadata]
        if (ref.kind !== kind || (was?.uid === is?.uid && was?.generation === is?.generation)) continue
        pending.set(describeRef(ref), after as ObjectOf<K> | undefined)
        changed.unsafeOpen()
      }
    })
    yield* Effect.forkScoped(Effect.interruptible(Effect.zipRight(catalog.synced, Effect.forever(reconcile))))
  })

/** Keeps triggers' conditions as their controller wants them, without holding the controller up. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import { conditionsOf, type Verdicts } from "../../domain/conditions/verdict.js"
import { hasCondition } from "../../domain/objects/conditions.js"
import { describeRef, refOf } from "../../domain/objects/schemas.js"
import type { Trigger } from "../../domain/triggers/remarks.js"
import { Catalog } from "../../services/Catalog.js"
import { ObjectWriter } from "../../services/ObjectWriter.js"
import { Problems } from "../../services/Problems.js"

/** Between two writes of one object, so that a timer of every second costs the API server little. */
const GAP_MS = 2000
const AFTER_FAILURE_MS = 10_000

/**
 * Gives the function that starts reporting on one trigger, until the Scope closes. That in turn gives the function to
 * call when `wanted` may have changed. It is also asked again when the trigger changes, or its Function comes or goes.
 */
export const makeReporter = Effect.gen(function* () {
  const catalog = yield* Catalog
  const writer = yield* ObjectWriter
  const problems = yield* Problems
  const reviews = new Map<string, Set<Effect.Latch>>()
  yield* catalog.subscribe((changes) => {
    for (const { ref } of changes) for (const latch of reviews.get(describeRef(ref)) ?? []) latch.unsafeOpen()
  })

  return Effect.fnUntraced(function* (trigger: Exclude<Trigger, { kind: "CanaryConfig" }>, wanted: () => Verdicts) {
    const ref = refOf(trigger)
    const source = `conditions of ${describeRef(ref)}`
    const keys = [ref, { ...ref, kind: "Function", name: trigger.spec.functionref.name } as const].map(describeRef)
    const due = yield* Effect.makeLatch(true)
    for (const key of keys) reviews.set(key, (reviews.get(key) ?? new Set<Effect.Latch>()).add(due))
    const stop = Effect.sync(() => {
      for (const key of keys) if (reviews.get(key)?.delete(due) && reviews.get(key)?.size === 0) reviews.delete(key)
      problems.set(source, [])
    })
    yield* Scope.addFinalizer(yield* Effect.scope, stop)

    const write = Effect.gen(function* () {
      yield* due.await
      yield* due.close
      const conditions = conditionsOf(trigger, wanted())
      const isWritten = (held: Trigger): boolean => conditions.every((it) => hasCondition(held, it))
      if (Option.exists(catalog.get(trigger.kind, ref), isWritten)) return
      const { uid, generation } = trigger.metadata
      yield* writer.setConditions(
        ref,
        ({ metadata }) => (metadata.uid === uid && metadata.generation === generation ? conditions : []),
        { background: true }
      )
      problems.set(source, [])
      yield* Effect.sleep(GAP_MS)
    }).pipe(
      Effect.catchAll(({ message, transient }) => {
        const problem = { ...ref, message: `its conditions are not written: ${message}`, severity: "warning" } as const
        problems.set(source, transient ? [] : [problem])
        return Effect.zipRight(due.open, Effect.sleep(transient ? GAP_MS : AFTER_FAILURE_MS))
      })
    )
    yield* Effect.forkScoped(Effect.forever(write))
    return (): void => due.unsafeOpen()
  })
})

import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { watchVerdicts } from "../../domain/conditions/watch.js"
import { describeRef, type KubernetesWatchTrigger, refOf } from "../../domain/objects/schemas.js"
import { triggerFault } from "../../domain/triggers/remarks.js"
import { compileWatch } from "../../domain/triggers/watch.js"
import { Catalog } from "../../services/Catalog.js"
import { Problems } from "../../services/Problems.js"
import { backOff } from "../kubernetes/client/backoff.js"
import { SharedKubeApi } from "../kubernetes/client/SharedKubeApi.js"
import { followEvents } from "./events.js"
import { forEachObject } from "./forEachObject.js"
import { sweepRecords } from "./records.js"
import { makeReporter } from "./reporter.js"

/** A restarting API server is no fault. */
const FAILURES_TOLERATED = 2

const watchAll = Effect.gen(function* () {
  const catalog = yield* Catalog
  const problems = yield* Problems
  const report = yield* makeReporter

  const serve = Effect.fnUntraced(function* (trigger: KubernetesWatchTrigger) {
    const ref = refOf(trigger)
    let state: Parameters<typeof watchVerdicts>[1] = "starting"
    let failures = 0
    const review = yield* report(trigger, () => watchVerdicts(triggerFault(trigger, catalog.get), state))
    const watch = compileWatch(trigger)
    if (Either.isLeft(watch)) return
    const enter = (next: typeof state): void => {
      state = next
      problems.set(`watching for ${describeRef(ref)}`, typeof next === "string" ? [] : [{ ...ref, ...next }])
      review()
    }
    yield* followEvents(trigger, watch.right, () => {
      failures = 0
      if (state !== "watching") enter("watching")
    }).pipe(
      Effect.catchAll(({ message }) => {
        if (++failures > FAILURES_TOLERATED) enter({ message: `its events wait: ${message}` })
        return backOff(failures, 10_000)
      }),
      Effect.forever,
      Effect.ensuring(Effect.sync(() => enter("starting")))
    )
  })

  yield* forEachObject("KubernetesWatchTrigger", serve)
  yield* sweepRecords("KubernetesWatchTrigger")
})

export const Watching = Layer.provide(Layer.scopedDiscard(watchAll), SharedKubeApi)

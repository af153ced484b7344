import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Diagnosis } from "../domain/diagnosis.js"
import { PoolView } from "../services/PoolView.js"
import { Problems } from "../services/Problems.js"
import { makeTimers } from "./timers.js"

const REVIEW_MS = 2000

/** Watches the pools from outside, and reports to `Problems` when slots seem not to come back. */
export const DiagnosisLive: Layer.Layer<never, never, PoolView | Problems> = Layer.scopedDiscard(
  Effect.gen(function* () {
    const view = yield* PoolView
    const problems = yield* Problems
    const timers = yield* makeTimers
    const diagnosis = new Diagnosis()
    let raised: ReadonlyArray<string> = []
    const review = timers.alarm(() => {
      review.set(timers.now() + REVIEW_MS)
      const found = diagnosis.review(view.functions(), timers.now())
      for (const key of new Set([...raised, ...found.keys()])) problems.set(`diagnosis ${key}`, found.get(key) ?? [])
      raised = [...found.keys()]
    })
    review.set(timers.now() + REVIEW_MS)
    yield* view.subscribe((event) => diagnosis.observe(event, timers.now()))
  })
)

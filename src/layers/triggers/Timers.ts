/**
 * Fires TimeTriggers. Every worker runs every timer, and none leads: a tick's call is stored in the transaction that
 * moves the timer's record past that tick, so just one of them succeeds.
 */
import * as Clock from "effect/Clock"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { isSettled } from "../../domain/calls/call.js"
import { runVerdict, timerVerdicts } from "../../domain/conditions/timer.js"
import type { Verdict } from "../../domain/conditions/verdict.js"
import { describeRef, refOf, type TimeTrigger } from "../../domain/objects/schemas.js"
import { latestTick } from "../../domain/triggers/cron.js"
import { triggerFault } from "../../domain/triggers/remarks.js"
import { compileTimer, type Timer, TimerRecord } from "../../domain/triggers/timer.js"
import { CallQueue } from "../../services/CallQueue.js"
import { Catalog } from "../../services/Catalog.js"
import type { ObjectWriter } from "../../services/ObjectWriter.js"
import { Problems } from "../../services/Problems.js"
import { read } from "../../services/settings/Setting.js"
import { triggerSwitches } from "../../services/settings/triggers.js"
import { forEachObject } from "./forEachObject.js"
import { callOf, keyOf, recordAt, sweepRecords } from "./records.js"
import { makeReporter } from "./reporter.js"
import { sleepUntil } from "./wallClock.js"

/** A run that another worker ends is not announced. It is looked at this often at first, and less as it goes on. */
const LOOK_MS = 1000
const LOOK_MS_MAX = 30_000

/** Gives the step that fires what is due, and says when to take the next. */
const makeStep = Effect.fnUntraced(function* (object: TimeTrigger, timer: Timer, onRun: (run: Verdict) => void) {
  const queue = yield* CallQueue
  const catalog = yield* Catalog
  const ref = refOf(object)
  const key = keyOf(ref)
  const identity = { format: 1, uid: object.metadata.uid, cron: object.spec.cron } as const
  const readRecord = recordAt(queue, key, TimerRecord)
  /** A schedule that is new to us starts here. Its earlier ticks were nobody's, or Fission's. */
  let since = yield* Clock.currentTimeMillis
  /** Once only, or two workers that see different schedules would take turns. */
  let isAdopted = false

  const store = Effect.fnUntraced(function* (expected: string | undefined, record: TimerRecord, tick?: number) {
    const call = tick === undefined ? undefined : callOf(catalog, ref, timer.fn, timer.requestAt(tick))
    const value = JSON.stringify(call ? { ...record, handled: tick, run: { call: call.id, tick } } : record)
    const swapped = yield* queue.swapRecord({ key, expected, value, calls: call ? [{ ...call, dedupKey: key }] : [] })
    const [accepted] = Option.getOrElse(swapped, () => [])
    if (!accepted?.duplicate) return
    // A run outlived its record. The tick waits for it, as for any other.
    const waiting = { ...record, run: { call: accepted.id, tick: record.handled } }
    yield* queue.swapRecord({ key, expected: value, value: JSON.stringify(waiting) })
  })

  return Effect.gen(function* () {
    const { text, value: stored } = yield* readRecord
    const isOurs = stored?.uid === identity.uid && stored.cron === identity.cron
    const handled = isOurs ? stored.handled : Math.max(since, stored?.handled ?? since)
    since = Math.max(since, handled)
    isAdopted ||= isOurs
    const record = { ...identity, handled, run: stored?.run }
    const run = record.run && Option.getOrUndefined(yield* queue.get(record.run.call))
    const now = yield* Clock.currentTimeMillis
    const isRunning = run !== undefined && !isSettled(run.state)
    const tick = isRunning ? undefined : latestTick(timer.ticks, handled, now)
    // Most runs are over before anyone could read that they have begun.
    if (record.run && run && (!isRunning || now - run.queuedAt >= LOOK_MS)) onRun(runVerdict(record.run.tick, run))
    if (tick !== undefined || !isAdopted) return yield* Effect.as(store(text, record, tick), now)
    if (!isRunning) return timer.ticks.next(handled)
    const look = now + Math.ceil(Math.min(Math.max(LOOK_MS, (now - run.queuedAt) / 10), LOOK_MS_MAX))
    return Math.min(look, timer.ticks.next(now))
  })
})

const fire = Effect.gen(function* () {
  const catalog = yield* Catalog
  const problems = yield* Problems
  const report = yield* makeReporter
  const wakers = new Map<string, Effect.Latch>()
  yield* (yield* CallQueue).subscribe(({ function: { namespace }, source, settlement }) => {
    if (settlement && source?.kind === "TimeTrigger") wakers.get(`${namespace}/${source.name}`)?.unsafeOpen()
  })

  const serve = Effect.fnUntraced(function* (object: TimeTrigger) {
    const ref = refOf(object)
    let LastRun: Verdict | undefined
    let trouble: string | undefined
    const review = yield* report(object, () => ({
      ...timerVerdicts(object, triggerFault(object, catalog.get), trouble),
      LastRun
    }))
    const timer = compileTimer(object)
    if (Either.isLeft(timer)) return
    const step = yield* makeStep(object, timer.right, (run) => (LastRun = run))
    const woken = yield* Effect.makeLatch()
    const note = (cause?: string): void => {
      trouble = cause && `its ticks wait: ${cause}`
      problems.set(`firing ${describeRef(ref)}`, trouble ? [{ ...ref, message: trouble }] : [])
      review()
    }
    const turn = Effect.gen(function* () {
      yield* woken.close
      const next = yield* Effect.either(step)
      note(Either.isLeft(next) ? next.left.message : undefined)
      yield* Either.isLeft(next) ? Effect.sleep(LOOK_MS) : Effect.raceFirst(sleepUntil(next.right), woken.await)
    })
    wakers.set(`${ref.namespace}/${ref.name}`, woken)
    const stop = Effect.sync(() => {
      wakers.delete(`${ref.namespace}/${ref.name}`)
      note()
    })
    yield* Effect.ensuring(Effect.forever(turn), stop)
  })

  yield* forEachObject("TimeTrigger", serve)
  yield* sweepRecords("TimeTrigger")
})

export const TimersLive: Layer.Layer<never, ConfigError, CallQueue | Catalog | ObjectWriter | Problems> =
  Layer.scopedDiscard(
    Effect.gen(function* () {
      if ((yield* read(triggerSwitches)).timers) yield* fire
    })
  )

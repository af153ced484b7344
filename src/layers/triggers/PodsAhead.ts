import * as Clock from "effect/Clock"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import type { TimeTrigger } from "../../domain/objects/schemas.js"
import { compileTimer } from "../../domain/triggers/timer.js"
import type { Catalog } from "../../services/Catalog.js"
import { PoolLedger } from "../../services/PoolLedger.js"
import { read } from "../../services/settings/Setting.js"
import { triggerSwitches } from "../../services/settings/triggers.js"
import { forEachObject } from "./forEachObject.js"
import { sleepUntil } from "./wallClock.js"

/** Enough for a Deployment's pod whose image is on the node. */
const LEAD_MS = 30_000

const prepare = Effect.fnUntraced(function* (object: TimeTrigger) {
  const ledger = yield* PoolLedger
  const timer = Either.getOrUndefined(compileTimer(object))
  while (timer !== undefined) {
    const tick = timer.ticks.next(yield* Clock.currentTimeMillis)
    yield* sleepUntil(tick - LEAD_MS)
    ledger.expectCall(timer.fn, tick - (yield* Clock.currentTimeMillis))
    yield* sleepUntil(tick)
  }
})

/** Has a pod ready shortly before each tick. It works the ticks out itself, so it needs no word from a worker. */
export const PodsAheadLive: Layer.Layer<never, ConfigError, Catalog | PoolLedger> = Layer.scopedDiscard(
  Effect.gen(function* () {
    if ((yield* read(triggerSwitches)).timers) yield* forEachObject("TimeTrigger", prepare)
  })
)

import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { read } from "../../services/settings/Setting.js"
import { triggerSwitches } from "../../services/settings/triggers.js"
import { forgetAll } from "./records.js"
import { TimersLive } from "./Timers.js"
import { WatchTriggers } from "./Watches.js"

/**
 * While a kind is off, Fission may be running it, so it must not be caught up on later. Only workers may conclude that:
 * they all have the same switches, and programs that share a queue need not.
 */
const forgetWhatIsOff = Effect.gen(function* () {
  const { timers, watches } = yield* read(triggerSwitches)
  if (!timers) yield* forgetAll("TimeTrigger")
  if (!watches) yield* forgetAll("KubernetesWatchTrigger")
})

const Watches = Layer.unwrapEffect(
  Effect.map(read(triggerSwitches), (on) => (on.watches ? WatchTriggers : Layer.empty))
)

export const TriggersOnWorker = Layer.mergeAll(TimersLive, Watches, Layer.scopedDiscard(forgetWhatIsOff))

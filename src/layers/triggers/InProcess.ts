import * as Layer from "effect/Layer"
import { memoryObjectWriter } from "../memory/MemoryObjectWriter.js"
import { CanariesLive, OwnRouteCounts } from "./Canaries.js"
import { PodsAheadLive } from "./PodsAhead.js"
import { TimersLive } from "./Timers.js"
import { offInProcess, triggerView } from "./TriggerView.js"
import { WatchesLive } from "./Watches.js"

/** For `dev` and the library, which are router, executor and worker in one. Status and weights change in memory. */
export const TriggersInProcess = Layer.mergeAll(
  TimersLive,
  PodsAheadLive,
  WatchesLive,
  CanariesLive,
  triggerView(offInProcess)
).pipe(Layer.provide(Layer.merge(memoryObjectWriter(), OwnRouteCounts)))

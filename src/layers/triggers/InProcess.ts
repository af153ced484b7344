import * as Layer from "effect/Layer"
import { memoryObjectWriter } from "../memory/MemoryObjectWriter.js"
import { CanariesLive, OwnRouteCounts } from "./Canaries.js"
import { PodsAheadLive } from "./PodsAhead.js"
import { TimersLive } from "./Timers.js"
import { offInProcess, triggerView } from "./TriggerView.js"
import type { WatchLayer } from "./WatchLayer.js"

/**
 * For `dev` and the library, which are router, executor and worker in one. Status and weights change in memory.
 * `watches` is given, so that a program which bundles the library needs no Kubernetes client.
 */
export const triggersInProcess = (watches: WatchLayer | undefined) =>
  Layer.mergeAll(
    TimersLive,
    PodsAheadLive,
    watches ?? Layer.empty,
    CanariesLive,
    triggerView(offInProcess, { watches: watches !== undefined })
  ).pipe(Layer.provide(Layer.merge(memoryObjectWriter(), OwnRouteCounts)))

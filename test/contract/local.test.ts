import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { afterEach, beforeEach } from "vitest"
import { CoreLive } from "../../src/layers/core.js"
import { LocalWarmPools } from "../../src/layers/local/LocalWarmPools.js"
import { accepts } from "../../src/layers/local/pods/ports.js"
import { MemoryCatalog } from "../../src/layers/MemoryCatalog.js"
import { ProblemsLive } from "../../src/layers/Problems.js"
import { SoleLeader } from "../../src/layers/SoleLeader.js"
import { inMemory } from "./backend.js"
import { contractSuite } from "./suite.js"

const layer = CoreLive.pipe(
  Layer.provideMerge(LocalWarmPools),
  Layer.provideMerge(Layer.mergeAll(MemoryCatalog, ProblemsLive, SoleLeader)),
  Layer.provide(Logger.remove(Logger.defaultLogger))
)

let runtime
beforeEach(() => void (runtime = ManagedRuntime.make(layer)))
afterEach(() => runtime.dispose())

contractSuite("child processes", () => ({
  ...inMemory(runtime),
  ask: async ({ address }) => (await fetch(`http://${address}/`)).text(),
  crash: ({ address }) => fetch(`http://${address}/?exit=1`).catch(() => {}),
  exists: ({ address }) => accepts(Number(address.split(":")[1]))
}))

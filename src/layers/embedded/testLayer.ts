import type { ConfigError } from "effect/ConfigError"
import * as Layer from "effect/Layer"
import { type Effission, engine, InMemory, type InstanceOptions, isolated } from "./instance.js"
import { MemoryCallQueue } from "../calls/MemoryCallQueue.js"
import { MemoryCatalog } from "../memory/MemoryCatalog.js"
import { ProblemsLive } from "../observe/Problems.js"
import type { FakePods } from "../memory/FakePods.js"

/**
 * The real router and pool manager on pods that `FakePods` can delay, fail and kill. It uses no socket, process, file
 * or database, and all its time is the Clock's. A Function that is no registered handler answers with its pod's name.
 */
export const testLayer = (options: InstanceOptions = {}): Layer.Layer<Effission | FakePods, ConfigError> =>
  isolated(
    engine().pipe(
      Layer.provideMerge(MemoryCallQueue),
      Layer.provideMerge(InMemory),
      Layer.provideMerge(Layer.merge(MemoryCatalog, ProblemsLive))
    ),
    options
  )

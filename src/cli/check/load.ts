/** Loads each function as a cold start in `dev` would, and calls none. */
import { availableParallelism } from "node:os"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Option from "effect/Option"
import { assignMetadata } from "../../domain/objects/assignMetadata.js"
import { counted, span } from "../../domain/observe/words.js"
import { isPackageEntry } from "../../domain/specs/packages.js"
import { problemAt } from "../../domain/specs/specFile.js"
import { isEmpty, makeDefine } from "../../domain/workload/blueprint.js"
import type { Blueprint } from "../../domain/workload/pod.js"
import { makeCatalogStore } from "../../layers/catalog/catalogStore.js"
import { Builder } from "../../layers/local/build/Builder.js"
import { LocalBuilder } from "../../layers/local/build/LocalBuilder.js"
import { LocalWarmPools } from "../../layers/local/LocalWarmPools.js"
import { projectOf } from "../../layers/local/SpecFolderCatalog.js"
import { servedFrom } from "../../layers/local/specs/served.js"
import type { SpecReader } from "../../layers/local/specs/SpecReader.js"
import { ProblemsLive } from "../../layers/observe/Problems.js"
import { Catalog } from "../../services/Catalog.js"
import { Project } from "../../services/Project.js"
import { loadSettings } from "../../services/settings/local.js"
import { read } from "../../services/settings/Setting.js"
import { type StartProgress, WarmPools } from "../../services/WarmPools.js"
import { loadProblem } from "./loadProblem.js"

const LOADS_MAX = 4
const UNWATCHED: StartProgress = { timed: () => {}, blocked: () => {}, makeRoom: () => false }

/** The objects once all builds have ended. */
const whenBuilt = Effect.fnUntraced(function* (reader: SpecReader) {
  const builder = yield* Effect.serviceOption(Builder)
  if (Option.isNone(builder)) return servedFrom(reader.first)
  const ended = yield* Effect.makeLatch()
  const serve = yield* builder.value.open(reader, () => ended.unsafeOpen())
  for (;;) {
    ended.unsafeClose()
    const served = serve(reader.first)
    const isBuilding = served.entries
      .filter(isPackageEntry)
      .some(
        ({ value }) =>
          !isEmpty(value.spec.source) && isEmpty(value.spec.deployment) && value.status.buildstatus === "running"
      )
    if (!isBuilding) return served
    yield* ended.await
  }
})

/** Fails with the cause. A runtime that does not start is bounded by the pod's own limit. */
const load = (blueprint: Blueprint, timeoutMs: number): Effect.Effect<void, string, WarmPools> =>
  Effect.flatMap(WarmPools, (pools) =>
    Effect.acquireUseRelease(
      pools.claim(blueprint, UNWATCHED),
      (pod) =>
        Effect.timeoutFail(pools.specialize(pod, blueprint, UNWATCHED), {
          duration: timeoutMs,
          onTimeout: () => ({ message: `the code did not load within ${span(timeoutMs)} (--load-timeout)` })
        }),
      pools.delete
    )
  ).pipe(Effect.mapError(({ message }) => message))

export const loadAll = Effect.fnUntraced(
  function* (reader: SpecReader) {
    const { loadTimeoutMs } = yield* read(loadSettings)
    const served = yield* Effect.provide(Effect.scoped(whenBuilt(reader)), LocalBuilder)
    const { catalog, apply } = makeCatalogStore()
    apply({ put: served.entries.map(({ value }) => assignMetadata(value, undefined)), remove: [] })
    const define = makeDefine({ lookup: catalog.get })
    const functions = served.entries.filter(({ kind }) => kind === "Function")

    const problemOf = (entry: (typeof functions)[number]) => {
      const fn = Option.getOrThrow(catalog.get("Function", entry))
      return Either.match(define(fn).blueprint, {
        // If that is a fault, the other checks name it.
        onLeft: ({ message }) =>
          Effect.succeedSome(problemAt(entry, { path: [], message: `was not loaded: ${message}` }, "warning")),
        onRight: (blueprint) =>
          Effect.option(Effect.map(Effect.flip(load(blueprint, loadTimeoutMs)), (cause) => loadProblem(entry, cause)))
      })
    }
    const project = projectOf(reader.location, () => reader.first)
    const pools = Layer.provide(LocalWarmPools, [
      Layer.succeed(Catalog, catalog),
      Layer.succeed(Project, project),
      ProblemsLive
    ])
    const concurrency = Math.min(availableParallelism(), LOADS_MAX)
    const outcomes = yield* Effect.provide(Effect.forEach(functions, problemOf, { concurrency }), pools)
    const failures = outcomes.flatMap(Option.toArray)
    return {
      ...served,
      failures,
      notes: [`Loaded ${functions.length - failures.length} of ${counted(functions.length, "function")}.`]
    }
  },
  // What functions print as they load is no finding.
  Logger.withMinimumLogLevel(LogLevel.None)
)

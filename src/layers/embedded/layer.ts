import type { ConfigError } from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { STATE_FOLDER } from "../../domain/specs/code.js"
import { Catalog } from "../../services/Catalog.js"
import { Leadership } from "../../services/Leadership.js"
import { PodClient } from "../../services/PodClient.js"
import { PodHandlers } from "../../services/PodHandlers.js"
import { Problems } from "../../services/Problems.js"
import { Project } from "../../services/Project.js"
import { WarmPools } from "../../services/WarmPools.js"
import { PgBossCallQueue } from "../calls/PgBossCallQueue.js"
import { SoleLeader } from "../executor/SoleLeader.js"
import { FolderAndMemory } from "../local/FolderAndMemory.js"
import { LazyLocalWarmPools, LocalWarmPools } from "../local/LocalWarmPools.js"
import { ProjectQueue } from "../local/ProjectQueue.js"
import { SpecFolderCatalog } from "../local/SpecFolderCatalog.js"
import type { SpecsUnreadable } from "../local/specs/location.js"
import type { NoWorkFolder } from "../local/workFolder.js"
import { FakeCluster, FakePods } from "../memory/FakePods.js"
import { MemoryCatalog } from "../memory/MemoryCatalog.js"
import { ProblemsLive } from "../observe/Problems.js"
import type { WatchLayer } from "../triggers/WatchLayer.js"
import { type Effission, engine, InMemory, type InstanceOptions, isolated } from "./instance.js"
import { withBackend } from "./mixed.js"

export interface LayerOptions extends InstanceOptions {
  /** A spec folder, its parent or one function file, to serve as `effission dev` does, beside what is registered. */
  readonly specs?: string
  /** `WatchTriggers` of `effission/kubernetes`, to run KubernetesWatchTriggers. */
  readonly watches?: WatchLayer
  /** Where asynchronous calls are kept, from the first on. By default a folder under `.effission`. */
  readonly queueFolder?: string
}

/** What an instance gives its back end. */
type Given = Catalog | Problems | Leadership

export interface BackendOptions<E, R> extends LayerOptions {
  /**
   * Runs all functions but registered handlers, in place of child processes. Its pods are reached over HTTP, unless it
   * gives a `PodClient` too. The instance gives it `Catalog`, `Problems` and `Leadership`, and the host all else.
   */
  readonly backend: Layer.Layer<WarmPools, E, R>
}

type LayerError = ConfigError | SpecsUnreadable | NoWorkFolder

/** With no specs it has a folder of its own, since a `dev` in the working folder has other functions. */
const queueOf = (folder: string | undefined) =>
  Layer.unwrapEffect(
    Effect.map(Effect.serviceOption(Project), (project) =>
      folder === undefined && Option.isSome(project)
        ? Layer.provide(ProjectQueue, Layer.succeed(Project, project.value))
        : PgBossCallQueue({ folder: folder ?? `${STATE_FOLDER}/library-queue`, lazy: true })
    )
  )

/** An instance hides the host's services of effission from itself, but the host's back end may need them. */
const overHost = <E, R>(backend: Layer.Layer<WarmPools, E, R>, host: Context.Context<Exclude<R, Given>>) => {
  const given = Effect.map(Effect.context<Given>(), (own) =>
    Context.merge(host, Context.pick(Catalog, Problems, Leadership)(own))
  )
  return Layer.provide(backend, Layer.effectContext(given as Effect.Effect<Context.Context<R>, never, Given>))
}

/** An instance's type does not list these, so they must not take the place of the host's own. */
const withoutBackend: (context: Context.Context<Effission>) => Context.Context<Effission> = Context.omit(
  WarmPools,
  PodClient,
  PodHandlers,
  FakePods,
  FakeCluster
)

const UNUSED_BACKEND = "the WarmPools that is provided to layer() is not used: pass it as layer({ backend })"

/**
 * The router and the pool manager inside the host program. It opens no port. Effect handlers run in memory, and other
 * functions in child processes or on the given back end. Each call of this makes an instance of its own.
 */
export function layer<E, R>(options: BackendOptions<E, R>): Layer.Layer<Effission, LayerError | E, Exclude<R, Given>>
export function layer(options?: LayerOptions): Layer.Layer<Effission, LayerError>
export function layer<E, R>(
  options: Partial<BackendOptions<E, R>> = {}
): Layer.Layer<Effission, LayerError | E, Exclude<R, Given>> {
  const { specs, backend, queueFolder } = options
  const instance = Effect.gen(function* () {
    const host = yield* Effect.context<Exclude<R, Given>>()
    if (backend === undefined && host.unsafeMap.has(WarmPools.key)) yield* Effect.logWarning(UNUSED_BACKEND)
    const processes = specs === undefined ? LazyLocalWarmPools : LocalWarmPools
    const whole = engine(options.watches).pipe(
      Layer.provideMerge(queueOf(queueFolder)),
      Layer.provideMerge(withBackend<LayerError | E, Given>(backend ? overHost(backend, host) : processes)),
      Layer.provideMerge(InMemory),
      Layer.provideMerge(specs === undefined ? MemoryCatalog : FolderAndMemory(SpecFolderCatalog(specs))),
      Layer.provideMerge(ProblemsLive),
      Layer.provide(SoleLeader)
    )
    return Layer.map(isolated(whole, options), withoutBackend)
  })
  return Layer.unwrapEffect(instance)
}

import type { ConfigError } from "effect/ConfigError"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import type { Catalog } from "../../services/Catalog.js"
import type { CatalogEditor } from "../../services/CatalogEditor.js"
import type { Executor } from "../../services/Executor.js"
import type { Functions } from "../../services/Functions.js"
import { InstanceConfig } from "../../services/InstanceConfig.js"
import type { Namespaces } from "../../services/Namespaces.js"
import type { PoolView } from "../../services/PoolView.js"
import type { Problems } from "../../services/Problems.js"
import type { Router } from "../../services/Router.js"
import { DeliveryLive } from "../calls/Delivery.js"
import { LocalAsyncCalls } from "../calls/LocalAsyncCalls.js"
import { CoreWithLedger } from "../executor/core.js"
import { RouterLive } from "../router/Router.js"
import { DrainOnClose } from "../executor/shutdown.js"
import { SoleLeader } from "../executor/SoleLeader.js"
import { FakeWarmPools } from "../memory/FakeWarmPools.js"
import { MemoryPodClient } from "../memory/MemoryPodClient.js"
import { triggersInProcess } from "../triggers/InProcess.js"
import type { WatchLayer } from "../triggers/WatchLayer.js"
import { HandlerFunctions } from "./HandlerFunctions.js"
import { checkSettingNames } from "./settingNames.js"

/** The services of one instance. */
export type Effission = Router | Executor | Functions | Namespaces | Catalog | CatalogEditor | PoolView | Problems

export interface InstanceOptions {
  /** Settings by the names of their variables, laid over the host's ConfigProvider. */
  readonly settings?: Readonly<Record<string, string | number | boolean>>
}

/** The back end in memory, over a Catalog and its editor. Its pods are those of the fakes, with no fault scripted. */
export const InMemory = MemoryPodClient.pipe(Layer.provideMerge(HandlerFunctions), Layer.provideMerge(FakeWarmPools))

/** The router and the pool manager, over a back end and a queue. Pods drain before the router ends the calls that are left. */
export const engine = (watches?: WatchLayer) =>
  triggersInProcess(watches).pipe(
    Layer.provide(DrainOnClose),
    Layer.provide(DeliveryLive),
    Layer.provideMerge(RouterLive),
    Layer.provide(LocalAsyncCalls),
    Layer.provideMerge(CoreWithLedger),
    Layer.provide(SoleLeader)
  )

/** Optional services are looked for in the context, where they must not be another instance's. */
const withoutOurs = (context: Context.Context<Scope>): Context.Context<Scope> =>
  Context.unsafeMake(new Map([...context.unsafeMap].filter(([key]) => !key.startsWith("effission/"))))

/** Builds the Layer anew, with a memory of its own, so that two instances share nothing and the host keeps its config. */
export const isolated = <A, E>(
  layer: Layer.Layer<A, E>,
  { settings = {} }: InstanceOptions
): Layer.Layer<A, E | ConfigError> =>
  Layer.scopedContext(
    Effect.configProviderWith((host) => {
      const own = ConfigProvider.fromMap(new Map(Object.entries(settings).map(([name, value]) => [name, `${value}`])))
      const provider = ConfigProvider.orElse(own, () => host)
      return checkSettingNames(Object.keys(settings)).pipe(
        Effect.zipRight(Layer.build(layer)),
        Effect.map(Context.add(InstanceConfig, provider)),
        Effect.mapInputContext(withoutOurs),
        Effect.withConfigProvider(provider)
      )
    })
  )

import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Traffic } from "../../domain/routing/Traffic.js"
import type { Catalog } from "../../services/Catalog.js"
import type { Executor } from "../../services/Executor.js"
import type { Peers } from "../../services/Peers.js"
import type { PodClient } from "../../services/PodClient.js"
import type { PoolView } from "../../services/PoolView.js"
import type { Problems } from "../../services/Problems.js"
import { RouterTraffic } from "../../services/RouterTraffic.js"
import { executorClientSettings } from "../../services/settings/executor.js"
import { read } from "../../services/settings/Setting.js"
import { eitherExecutor } from "../fission/EitherExecutor.js"
import { FissionExecutor } from "../fission/FissionExecutor.js"
import { PeersLive } from "../router/peers/Peers.js"
import { DelegatedExecutor } from "./DelegatedExecutor.js"
import { WebSocketLink } from "./WebSocketLink.js"

const Delegated = Layer.unwrapEffect(
  Effect.map(read(executorClientSettings), ({ executorUrl }) =>
    Layer.provide(DelegatedExecutor, WebSocketLink(executorUrl))
  )
)

/** What the router above and the link below both use. */
const Shared = Layer.merge(
  PeersLive,
  Layer.sync(RouterTraffic, () => new Traffic())
)

/** The client of the executor at `EFFISSION_EXECUTOR_URL`: ours, which delegates slots to it, or Fission's. */
export const RemoteExecutor: Layer.Layer<Executor | PoolView | Peers, ConfigError, Catalog | PodClient | Problems> =
  Layer.provideMerge(eitherExecutor({ effission: Delegated, fission: FissionExecutor }), Shared)

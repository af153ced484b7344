import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type { Catalog } from "../../../services/Catalog.js"
import { DelegationServer } from "../../../services/DelegationServer.js"
import { Metrics } from "../../../services/Metrics.js"
import { PoolView } from "../../../services/PoolView.js"
import { RouterView } from "../../../services/RouterView.js"
import { WarmPools } from "../../../services/WarmPools.js"
import { callMetrics } from "./callFamilies.js"
import { eventFamilies } from "./eventFamilies.js"
import { counter, type Family } from "./families.js"
import { poolFamilies, warmPoolFamilies } from "./poolFamilies.js"
import { metricsOf } from "./registry.js"
import { routerFamilies } from "./routerFamilies.js"

const delegationFamily = ({ received }: DelegationServer["Type"]): Family =>
  counter("effission_delegation_messages_total", "Messages that routers have sent about their slots", () => [
    [{}, received()]
  ])

const make = Effect.gen(function* () {
  const view = yield* PoolView
  const warmPools = yield* Effect.serviceOption(WarmPools)
  const calls = yield* callMetrics
  const families = [
    ...calls.families,
    ...Option.toArray(yield* Effect.serviceOption(RouterView)).flatMap(routerFamilies),
    ...poolFamilies(view, Option.isNone(warmPools)),
    ...(yield* eventFamilies(view)),
    ...Option.toArray(warmPools).flatMap(warmPoolFamilies),
    ...Option.toArray(yield* Effect.serviceOption(DelegationServer)).map(delegationFamily)
  ]
  const { scrape } = yield* metricsOf(families)
  return { scrape: Effect.zipRight(calls.refresh, scrape) }
})

/** It also covers whichever of `RouterView`, `WarmPools`, `DelegationServer`, `CallQueue` and `Problems` are provided to it. */
export const MetricsLive: Layer.Layer<Metrics, never, Catalog | PoolView> = Layer.scoped(Metrics, make)

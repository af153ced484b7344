import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Admin } from "../../http/admin/serve.js"
import { ConditionsLive } from "../../layers/conditions/Conditions.js"
import { Builds } from "../../layers/kubernetes/builder/Builds.js"
import { EmptyBuildStatus } from "../../layers/conditions/EmptyBuildStatus.js"
import { ExecutorCatalog, KubernetesWarmPools, whileLeading } from "../../layers/kubernetes/executorLayers.js"
import { SharedKubeApi } from "../../layers/kubernetes/client/SharedKubeApi.js"
import { KubernetesObjectWriter } from "../../layers/kubernetes/status/KubernetesObjectWriter.js"
import { metricsOf } from "../../layers/observe/metrics/registry.js"
import { Finalizers } from "../../layers/kubernetes/takeover/Finalizers.js"
import { CanariesLive } from "../../layers/triggers/Canaries.js"
import { PodsAheadLive } from "../../layers/triggers/PodsAhead.js"
import { QueueConditionsLive } from "../../layers/triggers/QueueConditions.js"
import { offOnCluster, triggerView } from "../../layers/triggers/TriggerView.js"
import { Catalog } from "../../services/Catalog.js"
import { Metrics } from "../../services/Metrics.js"
import { Readiness } from "../../services/Readiness.js"
import { openAdminPort } from "../service.js"
import { serveDeployers } from "./deployers.js"
import { openApiPort, Pools } from "./serve.js"

const Triggers = Layer.mergeAll(
  PodsAheadLive,
  CanariesLive,
  QueueConditionsLive,
  triggerView(offOnCluster, { isApart: true })
)

const lead = (admin: Admin) =>
  Effect.all([admin.show, openApiPort, serveDeployers, Effect.never]).pipe(
    Effect.scoped,
    Effect.provide(Layer.provide(Layer.mergeAll(Builds, Finalizers, Triggers), SharedKubeApi)),
    Effect.provide(Layer.merge(ConditionsLive, EmptyBuildStatus)),
    Effect.provide(Layer.provideMerge(Pools, KubernetesWarmPools)),
    Effect.provide(Layer.provide(KubernetesObjectWriter, SharedKubeApi)),
    whileLeading
  )

const serve = Effect.gen(function* () {
  const catalog = yield* Catalog
  // A standby is ready too, or no rolling upgrade could end. The Service finds the leader by a label.
  yield* (yield* Readiness).after("first sync", catalog.synced)
  // Until it leads, it has only the metrics of every process.
  const admin = yield* Effect.provideServiceEffect(openAdminPort, Metrics, metricsOf([]))
  // One that cannot read its objects must not take the Lease from one that can.
  yield* catalog.synced
  yield* lead(admin)
})

export const run = Effect.provide(Effect.scoped(serve), ExecutorCatalog)

import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { serveRouter } from "../../http/router/serve.js"
import { DiagnosisLive } from "../../layers/observe/Diagnosis.js"
import { MetricsLive } from "../../layers/observe/metrics/Metrics.js"
import { PodClientLive } from "../../layers/router/podClient/PodClient.js"
import { RemoteExecutor } from "../../layers/delegation/RemoteExecutor.js"
import { RouterLive } from "../../layers/router/Router.js"
import { RemoteWorker } from "../../layers/worker/RemoteWorker.js"
import { Catalog } from "../../services/Catalog.js"
import { Readiness } from "../../services/Readiness.js"
import { internalPortSettings, portSettings } from "../../services/settings/ports.js"
import { read } from "../../services/settings/Setting.js"
import { openAdminPort } from "../service.js"

const Routing = Layer.merge(MetricsLive, DiagnosisLive).pipe(
  Layer.provideMerge(RouterLive),
  Layer.provideMerge(Layer.merge(RemoteExecutor, RemoteWorker)),
  Layer.provide(PodClientLive)
)

/** The router on any Catalog. Its readiness does not depend on the executor, whose absence it is built to outlast. */
export const serve = Effect.gen(function* () {
  const readiness = yield* Readiness
  readiness.set("listening", false)
  yield* readiness.after("first sync", (yield* Catalog).synced)
  yield* openAdminPort
  const { port } = yield* serveRouter(yield* read({ ...portSettings, ...internalPortSettings }))
  readiness.set("listening", true)
  yield* Effect.logInfo(`the router listens on port ${port}`)
  return yield* Effect.never
}).pipe(Effect.scoped, Effect.provide(Routing))

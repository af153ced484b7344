import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { serveExecutor } from "../../http/executor/serve.js"
import { DiagnosisLive } from "../../layers/observe/Diagnosis.js"
import { HistoryLive } from "../../layers/observe/History.js"
import { MetricsLive } from "../../layers/observe/metrics/Metrics.js"
import { DelegatingCoreWithLedger } from "../../layers/delegation/DelegatingCore.js"
import { RemoteWorker } from "../../layers/worker/RemoteWorker.js"
import { WorkerOff } from "../../layers/worker/WorkerOff.js"
import { portSettings } from "../../services/settings/ports.js"
import { read } from "../../services/settings/Setting.js"

/** All that the leading executor runs, on either back end. */
export const Pools = Layer.mergeAll(HistoryLive, MetricsLive, DiagnosisLive, RemoteWorker, WorkerOff).pipe(
  Layer.provideMerge(DelegatingCoreWithLedger)
)

export const openApiPort = Effect.gen(function* () {
  const port = yield* serveExecutor(yield* read(portSettings))
  yield* Effect.logInfo(`the executor listens on port ${port}`)
})

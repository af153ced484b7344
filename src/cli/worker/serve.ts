import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import { PROBE_ID } from "../../domain/calls/workerApi.js"
import { servePeers } from "../../http/router/serve.js"
import { serveWorker } from "../../http/worker/serve.js"
import { DeliveryLive } from "../../layers/calls/Delivery.js"
import { PgBossCallQueue } from "../../layers/calls/PgBossCallQueue.js"
import { RemoteExecutor } from "../../layers/delegation/RemoteExecutor.js"
import { DiagnosisLive } from "../../layers/observe/Diagnosis.js"
import { MetricsLive } from "../../layers/observe/metrics/Metrics.js"
import { PodClientLive } from "../../layers/router/podClient/PodClient.js"
import { RouterLive } from "../../layers/router/Router.js"
import { TriggersOnWorker } from "../../layers/triggers/OnWorker.js"
import { LocalCallAdmin } from "../../layers/worker/LocalCallAdmin.js"
import { CallQueue } from "../../services/CallQueue.js"
import { Catalog } from "../../services/Catalog.js"
import { Readiness } from "../../services/Readiness.js"
import { callQueueSettings } from "../../services/settings/calls.js"
import { portSettings } from "../../services/settings/ports.js"
import { read } from "../../services/settings/Setting.js"
import { workerSettings } from "../../services/settings/worker.js"
import { CommandFailed } from "../command.js"
import { openAdminPort } from "../service.js"

const PROBE_MS = 500
const PROBE_MAX_MS = 5000

/** There is no default, since a folder that the next pod does not get would lose every call. */
const queueFolder = Effect.gen(function* () {
  const { queueDir, queueUrl } = yield* read({ ...workerSettings, ...callQueueSettings })
  if ((queueDir === "") !== (queueUrl === "")) return queueDir
  const both = `--queue-dir for a folder, or ${callQueueSettings.queueUrl.variable} for PostgreSQL`
  const message = queueDir === "" ? `the worker needs a queue: give ${both}` : `give either ${both}, not both`
  return yield* new CommandFailed({ message })
})

/** To the executor it is one more router, so its calls count against the same limits. */
const Services = (folder: string) =>
  Layer.merge(MetricsLive, DiagnosisLive).pipe(
    Layer.provideMerge(RouterLive),
    Layer.provideMerge(RemoteExecutor),
    Layer.provide(PodClientLive),
    Layer.provideMerge(LocalCallAdmin),
    Layer.provideMerge(PgBossCallQueue({ folder }))
  )

const watchQueue = Effect.gen(function* () {
  const [queue, readiness] = [yield* CallQueue, yield* Readiness]
  const answers = Effect.isSuccess(Effect.timeout(queue.get(PROBE_ID), PROBE_MAX_MS))
  const probe = Effect.map(answers, (holds) => readiness.set("the queue", holds))
  yield* Effect.forkScoped(Effect.repeat(probe, Schedule.spaced(PROBE_MS)))
})

const work = Effect.gen(function* () {
  const readiness = yield* Readiness
  yield* watchQueue
  const { host, peerPort, ...given } = yield* read({ ...portSettings, ...workerSettings })
  yield* servePeers({ host, port: peerPort })
  const port = yield* serveWorker({ host, port: given.port })
  readiness.set("listening", true)
  yield* Effect.addFinalizer(() => Effect.sync(() => readiness.set("listening", false)))
  yield* Effect.logInfo(`the worker listens on port ${port}`)
  // Late, so that it ends early: the worker goes on storing calls while those that it runs come to their end.
  yield* Layer.build(DeliveryLive)
  yield* Layer.build(TriggersOnWorker)
  return yield* Effect.onInterrupt(Effect.never, () => Effect.logInfo("stopping when the running calls have ended"))
})

/** The worker on any Catalog. It is ready while it can store a call, whether or not there is an executor. */
export const serve = Effect.gen(function* () {
  const folder = yield* queueFolder
  const readiness = yield* Readiness
  readiness.set("the queue", false)
  readiness.set("listening", false)
  yield* readiness.after("first sync", (yield* Catalog).synced)
  // Before the queue, which may take long to open.
  const admin = yield* openAdminPort
  return yield* Effect.provide(Effect.scoped(Effect.zipRight(admin.show, work)), Services(folder))
}).pipe(Effect.scoped)

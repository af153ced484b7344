import { isIPv6 } from "node:net"
import { resolve } from "node:path"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { serveAdmin } from "../../http/admin/serve.js"
import { serveRouter } from "../../http/router/serve.js"
import { DeliveryLive } from "../../layers/calls/Delivery.js"
import { LocalAsyncCalls } from "../../layers/calls/LocalAsyncCalls.js"
import { CoreWithLedger } from "../../layers/executor/core.js"
import { DiagnosisLive } from "../../layers/observe/Diagnosis.js"
import { FunctionLogLive } from "../../layers/observe/FunctionLog.js"
import { HistoryLive } from "../../layers/observe/History.js"
import { LocalBuilder } from "../../layers/local/build/LocalBuilder.js"
import { EditableLocalBackend } from "../../layers/local/LocalBackend.js"
import { ProjectQueue } from "../../layers/local/ProjectQueue.js"
import { LoggingLive } from "../../layers/observe/Logging.js"
import { MetricsLive } from "../../layers/observe/metrics/Metrics.js"
import { PodClientLive } from "../../layers/router/podClient/PodClient.js"
import { ProblemsLive } from "../../layers/observe/Problems.js"
import { ReadinessLive } from "../../layers/observe/Readiness.js"
import { RouterLive } from "../../layers/router/Router.js"
import { DrainOnClose } from "../../layers/executor/shutdown.js"
import { TracingLive } from "../../layers/observe/tracing/Tracing.js"
import { LocalCallAdmin } from "../../layers/worker/LocalCallAdmin.js"
import { triggersInProcess } from "../../layers/triggers/InProcess.js"
import { WatchTriggers } from "../../layers/triggers/Watches.js"
import { Namespaces } from "../../services/Namespaces.js"
import { PublicPort } from "../../services/PublicPort.js"
import { Readiness } from "../../services/Readiness.js"
import { adminSettings } from "../../services/settings/observe.js"
import { portSettings } from "../../services/settings/ports.js"
import { routerSettings } from "../../services/settings/router.js"
import { read } from "../../services/settings/Setting.js"
import { triggerSwitches } from "../../services/settings/triggers.js"
import type { Program } from "../command.js"
import { tuneForCalls } from "../tuneForCalls.js"
import { announce } from "./announce.js"

const Triggers = Layer.unwrapEffect(
  Effect.map(read(triggerSwitches), ({ watches }) => triggersInProcess(watches ? WatchTriggers : undefined))
)

const everything = (path: string) =>
  Layer.mergeAll(DiagnosisLive, MetricsLive, ReadinessLive, Triggers).pipe(
    Layer.provideMerge(LocalCallAdmin),
    Layer.provide(DeliveryLive),
    Layer.provideMerge(RouterLive),
    Layer.provideMerge(Layer.provideMerge(LocalAsyncCalls, ProjectQueue)),
    Layer.provide(Layer.merge(PodClientLive, DrainOnClose)),
    Layer.provideMerge(HistoryLive),
    Layer.provideMerge(CoreWithLedger),
    Layer.provideMerge(EditableLocalBackend(path)),
    Layer.provide(LocalBuilder),
    Layer.provideMerge(Layer.merge(ProblemsLive, FunctionLogLive)),
    Layer.provideMerge(TracingLive("effission")),
    Layer.provideMerge(LoggingLive("pretty"))
  )

const urlOf = (host: string, port: number): string => {
  const name = ["0.0.0.0", "::"].includes(host) ? "localhost" : isIPv6(host) ? `[${host}]` : host
  return `http://${name}:${port}`
}

const serve = (path: string) =>
  Effect.gen(function* () {
    const { host, port, adminPort, adminHosts } = yield* read({ ...portSettings, ...adminSettings })
    const { publicFunctionRoutes } = yield* read(routerSettings)
    const readiness = yield* Readiness
    const admin = yield* serveAdmin({ host, port: adminPort }, adminHosts)
    yield* (yield* Namespaces).synced
    const router = yield* serveRouter({ host, port })
    yield* Effect.provideService(admin.show, PublicPort, router.port)
    const url = urlOf(host, router.port)
    readiness.set("listening", true)
    yield* Console.log(`Serving ${resolve(path)} on ${url}\nLive page: ${urlOf(host, admin.port)}`)
    yield* announce(url, publicFunctionRoutes)
    yield* Effect.onInterrupt(Effect.never, () =>
      Effect.logInfo("Stopping when the running calls have ended. Ctrl-C again stops at once.")
    )
  })

const NO_TIMERS = ConfigProvider.fromMap(new Map([[triggerSwitches.timers.variable, "false"]]))

export const run = (path: string, noTimers: boolean): Program =>
  Effect.configProviderWith((given) =>
    Effect.zipRight(tuneForCalls, Effect.provide(Effect.scoped(serve(path)), everything(path))).pipe(
      Effect.withConfigProvider(noTimers ? ConfigProvider.orElse(NO_TIMERS, () => given) : given)
    )
  )

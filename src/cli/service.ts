/** What the router, the executor and the worker have in common as processes. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { serveAdmin } from "../http/admin/serve.js"
import { LoggingLive } from "../layers/observe/Logging.js"
import { ProblemsLive } from "../layers/observe/Problems.js"
import { ReadinessLive } from "../layers/observe/Readiness.js"
import { TracingLive } from "../layers/observe/tracing/Tracing.js"
import type { Problems } from "../services/Problems.js"
import type { Readiness } from "../services/Readiness.js"
import { executorClientSettings } from "../services/settings/executor.js"
import { adminSettings } from "../services/settings/observe.js"
import { backEndSettings, internalPortSettings, portSettings } from "../services/settings/ports.js"
import { read } from "../services/settings/Setting.js"
import { type Program, withDefaults } from "./command.js"
import { tuneForCalls } from "./tuneForCalls.js"

type Service = Effect.Effect<unknown, { readonly message: string }, Problems | Readiness | Scope.Scope>

/** Only the back end in use is loaded: each costs start-up time and memory. */
interface BackEnds {
  readonly local: (path: string) => Promise<Service>
  readonly kubernetes: () => Promise<Service>
}

const localDefaults = {
  [portSettings.host.variable]: "127.0.0.1",
  [internalPortSettings.internalPort.variable]: "off",
  [executorClientSettings.executorUrl.variable]: "http://127.0.0.1:8888"
}

export const runService = (name: string, { local, kubernetes }: BackEnds): Program =>
  Effect.flatMap(read(backEndSettings), ({ local: path }) =>
    Effect.promise(() => (path === "" ? kubernetes() : local(path))).pipe(
      Effect.flatMap((service) => Effect.zipRight(tuneForCalls, service)),
      Effect.scoped,
      Effect.provide(
        Layer.merge(ProblemsLive, ReadinessLive).pipe(
          Layer.provideMerge(TracingLive(`effission-${name}`)),
          Layer.provideMerge(LoggingLive("auto"))
        )
      ),
      withDefaults(path === "" ? {} : localDefaults)
    )
  )

export const openAdminPort = Effect.flatMap(
  read({ ...portSettings, ...adminSettings }),
  ({ host, adminPort, adminHosts }) => serveAdmin({ host, port: adminPort }, adminHosts)
)

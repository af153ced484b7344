import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { LocalBackend } from "../../layers/local/LocalBackend.js"
import { DrainOnClose } from "../../layers/executor/shutdown.js"
import { PodsAheadLive } from "../../layers/triggers/PodsAhead.js"
import { triggerView } from "../../layers/triggers/TriggerView.js"
import { Readiness } from "../../services/Readiness.js"
import { read } from "../../services/settings/Setting.js"
import { triggerSwitches } from "../../services/settings/triggers.js"
import { CommandFailed } from "../command.js"
import { openAdminPort } from "../service.js"
import { openApiPort, Pools } from "./serve.js"

const NO_CANARIES = "canaries need `dev` or a cluster, since separate routers read their weights from the files"

const Triggers = Layer.merge(
  PodsAheadLive,
  triggerView((name) => (name === "canaries" ? NO_CANARIES : `${name} are off: give --${name} to the worker, and here`))
)

const serve = Effect.gen(function* () {
  if ((yield* read(triggerSwitches)).canaries) return yield* new CommandFailed({ message: NO_CANARIES })
  const readiness = yield* Readiness
  yield* openAdminPort
  yield* openApiPort
  // The pods end with this process, so they drain first, while routers can still return their slots.
  yield* Layer.build(DrainOnClose)
  yield* Effect.addFinalizer(() => Effect.sync(() => readiness.set("not shutting down", false)))
  readiness.set("listening", true)
  return yield* Effect.never
})

export const run = (path: string) =>
  Effect.provide(Effect.scoped(serve), Triggers.pipe(Layer.provideMerge(Pools), Layer.provideMerge(LocalBackend(path))))

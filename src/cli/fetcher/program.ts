import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { makeFetcherServer } from "../../http/fetcher.js"
import { listen } from "../../http/listen.js"
import { SpecializerLive } from "../../layers/fetcher/Specializer.js"
import { LoggingLive } from "../../layers/observe/Logging.js"
import { fetcherSettings } from "../../services/settings/fetcher.js"
import { read } from "../../services/settings/Setting.js"
import { exitWhenIdle, inheritedBinding, SOCKET_FD } from "./socketActivation.js"
import { warmUp } from "./warmUp.js"

const serve = Effect.fnUntraced(function* (fd: number | undefined) {
  const { host, port: wanted, idleExitMs } = yield* read(fetcherSettings)
  const server = yield* makeFetcherServer
  if (idleExitMs !== undefined) yield* exitWhenIdle(server, idleExitMs)
  const port = yield* listen(server, { host, port: wanted, fd }, "--port")
  yield* Effect.annotateLogs(Effect.logInfo("fetcher listening"), { port })
  return yield* Effect.never
}, Effect.scoped)

export const runFetcher = Effect.gen(function* () {
  const binding = Option.getOrUndefined(yield* inheritedBinding)
  if (binding === undefined) yield* warmUp
  return yield* Effect.provide(serve(binding && SOCKET_FD), SpecializerLive(binding))
}).pipe(Effect.provide(LoggingLive("auto")))

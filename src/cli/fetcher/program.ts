import * as Effect from "effect/Effect"
import * as RuntimeFlags from "effect/RuntimeFlags"
import { serveFetcher } from "../../http/fetcher.js"
import { SpecializerLive } from "../../layers/fetcher/Specializer.js"
import { LoggingLive } from "../../layers/Logging.js"

export const runFetcher = serveFetcher.pipe(
  Effect.tap((port) => Effect.annotateLogs(Effect.logInfo("fetcher listening"), { port })),
  Effect.zipRight(Effect.never),
  Effect.scoped,
  Effect.provide(SpecializerLive),
  Effect.provide(LoggingLive("auto")),
  // Nothing reads Effect's own fiber metrics, and a cold start would wait for their labels to be hashed.
  Effect.provide(RuntimeFlags.disableRuntimeMetrics)
)

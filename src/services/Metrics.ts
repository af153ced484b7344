import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"

/** This instance's metrics. Nothing is kept in a global registry. */
export class Metrics extends Context.Tag("effission/Metrics")<
  Metrics,
  {
    /** In Prometheus's text format. */
    readonly scrape: Effect.Effect<{ readonly contentType: string; readonly text: string }>
  }
>() {}

import * as Context from "effect/Context"
import type * as Tracer from "effect/Tracer"

/** Present only while spans are exported. Without it, a warm call makes no span. */
export class Tracing extends Context.Tag("effission/Tracing")<
  Tracing,
  {
    /** Exports under the fetcher's name. A fetcher runs in a tenant's pod, so it gets no access to the collector. */
    readonly fetcher: Tracer.Tracer
  }
>() {}

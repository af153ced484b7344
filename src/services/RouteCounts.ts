import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { ObjectName } from "../domain/objects/schemas.js"
import type { Tally } from "../domain/routing/Traffic.js"

/** What the routers have counted, for canaries. */
export class RouteCounts extends Context.Tag("effission/RouteCounts")<
  RouteCounts,
  {
    /**
     * The running totals of a function's calls on a route's path, by router. One that does not answer soon is left
     * out. A total starts again from 0 when the function or the path has been removed.
     */
    readonly of: (fn: ObjectName, path: string) => Effect.Effect<ReadonlyMap<string, Tally>>
  }
>() {}

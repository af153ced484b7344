import * as Context from "effect/Context"
import type { ObjectName } from "../domain/objects.js"
import type { Traffic } from "../domain/routing/Traffic.js"

/** A trigger that is being served. The name is the trigger's. */
export interface RouteStatus extends ObjectName {
  readonly methods: ReadonlyArray<string>
  /** Empty for any. */
  readonly host: string
  readonly path: string
  readonly prefix: boolean
  /** In the trigger's namespace. */
  readonly functions: ReadonlyArray<{ readonly name: string; readonly weight: number }>
}

/** What a `Router` serves and has served, for status pages and metrics. */
export class RouterView extends Context.Tag("effission/RouterView")<
  RouterView,
  {
    readonly routes: () => ReadonlyArray<RouteStatus>
    /** Live totals, to be read only. A function is in them from its first call until it is removed. */
    readonly traffic: Pick<Traffic, "functions" | "routes" | "failures">
  }
>() {}

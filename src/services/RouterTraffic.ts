import * as Context from "effect/Context"
import type { Traffic } from "../domain/routing/Traffic.js"

/** With this, a separate router counts its calls where its link to the executor can read them. */
export class RouterTraffic extends Context.Tag("effission/RouterTraffic")<RouterTraffic, Traffic>() {}

import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Channel } from "./ExecutorLink.js"

/** The executor's end of delegation. */
export class Lending extends Context.Tag("effission/Lending")<
  Lending,
  {
    /** Serves one router's authenticated connection, and completes when that should be closed. */
    readonly serve: (channel: Channel) => Effect.Effect<void>
    /** Messages received from all routers. */
    readonly received: () => number
  }
>() {}

import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Binding, SpecializeReply, SpecializeRequest } from "../domain/protocols/fetcher.js"

/** The fetcher's work: turns the generic pod that it runs in into one function's pod. */
export class Specializer extends Context.Tag("effission/Specializer")<
  Specializer,
  {
    /** Ends once the runtime listens, so that a pod that is Ready can be loaded at once. */
    readonly ready: Effect.Effect<void>
    /**
     * The first request binds the pod, and any other is refused. A repeat shares the first one's answer, and does the
     * work again only after a transient failure. The work goes on if the caller leaves.
     */
    readonly specialize: (request: SpecializeRequest) => Effect.Effect<SpecializeReply>
    /**
     * Lets the pod's preStop hooks end, if it is the pod meant. It does not yet while the function works on after a
     * response, for up to the function's timeout from the first time that it was asked.
     */
    readonly drained: (podUid: string) => Effect.Effect<"done" | "working" | "refused">
    /** All that another fetcher needs to take this one's place. Undefined before the load, and once the pod drains. */
    readonly binding: () => Binding | undefined
  }
>() {}

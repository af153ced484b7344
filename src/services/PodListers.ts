import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type { NamespaceUnavailable } from "../domain/errors.js"
import type { PodLister } from "./WarmPools.js"

/** The registry of listers. A namespace is in it wholly, synced, or not at all. */
export class PodListers extends Context.Tag("effission/PodListers")<
  PodListers,
  {
    readonly get: (namespace: string) => Option.Option<PodLister>
    /** Starts the namespace's watches and registers their lister, both until the Scope closes. */
    readonly open: (namespace: string) => Effect.Effect<PodLister, NamespaceUnavailable, Scope.Scope>
  }
>() {}

import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import type { CallControl, Caller } from "../domain/routing/exchange.js"
import type { Refusal } from "../domain/routing/refusal.js"
import type { RouterService } from "./Router.js"

/** `public` serves triggers, health and login; `internal` serves `/fission-function/…`; `peers` neither. */
export type Listener = "public" | "internal" | "peers"

/** What our listeners need of a router, to stream through it. It is no part of the library. */
export class RouterTransport extends Context.Tag("effission/RouterTransport")<
  RouterTransport,
  {
    /** It may answer before it returns, and never throws. */
    readonly handle: (caller: Caller, listener: Listener) => CallControl
    /** Answers a request that was too malformed for `handle`. */
    readonly refuse: (caller: Caller, refusal: Refusal) => void
    /** Makes `/readyz` fail from now on. Calls are still served. */
    readonly retire: () => void
    /** Completes when no call is in flight, counting those whose caller has left. */
    readonly empty: Effect.Effect<void>
  }
>() {}

/**
 * The transport that does what a `request` function does. Listeners ask only for `Router`, and look here, so that a
 * Router whose `request` is wrapped or replaced is never bypassed.
 */
export const transports = new WeakMap<RouterService["request"], RouterTransport["Type"]>()

/** A caller's `base`, on its way through a wrapped `request`, whose argument has no place for it. */
export const mountPath: FiberRef.FiberRef<string> = FiberRef.unsafeMake("")

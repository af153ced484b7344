import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Queue from "effect/Queue"
import * as Random from "effect/Random"
import { Delegate, type DelegateOutput } from "../../domain/delegation/Delegate.js"
import { fromExecutor, fromRouter } from "../../domain/delegation/protocol.js"
import { delegatedStatus } from "../../domain/delegation/snapshot.js"
import type { FissionFunction } from "../../domain/objects/schemas.js"
import { tallyOf } from "../../domain/routing/Traffic.js"
import type { Pod } from "../../domain/workload/pod.js"
import { DEFAULT_POLICY, type Policy, policyOf } from "../../domain/workload/policy.js"
import { Catalog } from "../../services/Catalog.js"
import { Executor } from "../../services/Executor.js"
import { ExecutorLink } from "../../services/ExecutorLink.js"
import { Peers } from "../../services/Peers.js"
import { PodVerifier } from "../../services/PodVerifier.js"
import { PoolView } from "../../services/PoolView.js"
import { Problems } from "../../services/Problems.js"
import { RouterTraffic } from "../../services/RouterTraffic.js"
import { queueSettings } from "../../services/settings/pools.js"
import { read } from "../../services/settings/Setting.js"
import { makeLeasing } from "../executor/leasing.js"
import { makeTimers } from "../util/timers.js"
import { makeSession } from "./session.js"

/** A restarted executor waits a second for announcements before it starts a pod, so routers must be back sooner. */
const RECONNECT_MAX_MS = 400
/** A shorter absence is a restart, and no problem. */
const AWAY_REPORTED_MS = 3000

/** New for each process, since a restarted router knows nothing of its predecessor's calls. */
const routerId = Effect.gen(function* () {
  const host = yield* Config.withDefault(Config.string("HOSTNAME"), "router")
  return `${host}-${(yield* Random.nextIntBetween(0, 2 ** 31)).toString(36)}`
})

const policies = new WeakMap<FissionFunction, Policy>()

/** A queue asks for it whenever a call begins to wait. */
const knownPolicy = (fn: FissionFunction): Policy => {
  const policy = policies.get(fn) ?? policyOf(fn)
  policies.set(fn, policy)
  return policy
}

/** The Executor of a separate router: it leases slots that the executor has delegated, so a warm call asks nobody. */
export const DelegatedExecutor: Layer.Layer<Executor | PoolView, ConfigError, ExecutorLink | Catalog | Problems> =
  Layer.scopedContext(
    Effect.gen(function* () {
      const link = yield* ExecutorLink
      const catalog = yield* Catalog
      const problems = yield* Problems
      const verifier = yield* Effect.serviceOption(PodVerifier)
      const traffic = Option.getOrUndefined(yield* Effect.serviceOption(RouterTraffic))
      const timers = yield* makeTimers
      const unverified = yield* Queue.unbounded<Pod>()
      let wake = (): void => {}
      let closing = false
      let failures = 0
      let connectedAt = timers.now()

      const output: DelegateOutput = {
        policyOf: (fn) =>
          Option.match(catalog.get("Function", fn), { onNone: () => DEFAULT_POLICY, onSome: knownPolicy }),
        wake: () => wake(),
        verify: (pod) => unverified.unsafeOffer(pod),
        tallyOf: (fn, path) => traffic && tallyOf(traffic, fn, path)
      }
      const peers = Option.getOrUndefined(yield* Effect.serviceOption(Peers))
      const delegate = new Delegate(yield* routerId, timers, yield* read(queueSettings), output, peers)

      const connectAndRun = Effect.gen(function* () {
        const channel = yield* link.connect
        const session = makeSession(channel, fromRouter, fromExecutor, () => delegate.epoch)
        wake = session.wake
        delegate.connected(session.wire, channel.localHost)
        yield* session.run(
          (frame) => {
            delegate.receive(frame)
            if (delegate.absence !== undefined) return
            failures = 0
            connectedAt = timers.now()
            problems.set("executor link", [])
          },
          () => delegate.flush()
        )
      }).pipe(
        Effect.catchAll(({ message }) => Effect.sync(() => delegate.disconnected(`no executor: ${message}`))),
        Effect.tapDefect((cause) => Effect.logError("the connection to the executor died", cause)),
        Effect.catchAllDefect(() => Effect.sync(() => delegate.disconnected("no executor: internal error"))),
        Effect.scoped
      )

      const pause = Effect.flatMap(Random.next, (jitter) => {
        if (timers.now() - connectedAt > AWAY_REPORTED_MS) {
          problems.set("executor link", [
            { kind: "Executor", namespace: "", name: "", message: delegate.absence ?? "" }
          ])
        }
        return Effect.sleep(Math.ceil(Math.min(25 * 2 ** failures++, RECONNECT_MAX_MS) * (0.5 + jitter / 2)))
      })

      const ask = (pod: Pod): Effect.Effect<void> =>
        Effect.flatMap(verifier, ({ check }) => check(pod)).pipe(
          Effect.timeout(5000),
          Effect.orElseSucceed(() => "unknown" as const),
          Effect.map((verdict) => delegate.verified(pod, verdict))
        )

      yield* Effect.addFinalizer(() => Effect.sync(() => problems.set("executor link", [])))
      const connection = yield* Effect.gen(function* () {
        for (yield* connectAndRun; !closing; yield* connectAndRun) yield* pause
      }).pipe(Effect.interruptible, Effect.forkScoped)
      yield* Effect.flatMap(Queue.take(unverified), (pod) => Effect.fork(ask(pod))).pipe(
        Effect.forever,
        Effect.interruptible,
        Effect.forkScoped
      )
      yield* Effect.addFinalizer(() =>
        Effect.suspend(() => {
          const connected = delegate.absence === undefined
          closing = true
          delegate.close()
          const sent = Effect.interruptible(Effect.timeoutOption(Fiber.await(connection), 2000))
          // In a fiber of its own, since this one may already be interrupted.
          return connected ? Effect.flatMap(Effect.forkDaemon(sent), Fiber.await) : Effect.void
        })
      )

      return Context.make(Executor, makeLeasing(delegate)).pipe(
        Context.add(PoolView, {
          functions: () => Array.from(delegate.pools.values(), (pool) => delegatedStatus(pool, timers.now())),
          subscribe: () => Effect.void
        })
      )
    })
  )

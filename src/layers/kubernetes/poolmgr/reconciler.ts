/** The loop that does what `reconcile` decides. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { isQuotaFull } from "../../../domain/kubernetes/deploymentView.js"
import { eventManifest } from "../../../domain/kubernetes/event.js"
import { Annotation } from "../../../domain/kubernetes/labels.js"
import type { Attempt, Pool } from "../../../domain/kubernetes/poolState.js"
import { identify, type QuotaRelief, reconcile, WATCH_LAG_MS, Write } from "../../../domain/kubernetes/reconcile.js"
import { resources } from "../../../domain/kubernetes/resources.js"
import type { Timers } from "../../../domain/util/Timers.js"
import { Problems } from "../../../services/Problems.js"
import { backoffMs } from "../client/backoff.js"
import { type KubeClient, KubeError, unlessGone } from "../client/KubeApi.js"
import { makeYieldToLoop } from "../client/yieldToLoop.js"
import { fifoSemaphore } from "../../util/fifoSemaphore.js"
import { type NamespacePods, NUDGE_MS, type Waiter } from "./NamespacePods.js"

const QUOTA_RETRY_MS = 250

const problemOf = ({ environment: { metadata }, message }: Extract<Write, { _tag: "ReportFault" }>) => ({
  kind: "Environment",
  namespace: metadata.namespace,
  name: metadata.name,
  message
})

const isoNow = Effect.map(Clock.currentTimeMillis, (millis) => new Date(millis).toISOString())

const writerFor = (api: KubeClient, state: NamespacePods) => {
  const { namespace, now, provisions } = state
  const nameOf = ({ name }: Pool) => ({ namespace, name })
  return Write.$match({
    ApplyDeployment: Effect.fnUntraced(function* ({ pool, plan, replicas }) {
      pool.written = true
      yield* provisions.ensure
      yield* api.apply(resources.Deployment, nameOf(pool), plan.deployment(replicas))
    }),
    DeleteDeployment: Effect.fnUntraced(function* ({ pool }) {
      pool.written = true
      yield* unlessGone(api.delete(resources.Deployment, nameOf(pool)))
      if (state.environmentCount === 0) yield* provisions.withdraw
      pool.written = false
    }),
    // The Deployment's controller copies annotations to the ReplicaSet, and any change to that has it synced at once.
    NudgeReplicaSet: Effect.fnUntraced(function* ({ pool }) {
      if (pool.nudgeAt < Infinity) pool.nudgeAt = now() + NUDGE_MS
      const annotations = { [Annotation.nudged]: yield* isoNow }
      yield* unlessGone(api.patch(resources.Deployment, nameOf(pool), { metadata: { annotations } }))
    }),
    CreateSpare: Effect.fnUntraced(function* ({ pool, plan }) {
      yield* provisions.ensure
      const { uid } = (yield* api.create(resources.Pod, namespace, plan.sparePod())).metadata
      if (!state.pods.has(uid)) pool.created.set(uid, now())
    }),
    DeletePod: ({ pod, graceSeconds }) => unlessGone(api.delete(resources.Pod, pod, graceSeconds)),
    Provision: () => provisions.ensure,
    // The log and the status page have it too, so a failure is ignored.
    ReportFault: ({ environment, message }) =>
      Effect.flatMap(isoNow, (time) => {
        const event = eventManifest(environment, { type: "Warning", reason: "PoolFailed", message }, time)
        return Effect.ignore(api.create(resources.Event, namespace, event))
      })
  })
}

/** Asking for room ends a start that began ahead of its calls. It would take the room that is made for a waiting one. */
const endStartsAhead = ({ pools }: NamespacePods): void => {
  const starts = [...pools.values()].flatMap(({ waiters }) => Array.from(waiters, ({ progress }) => progress))
  for (const start of starts) if (start.isAhead?.()) start.makeRoom()
}

const relieve = (state: NamespacePods, waiters: Iterable<Waiter>, { spares, shrink }: QuotaRelief): void => {
  const starts = Array.from(waiters, ({ progress }) => progress).filter(({ isAhead }) => !isAhead?.())
  if (starts.length === 0) return
  for (const { uid } of spares) state.discarded.add(uid)
  if (spares.length === 0 && (shrink?.hasGrown || !starts.some(({ makeRoom }) => makeRoom()))) {
    if (shrink === undefined) return
    shrink.pool.cap = shrink.cap
  }
  state.freedAt = state.now()
  state.changed.unsafeOpen()
}

/** How long after it has ended a write is made again, if it is still wanted. */
const pauseAfter = Effect.fnUntraced(function* ({ _tag }: Write, error: KubeError | undefined, failures: number) {
  if (error === undefined) return _tag === "CreateSpare" ? 0 : _tag === "ReportFault" ? Infinity : WATCH_LAG_MS
  if (_tag === "CreateSpare" && isQuotaFull(error.message)) return QUOTA_RETRY_MS
  return Math.max(yield* backoffMs(failures, error.transient ? 5_000 : 30_000), error.retryAfterMs ?? 0)
})

/** Gives the function that reconciles a namespace after each change, until it is interrupted. */
export const makeReconciler = Effect.fnUntraced(function* (api: KubeClient, timers: Timers) {
  const problems = yield* Problems
  const yieldToLoop = yield* makeYieldToLoop
  // Pods have their own limits, so that no call waits behind a start-up's writes.
  const limits = { CreateSpare: fifoSemaphore(16), DeletePod: fifoSemaphore(8) }
  const others = fifoSemaphore(8)

  return (state: NamespacePods): Effect.Effect<never> => {
    const { attempts, changed } = state
    const source = `pools ${state.namespace}`
    const perform = writerFor(api, state)
    const alarm = timers.alarm(() => changed.unsafeOpen())
    const running = new Set<string>()

    const attempt = Effect.fnUntraced(function* (write: Write, key: string, { content, failures }: Attempt) {
      const limit = write._tag === "CreateSpare" || write._tag === "DeletePod" ? limits[write._tag] : others
      const error = yield* Effect.zipRight(yieldToLoop, perform(write)).pipe(
        limit,
        Effect.catchAllDefect((defect) => new KubeError({ status: 0, message: String(defect) })),
        Effect.match({ onFailure: (error) => error, onSuccess: () => undefined })
      )
      const endedAt = timers.now()
      const retryAt = endedAt + (yield* pauseAfter(write, error, failures + 1))
      attempts.set(key, { content, failures: error ? failures + 1 : 0, error, endedAt, retryAt })
      running.delete(key)
      changed.unsafeOpen()
    })

    const pass = Effect.gen(function* () {
      const now = timers.now()
      for (const pool of state.pools.values()) {
        state.dispatch(pool)
        if (pool.waiters.size === 0) pool.demand.settled(now)
      }
      changed.unsafeClose()
      const { writes, pools, wakeAt } = reconcile(state, now)
      // Before this fiber can yield, so that no cold start takes a pod that is about to be deleted.
      for (const write of writes) if (write._tag === "DeletePod") state.discarded.add(write.pod.uid)
      if (pools.some(({ isRefused }) => isRefused)) endStartsAhead(state)
      for (const { pool, cause, relief, uncap, gone } of pools) {
        if (cause.hopeless) state.fail(pool, cause.message, true)
        for (const { progress } of pool.waiters) progress.blocked(state.explain(pool, cause.message))
        if (relief) relieve(state, pool.waiters, relief)
        if (uncap) pool.cap = Infinity
        if (uncap) changed.unsafeOpen()
        if (gone) state.pools.delete(pool.name)
      }
      alarm.set(wakeAt)
      problems.set(source, writes.filter(Write.$is("ReportFault")).map(problemOf))
      const unwanted = new Set(attempts.keys())
      for (const write of writes) {
        const [key, content] = identify(write)
        unwanted.delete(key)
        if (running.has(key)) continue
        const last = attempts.get(key)
        const same = last?.content === content ? last : { content, failures: 0, endedAt: now, retryAt: now }
        if (same.retryAt > now) alarm.setBy(same.retryAt)
        else {
          running.add(key)
          yield* Effect.fork(attempt(write, key, same))
        }
      }
      for (const key of unwanted) attempts.delete(key)
    })

    return Effect.zipRight(changed.await, pass).pipe(
      Effect.catchAllDefect((defect) => Effect.logError("reconciling failed", defect)),
      Effect.forever,
      Effect.ensuring(Effect.sync(() => (alarm.cancel(), problems.set(source, []))))
    )
  }
})

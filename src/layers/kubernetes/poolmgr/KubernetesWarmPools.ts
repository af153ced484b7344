import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { identity } from "effect/Function"
import * as Option from "effect/Option"
import { archiveAnnotations, poolName, specializedAnnotations } from "../../../domain/kubernetes/labels.js"
import { podOf } from "../../../domain/kubernetes/podView.js"
import { genericPods, planOf, readyPods, sizeOf } from "../../../domain/kubernetes/poolState.js"
import { unusedGrace } from "../../../domain/kubernetes/reconcile.js"
import { resources } from "../../../domain/kubernetes/resources.js"
import type { Environment } from "../../../domain/objects/schemas.js"
import { environmentDigest, warmPodsOf } from "../../../domain/workload/environment.js"
import type { Pod } from "../../../domain/workload/pod.js"
import { policyOf } from "../../../domain/workload/policy.js"
import { Problems } from "../../../services/Problems.js"
import { WarmPools } from "../../../services/WarmPools.js"
import { transient } from "../../fetcher/failures.js"
import { backoff } from "../client/backoff.js"
import { type KubeError, unlessGone } from "../client/KubeApi.js"
import { makeClaimedPods } from "./claimedPods.js"
import { writeClaim, writeDetachment } from "./claimWrites.js"
import type { NamespacePods } from "./NamespacePods.js"
import { makeOpenNamespaces } from "./namespaces.js"
import { readPoolOptions } from "./options.js"
import type { PodSources } from "./podSources.js"

const CLAIM_TIMEOUT_MS = 45_000
/** A cold start may hear of an Environment's change a moment before `keep` does. */
const KEEP_LAG_MS = 1_000
/** The start of a replacement would compete with the load and the first call, so it begins this much later. */
const DETACH_AFTER_MS = 100
/** How much longer it waits for a load that has not ended by then. */
const DETACH_PATIENCE_MS = 2_000

const poolOf = Effect.fnUntraced(function* (state: NamespacePods, installation: string, wanted: Environment) {
  for (let waitedMs = 0; waitedMs <= KEEP_LAG_MS; waitedMs += 20) {
    const pool = state.pools.get(poolName(installation, wanted.metadata.name))
    const kept = pool?.declared?.environment
    if (pool && kept && (kept === wanted || environmentDigest(kept) === environmentDigest(wanted))) return pool
    yield* Effect.interruptible(Effect.sleep(20))
  }
  return yield* transient(`Environment ${state.namespace}/${wanted.metadata.name} has changed or gone`)
})

/** A Deployment of generic pods for each Environment. `docs/pools.md` describes what it puts on the cluster. */
export const makePoolPods = Effect.fnUntraced(function* (sources: PodSources) {
  const { api } = sources
  const scope = yield* Effect.scope
  const problems = yield* Problems
  const options = yield* readPoolOptions
  const { open, opened } = yield* makeOpenNamespaces(sources)
  const claimedPods = yield* makeClaimedPods(api, options.fetcher.isOurs)
  const { installation, fetcher } = options

  const claim: WarmPools["Type"]["claim"] = Effect.fnUntraced(function* ({ environment, fn }, progress) {
    const state = opened.get(fn.metadata.namespace)
    if (state === undefined) return yield* transient(`namespace ${fn.metadata.namespace} is not open`)
    const began = state.now()
    const taken = yield* state.take(yield* poolOf(state, installation, environment), progress)
    progress.timed("waitMs", state.now() - began)
    const written = yield* Effect.forkIn(Effect.interruptible(writeClaim(api, taken.view, fn)), scope)
    const detach = writeDetachment(api, taken.view, fn, options.ownerless).pipe(
      Effect.catchAll(({ message }) =>
        Effect.sync(() => state.lose(taken.view.uid, { crashed: true, detail: `it cannot leave its pool: ${message}` }))
      ),
      Effect.whenEffect(Effect.map(Fiber.await(written), Exit.exists(identity)))
    )
    const pause = Effect.delay(Effect.timeoutOption(taken.settled.await, DETACH_PATIENCE_MS), DETACH_AFTER_MS)
    Object.assign(taken, {
      written,
      detached: yield* Effect.forkIn(Effect.interruptible(Effect.asVoid(Effect.zipRight(pause, detach))), scope)
    })
    return podOf(taken.view)
  }, Effect.uninterruptible)

  const specialize: WarmPools["Type"]["specialize"] = Effect.fnUntraced(function* (pod, blueprint, progress) {
    const state = opened.get(pod.namespace)
    const taken = state?.claims.get(pod.uid)
    if (!state || !taken?.written) return yield* transient(`pod ${pod.name} was deleted`)
    const { now } = state
    const { view, written } = taken

    const awaitClaim = Effect.gen(function* () {
      const began = now()
      // Sooner than the start's own deadline, which would blame the code.
      const duration = Math.min(policyOf(blueprint.fn).specializationMs / 2, CLAIM_TIMEOUT_MS)
      const onTimeout = () => transient(`pod ${pod.name} cannot be claimed while the API server is away`)
      const ours = yield* Effect.timeoutFail(Fiber.join(written), { duration, onTimeout })
      if (!ours) return yield* transient(`pod ${pod.name} left its pool before it was claimed`)
      progress.timed("claimMs", now() - began)
    })
    const load = claimedPods.load(state, pod, view, blueprint, progress)
    const lost = Effect.flatMap(taken.lost.await, () =>
      transient(`pod ${pod.name} was lost as it loaded: ${Option.getOrUndefined(taken.loss)?.detail}`)
    )

    // Our fetcher loads one function only, so it may start while the claim is written: should we die in between,
    // the next executor is refused by the pod. Fission's would serve that executor's function with this one's code.
    const steps = fetcher.isOurs ? Effect.zipRight(load, awaitClaim) : Effect.zipRight(awaitClaim, load)
    yield* taken.settled.close
    yield* Effect.ensuring(Effect.raceFirst(steps, lost), taken.settled.open)
    const annotations = specializedAnnotations(blueprint.fn.metadata, blueprint.revision, view.restarts)
    // With these it can be adopted, so it must have left its pool by then.
    const detached = Fiber.await(taken.detached ?? Fiber.void)
    yield* claimedPods.record(pod, { ...annotations, ...archiveAnnotations(blueprint.archive.url) }, detached)
  })

  const remove = Effect.fnUntraced(function* (pod: Pod) {
    const { namespace, name, uid } = pod
    const state = opened.get(namespace)
    const taken = state?.claims.get(uid)
    const written = taken?.written && (yield* Fiber.interrupt(taken.written))
    // It is gone, or another executor's.
    if (written !== undefined && Exit.exists(written, (ours) => !ours)) return
    // After our deletion the pod may be unreachable.
    const seen = state?.pods.get(uid)
    if (taken !== undefined && seen !== undefined && (seen.lingering || Option.isNone(taken.loss))) {
      yield* claimedPods.endCalls(pod, taken.view.ip)
    }
    if (taken !== undefined) taken.drained = true
    const report = ({ transient, message }: KubeError): void => {
      const problem = { kind: "Pod", namespace, name, message: `cannot be deleted: ${message}` }
      if (!transient) problems.set(`pod ${uid}`, [problem])
    }
    yield* unlessGone(api.delete(resources.Pod, { namespace, name, uid }, unusedGrace(state?.pods.get(uid)))).pipe(
      Effect.tapError((error) => Effect.sync(() => report(error))),
      Effect.retry(backoff<KubeError>(({ transient }) => (transient ? 2_000 : 30_000))),
      Effect.orDie
    )
    problems.set(`pod ${uid}`, [])
  })

  return WarmPools.of({
    open,
    keep: (namespace, environments) => Effect.sync(() => opened.get(namespace)?.declare(environments, options)),
    claim,
    specialize,
    recordDraining: claimedPods.recordDraining,
    delete: remove,
    status: () =>
      [...opened].flatMap(([namespace, state]) => {
        const generic = genericPods(state)
        return [...state.pools.values()].flatMap((pool) => {
          if (pool.declared === undefined) return []
          const { environment } = pool.declared
          const ready = readyPods(state, pool, generic).length
          const plan = planOf(pool)
          const desired = plan ? sizeOf(pool, plan, (time) => time <= state.now()) : warmPodsOf(environment)
          return { namespace, name: environment.metadata.name, desired, ready }
        })
      })
  })
})

import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import { NamespaceUnavailable } from "../../../domain/errors.js"
import { Annotation, archiveAnnotations, specializedAnnotations } from "../../../domain/kubernetes/labels.js"
import { podOf } from "../../../domain/kubernetes/podView.js"
import { type ExecutorType, isContainer } from "../../../domain/workload/executorType.js"
import type { AdoptedPod, Pod, PodLoss } from "../../../domain/workload/pod.js"
import type { WarmPools } from "../../../services/WarmPools.js"
import { transient } from "../../fetcher/failures.js"
import { accepts } from "../../util/accepts.js"
import { readTenancy } from "../catalog/tenancy.js"
import { makeClaimedPods } from "../poolmgr/claimedPods.js"
import { readPoolOptions } from "../poolmgr/options.js"
import type { PodSources } from "../poolmgr/podSources.js"
import { sweepForever } from "../poolmgr/sweep.js"
import { makeDeployments } from "./deployments.js"
import type { FunctionDeployment, Member } from "./FunctionDeployment.js"
import type { Takeover } from "./reconcile.js"
import { DELETION_COST } from "./writes.js"

const GONE = Option.some<PodLoss>({ crashed: false, detail: "it was deleted" })
/** How long a namespace that is being removed is watched until its Deployments have gone. */
const CLEARING_MS = 10_000
const KNOCK_MS = 50

/** The source of `newdeploy` and `container` pods: a Deployment for each Function. */
export const makeDeploymentPods = Effect.fnUntraced(function* (
  sources: PodSources,
  types: ReadonlyArray<ExecutorType>,
  takeover: Takeover
) {
  const { api, provisionsOf } = sources
  const { installation, scope } = yield* readTenancy
  const options = yield* readPoolOptions
  const claimedPods = yield* makeClaimedPods(api, options.fetcher.isOurs)
  const known = yield* makeDeployments(sources, options, types, takeover)
  const { all, byFunction, opened, losses, scales, declare, watch, seePod, changed, now } = known
  /** The pods that the ledger has, by UID. */
  const claimed = new Map<string, readonly [FunctionDeployment, Member]>()

  const shared = scope === "cluster" ? yield* watch(undefined) : undefined
  if (shared !== undefined) {
    yield* Effect.forkScoped(Effect.interruptible(sweepForever({ ...shared, api, provisionsOf, installation, opened })))
  }

  const adopt = (state: FunctionDeployment): Array<AdoptedPod> =>
    [...state.pods.values()].flatMap((member) => {
      if (!state.adopt(member) || Option.isNone(member.view.specialized)) return []
      const { restarts, ...specialized } = member.view.specialized.value
      claimed.set(member.view.uid, [state, member])
      return { ...specialized, pod: podOf(member.view) }
    })

  const open: WarmPools["Type"]["open"] = Effect.fnUntraced(function* (namespace) {
    const { pods, deployments, autoscalers, fissions } = shared ?? (yield* watch(namespace))
    const mirrors = [pods, deployments, autoscalers, ...Object.values(fissions ?? {})]
    yield* Effect.forEach(mirrors, ({ settled }) => settled).pipe(
      Effect.mapError(({ message }) => new NamespaceUnavailable({ namespace, message }))
    )
    const isOurs = ({ fissions }: FunctionDeployment) => !fissions || (takeover === "alone" && fissions.adopted)
    const isClearing = () => [...all.in(namespace)].some((state) => !state.declared && state.latest && isOurs(state))
    const close = Effect.gen(function* () {
      for (let waitedMs = 0; isClearing() && waitedMs < CLEARING_MS; waitedMs += 50) yield* Effect.sleep(50)
      opened.delete(namespace)
      for (const state of [...all.in(namespace)]) {
        state.fail("its namespace is no longer served", false)
        for (const { view } of [...state.pods.values()]) {
          claimed.delete(view.uid)
          if (shared === undefined) seePod(pods.get(view) ?? fissions?.pods.get(view), undefined)
        }
        state.latest = state.written = state.autoscalerWritten = undefined
        if (shared === undefined) state.seen = state.autoscaler = undefined
        changed(state)
      }
    })
    const enter = Effect.sync(() => {
      known.open(namespace, { now, provisions: provisionsOf(namespace), kept: false })
      return [...all.in(namespace)].flatMap(adopt)
    })
    return {
      adopted: yield* Effect.acquireRelease(enter, () => close),
      lossOf: ({ uid }) => claimed.get(uid)?.[1].claim?.loss ?? GONE,
      subscribe: (listener) =>
        losses.subscribe(({ pod, loss }) => pod.namespace === namespace && listener({ uid: pod.uid, loss })),
      onScaled: (listener) => scales.subscribe((scaled) => scaled.fn.namespace === namespace && listener(scaled))
    }
  })

  const claim: WarmPools["Type"]["claim"] = Effect.fnUntraced(function* ({ fn, revision }, progress) {
    const { namespace } = fn.metadata
    const state = byFunction.get(fn.metadata)
    if (!opened.has(namespace)) return yield* transient(`namespace ${namespace} is not open`)
    if (state?.declared?.blueprint?.revision.id !== revision.id)
      return yield* transient("the Function has changed or gone")
    const began = now()
    const member = yield* state.take(revision.id, progress)
    progress.timed("waitMs", now() - began)
    claimed.set(member.view.uid, [state, member])
    return podOf(member.claim?.view ?? member.view)
  }, Effect.uninterruptible)

  const specialize: WarmPools["Type"]["specialize"] = Effect.fnUntraced(function* (pod, blueprint, progress) {
    const [state, member] = claimed.get(pod.uid) ?? []
    const site = opened.get(pod.namespace)
    if (!state || !member?.claim || !site) return yield* transient(`pod ${pod.name} was deleted`)
    const { claim } = member
    const lost = Effect.flatMap(claim.lost.await, () =>
      transient(`pod ${pod.name} was lost as it loaded: ${Option.getOrUndefined(claim.loss)?.detail}`)
    )
    const keepEvidence = Effect.sync(() => {
      if (member.use === "claimed") member.use = "failed"
      state.hold()
    })
    if (claim.view.isUnprobed) {
      const { ip, port } = claim.view
      const listens = Effect.repeat(
        Effect.promise(() => accepts(ip, port)),
        { until: Boolean, schedule: Schedule.spaced(KNOCK_MS) }
      )
      yield* Effect.raceFirst(listens, lost)
    } else if (!isContainer(blueprint.fn) && !state.fissions) {
      yield* Effect.raceFirst(claimedPods.load(site, pod, claim.view, blueprint, progress), lost).pipe(
        Effect.onError(() => keepEvidence)
      )
    }
    const annotations = specializedAnnotations(blueprint.fn.metadata, blueprint.revision, claim.view.restarts)
    yield* claimedPods.record(pod, {
      ...annotations,
      ...archiveAnnotations(blueprint.archive.url),
      // An earlier executor may have ended between marking the pod and removing it.
      [Annotation.draining]: null,
      [DELETION_COST]: null
    })
  })

  const recordDraining = (pod: Pod): Effect.Effect<void> =>
    Effect.suspend(() => {
      const [state, member] = claimed.get(pod.uid) ?? []
      if (state && member?.use === "claimed") {
        member.use = "draining"
        changed(state)
      }
      return claimedPods.recordDraining(pod)
    })

  const remove = Effect.fnUntraced(function* (pod: Pod) {
    const [state, member] = claimed.get(pod.uid) ?? []
    if (!state || !member) return
    const wasServing = member.use === "claimed" || member.use === "draining"
    // The next executor must not adopt it, should this one end before the pod does.
    if (wasServing) yield* recordDraining(pod)
    const { view } = member
    if (view.hasFetcher && state.pods.has(pod.uid) && member.use !== "failed" && (wasServing || view.lingering)) {
      yield* claimedPods.endCalls(pod, view.ip)
    }
    claimed.delete(pod.uid)
    state.release(member)
  })

  const pools: WarmPools["Type"] = {
    executorTypes: types,
    declare,
    open,
    keep: (namespace) =>
      Effect.sync(() => {
        const site = opened.get(namespace)
        if (site === undefined || site.kept) return
        site.kept = true
        for (const state of all.in(namespace)) changed(state)
      }),
    claim,
    specialize,
    recordDraining,
    delete: remove,
    status: () => []
  }
  return { pools, has: ({ uid }: Pod): boolean => claimed.has(uid) }
})

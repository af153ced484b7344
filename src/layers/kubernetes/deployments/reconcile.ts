/** One look at a function's Deployment. `docs/executor-types.md` describes the rules. */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { noPod } from "../../../domain/conditions/noPod.js"
import { sizeDeployment } from "../../../domain/deployments/sizing.js"
import { isQuotaFull } from "../../../domain/kubernetes/deploymentView.js"
import type { PodFault } from "../../../domain/kubernetes/podView.js"
import { policyOf } from "../../../domain/workload/policy.js"
import type { deploymentSettings } from "../../../services/settings/kubernetes.js"
import type { Values } from "../../../services/settings/Setting.js"
import type { KubeClient, KubeError } from "../client/KubeApi.js"
import type { Provisions } from "../poolmgr/provision.js"
import type { FunctionDeployment } from "./FunctionDeployment.js"
import { makeWrites } from "./writes.js"

export interface Surroundings {
  readonly now: () => number
  readonly provisions: Provisions
  /** Why the function lacks its pods; undefined when it does not. */
  readonly report: (message: string | undefined) => void
  readonly wakeAt: (time: number) => void
  /** Gives the function a Deployment of ours in the place of Fission's. */
  readonly replace: (cause: string) => void
}

export type Takeover = Values<typeof deploymentSettings>["takeover"]

/** How long a pod may run without being ready before that is a problem. */
const SLOW_MS = 30_000
const NUDGE_MS = 1_000
const NUDGE_MS_MAX = 30_000

const faultOf = (state: FunctionDeployment, { now, wakeAt }: Surroundings): PodFault | undefined => {
  const plan = state.declared?.plan
  if (plan && Either.isLeft(plan)) return { message: plan.left.join("; "), hopeless: true }
  const starting = state.current.filter(({ use, view }) => use === "free" && !view.ready).map(({ view }) => view)
  const fault = starting.find(({ fault }) => fault !== undefined)?.fault
  if (fault !== undefined) return { message: fault.message, hopeless: starting.every((pod) => pod.fault?.hopeless) }
  if (state.seen?.refusal !== undefined && (state.latest?.replicas ?? 0) > state.current.length) {
    return { message: state.seen.refusal, hopeless: !isQuotaFull(state.seen.refusal) && state.nudge.count > 1 }
  }
  const slowAt = Math.min(...starting.map(({ since }) => since + SLOW_MS))
  if (now() < slowAt) return void wakeAt(slowAt)
  return {
    message: `its pods run but do not become ready: does it listen on port ${plan?.right.port}?`,
    hopeless: false
  }
}

/** Another Deployment would only need more. */
const lacksRoom = ({ message }: PodFault): boolean => /^(QuotaExceeded|Unschedulable)$/.test(noPod(message).reason)

const explain = (state: FunctionDeployment, fault: PodFault | undefined, { report, replace }: Surroundings): void => {
  // Fission's pods need its account, its Secret and its fetcher's image, any of which may have gone with it.
  if (fault && state.fissions && state.declared && !lacksRoom(fault)) return replace(fault.message)
  report(fault?.message)
  if (fault?.hopeless) state.fail(fault.message, true)
  const runs = state.current.some(({ use, view }) => use === "free" && view.since < Infinity)
  const waiting = runs ? `nothing listens on port ${state.plan?.port} yet` : "no pod runs yet"
  for (const { progress } of state.waiters) progress.blocked(fault?.message ?? waiting)
}

export const makeReconcile = (api: KubeClient, takeover: Takeover) => {
  const writes = makeWrites(api)

  const resize = Effect.fnUntraced(function* (state: FunctionDeployment, { now, provisions, wakeAt }: Surroundings) {
    const { plan, declared } = state
    const policy = plan && declared && policyOf(declared.fn)
    const before = state.latest?.replicas ?? state.initial
    const holding = plan !== undefined && now() < state.holdUntil
    if (holding) wakeAt(state.holdUntil)
    const { replicas, surplus } = sizeDeployment({
      pods: state.current.map((member) => ({ member, use: member.use, ready: member.view.ready })),
      waiters: plan ? state.waiters.size : 0,
      replicas: before,
      min: policy?.minPods ?? 0,
      max: policy?.concurrency ?? Infinity,
      holding
    })
    // Before this fiber can yield, so that no cold start takes a pod that is about to go.
    for (const { member } of surplus) member.use = "spent"
    const spent = [...state.pods.values()].filter(({ use, view }) => use === "spent" && view.graceSeconds === undefined)
    state.noteResize(before, replicas)
    if (replicas < before) {
      for (const member of spent) if (!member.marked) yield* writes.mark(member)
      // Or the HPA would bring the pods back.
      const wouldUndo = () => replicas > 0 && (state.autoscaler?.minReplicas ?? 0) > replicas
      yield* Effect.catchIf(
        writes.autoscaler(state, plan),
        () => !wouldUndo(),
        () => Effect.void
      )
    }
    yield* writes.deployment(state, replicas, provisions)
    // Calls need no HPA, so its refusal holds up nothing else.
    const autoscaled = yield* Effect.either(writes.autoscaler(state, plan))
    // While there are too many, the ReplicaSet is about to remove some. It would replace one that we deleted.
    if (state.current.length <= replicas) yield* Effect.forEach(spent, writes.removePod)
    for (const member of [...state.pods.values()]) {
      if (member.view.finished !== undefined && member.view.graceSeconds === undefined) yield* writes.removePod(member)
    }
    return autoscaled
  })

  /** A ReplicaSet that is refused backs off for up to 17 minutes, and nothing tells it that quota has come free. */
  const retryRefused = Effect.fnUntraced(function* (
    state: FunctionDeployment,
    { now, provisions, wakeAt }: Surroundings
  ) {
    const refusal = state.seen?.refusal
    if (refusal === undefined || state.waiters.size === 0) return void (state.nudge = { at: Infinity, count: 0 })
    if (now() < state.nudge.at && state.nudge.count > 0) return wakeAt(state.nudge.at)
    state.nudge = {
      at: now() + Math.min(NUDGE_MS * 2 ** state.nudge.count, NUDGE_MS_MAX),
      count: state.nudge.count + 1
    }
    wakeAt(state.nudge.at)
    if (isQuotaFull(refusal)) [...state.waiters].some(({ progress }) => progress.makeRoom())
    // Someone may have deleted the account.
    yield* provisions.ensure
    yield* writes.nudge(state)
  })

  const manage = Effect.fnUntraced(function* (state: FunctionDeployment, around: Surroundings, failures: number) {
    if (state.declared === undefined && ![...state.pods.values()].some(({ claim }) => claim)) {
      around.report(undefined)
      if (state.latest === undefined && state.autoscaler === undefined) return
      yield* writes.remove(state)
      return yield* around.provisions.withdraw
    }
    const isLasting = ({ transient }: KubeError): boolean => !transient || failures >= 2
    const refused = (error: KubeError): void => {
      if (!isLasting(error)) return
      const { message, transient } = error
      const hopeless = !transient && state.current.length === 0
      explain(state, { message: `its Deployment or HPA cannot be written: ${message}`, hopeless }, around)
    }
    const autoscaled = yield* Effect.zipLeft(resize(state, around), retryRefused(state, around)).pipe(
      Effect.tapError((error) => Effect.sync(() => refused(error)))
    )
    const noAutoscaler =
      Either.isLeft(autoscaled) && isLasting(autoscaled.left)
        ? { message: `its HPA cannot be written: ${autoscaled.left.message}`, hopeless: false }
        : undefined
    explain(state, faultOf(state, around) ?? noAutoscaler, around)
    yield* autoscaled
  })

  /** Fission's routers may have calls on any of its pods, so all that we do is bring it up from nothing. */
  const share = Effect.fnUntraced(function* (state: FunctionDeployment, around: Surroundings) {
    state.reuse()
    if (state.declared === undefined) return
    if (state.waiters.size > 0 && state.latest?.replicas === 0) {
      yield* writes.deployment(state, Math.max(1, policyOf(state.declared.fn).minPods), around.provisions)
    }
    explain(state, faultOf(state, around), around)
  })

  return Effect.fnUntraced(function* (state: FunctionDeployment, around: Surroundings, failures: number) {
    state.noteScale()
    const { fissions } = state
    if (fissions === undefined) return yield* manage(state, around, failures)
    if (state.latest !== undefined) yield* writes.adoption(state)
    if (takeover === "beside") yield* share(state, around)
    else if (state.declared || (fissions.view.adoption ?? fissions.adopted)) yield* manage(state, around, failures)
    else {
      const why = fissions.failure ?? "no Function that is served here has it"
      around.report(state.seen && `is Fission's, and serves nothing, since ${why}. Delete it, its HPA and its Service`)
    }
  })
}

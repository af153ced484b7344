/** What the executor knows of one namespace's pools: what the watches show, who waits, and what it has written. */
import * as Either from "effect/Either"
import type { Environment } from "../objects/schemas.js"
import type { PoolDemand } from "../workload/PoolDemand.js"
import type { Addresses } from "./Addresses.js"
import type { DeploymentView } from "./deploymentView.js"
import { isLive, type PodView } from "./podView.js"
import type { planPool, PoolPlan } from "./poolManifests.js"

export interface SeenPod extends PodView {
  /** Since when it has been as ready or unready as it is. Infinity until it has an address. */
  readonly since: number
  /** When it was first seen, if it has not been ready since. */
  readonly startingSince: number | undefined
  /** Someone has deleted it with a long grace. The kubelet keeps to that, even if the object shows a shorter one. */
  readonly lingering: boolean
}

/** How long a pod runs before it is taken to stay ready, or unready. */
export const SETTLED_MS = 60_000
/** For a pod that no call is known to use. The kubelet needs a second to end it in order. */
export const DRAINED_GRACE_SECONDS = 1

export const seenPodOf = (before: SeenPod | undefined, view: PodView, now: number): SeenPod => {
  const unchanged = before?.ready === view.ready && before.since < Infinity
  // Logs differ from run to run. The first of a crash loop stands for all, so that the loop is one problem.
  const looping =
    before?.crash !== undefined &&
    view.crash !== undefined &&
    before.exit === view.exit &&
    !(before.ready && now >= before.since + SETTLED_MS)
  const crash = looping ? before.crash : view.crash
  return {
    ...view,
    crash,
    fault: view.fault?.crashing && crash ? { ...view.fault, message: crash } : view.fault,
    since: view.ip === "" ? Infinity : unchanged ? before.since : now,
    startingSince: view.ready ? undefined : before === undefined ? now : before.startingSince,
    lingering: before?.lingering || (view.graceSeconds ?? 0) > DRAINED_GRACE_SECONDS
  }
}

export interface Waiting {
  readonly since: number
}

export interface Pool<W extends Waiting = Waiting> {
  readonly name: string
  /** Undefined for a pool that is being removed. */
  declared?: { readonly environment: Environment; readonly plan: ReturnType<typeof planPool> } | undefined
  deployment?: DeploymentView | undefined
  /** Whether it may have a Deployment that the watch has not shown yet. */
  written: boolean
  /** The cold starts that want a pod, the earliest first. */
  readonly waiters: Set<W>
  /** When the last of them left. */
  wantedAt: number
  /** Spare pods that the watch has not shown yet, and when they were created. */
  readonly created: Map<string, number>
  readonly demand: PoolDemand
  /** Holds it below its size while another pool's call needs the quota. */
  cap: number
  /** When next to make its ReplicaSet try again. Infinity unless that is refused. */
  nudgeAt: number
}

/** The latest attempt at a write that is still wanted. */
export interface Attempt {
  readonly content: string
  /** In a row. */
  readonly failures: number
  readonly error?: { readonly status: number; readonly message: string; readonly transient: boolean } | undefined
  readonly endedAt: number
  /** When it may be made again. */
  readonly retryAt: number
}

export interface NamespaceState<W extends Waiting = Waiting> {
  readonly namespace: string
  /** Until the Environments are known, no pool may be taken for a leftover. */
  environmentCount?: number
  readonly pools: ReadonlyMap<string, Pool<W>>
  /** By UID, as are the next two. */
  readonly pods: ReadonlyMap<string, SeenPod>
  /** Pods that we have claimed or adopted. One is `drained` once its calls have ended. */
  readonly claims: ReadonlyMap<string, { readonly drained: boolean }>
  /** Pods that we have begun to delete. */
  readonly discarded: Set<string>
  readonly attempts: Map<string, Attempt>
  readonly addresses: Addresses
  /** When quota was last freed, or asked for. */
  freedAt: number
}

export const planOf = (pool: Pool | undefined): PoolPlan | undefined =>
  pool?.declared && Either.getOrUndefined(pool.declared.plan)

/** The generic pods that it is to have. `reached` says whether a time has come. */
export const sizeOf = ({ demand }: Pool, plan: PoolPlan, reached: (time: number) => boolean): number =>
  Math.max(plan.warmPods, Math.min(demand.pods(reached), plan.warmPodsMax))

/** Each pool's pods that are neither claimed nor ending, of any template. */
export const genericPods = ({ pods, claims, discarded }: NamespaceState): Map<string, Array<SeenPod>> => {
  const byPool = new Map<string, Array<SeenPod>>()
  for (const pod of pods.values()) {
    if (!pod.generic || !isLive(pod) || claims.has(pod.uid) || discarded.has(pod.uid)) continue
    byPool
      .set(pod.pool, byPool.get(pod.pool) ?? [])
      .get(pod.pool)
      ?.push(pod)
  }
  return byPool
}

/** The pods that can be claimed now. Spares come first, since they would be deleted if they were left. */
export const readyPods = (state: NamespaceState, pool: Pool, generic = genericPods(state)): ReadonlyArray<SeenPod> =>
  (generic.get(pool.name) ?? [])
    .filter((pod) => pod.template === planOf(pool)?.template && pod.ready && !state.addresses.isDisplaced(pod))
    .sort((a, b) => Number(b.spare) - Number(a.spare))

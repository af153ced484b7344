/** One open namespace's state, and how the watches, the Environments and the cold starts change it. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import { PodUnavailable } from "../../../domain/errors.js"
import type { Addresses } from "../../../domain/kubernetes/Addresses.js"
import type { DeploymentView } from "../../../domain/kubernetes/deploymentView.js"
import { poolName } from "../../../domain/kubernetes/labels.js"
import { lossOf, podOf, type PodView } from "../../../domain/kubernetes/podView.js"
import { planPool, type PoolOptions } from "../../../domain/kubernetes/poolManifests.js"
import {
  type NamespaceState,
  planOf,
  type Pool,
  readyPods,
  type SeenPod,
  seenPodOf
} from "../../../domain/kubernetes/poolState.js"
import { QUOTA_LAG_MS } from "../../../domain/kubernetes/reconcile.js"
import type { Environment } from "../../../domain/objects/schemas.js"
import type { PodLoss } from "../../../domain/workload/pod.js"
import { PoolDemand } from "../../../domain/workload/PoolDemand.js"
import type { PodLister, StartProgress } from "../../../services/WarmPools.js"
import { makeListeners } from "../../util/listeners.js"
import type { Provisions } from "./provision.js"

/** A pod that has left its pool. The record stays until the watch shows that the pod is gone. */
export interface Claim {
  /** As it was when it was claimed or adopted. */
  readonly view: PodView
  /** The claim's write, which says whether the pod is ours. An adopted pod has none. */
  written?: Fiber.RuntimeFiber<boolean, PodUnavailable>
  /** The write that takes it from its ReplicaSet a moment later. */
  detached?: Fiber.RuntimeFiber<void>
  loss: Option.Option<PodLoss>
  readonly lost: Effect.Latch
  /** Closed while its code loads. */
  readonly settled: Effect.Latch
  drained: boolean
}

/** A cold start that wants a generic pod. The waiter owns the claim, so one that never wakes cannot lose a pod. */
export interface Waiter {
  readonly since: number
  readonly progress: StartProgress
  readonly served: Deferred.Deferred<Claim, PodUnavailable>
  claim?: Claim
}

/** A ReplicaSet that is refused backs off for up to 17 minutes, and nothing tells it that quota has come free. */
export const NUDGE_MS = 30_000

const GONE = Option.some<PodLoss>({ crashed: false, detail: "it was deleted" })

export class NamespacePods implements NamespaceState<Waiter> {
  environmentCount?: number
  readonly pools = new Map<string, Pool<Waiter>>()
  readonly pods = new Map<string, SeenPod>()
  readonly claims = new Map<string, Claim>()
  readonly discarded = new Set<string>()
  readonly attempts: NamespaceState["attempts"] = new Map()
  freedAt = -Infinity
  /** Open while there is a change that the reconciler has not looked at. */
  readonly changed = Effect.unsafeMakeLatch(true)
  private readonly losses = makeListeners<{ readonly uid: string; readonly loss: PodLoss }>()

  constructor(
    readonly namespace: string,
    readonly addresses: Addresses,
    readonly provisions: Provisions,
    readonly now: () => number
  ) {}

  /** Takes over what is there at the first sync. */
  adopt(pods: ReadonlyArray<PodView>): PodLister {
    const adopted = pods.flatMap((view) => {
      this.seePod(undefined, view)
      if (view.generic || Option.isNone(view.specialized) || this.addresses.isDisplaced(view)) return []
      const { restarts, ...specialized } = view.specialized.value
      return lossOf({ ip: view.ip, restarts }, view) ? [] : { ...specialized, pod: podOf(this.claim(view).view) }
    })
    return { adopted, subscribe: this.losses.subscribe, lossOf: ({ uid }) => this.claims.get(uid)?.loss ?? GONE }
  }

  declare(environments: ReadonlyArray<Environment>, options: PoolOptions): void {
    const byPool = new Map(environments.map((each) => [poolName(options.installation, each.metadata.name), each]))
    this.environmentCount = environments.length
    for (const name of new Set([...this.pools.keys(), ...byPool.keys()])) {
      const pool = this.pool(name)
      const environment = byPool.get(name)
      if (environment === pool.declared?.environment) continue
      const template = planOf(pool)?.template
      if (environment === undefined) this.fail(pool, "it was removed", false)
      pool.declared = environment && { environment, plan: planPool(environment, options) }
      if (planOf(pool)?.template !== template) this.fail(pool, "it changed", false)
    }
    this.changed.unsafeOpen()
  }

  seeDeployment(name: string, deployment: DeploymentView | undefined): void {
    const pool = this.pool(name)
    pool.deployment = deployment
    pool.nudgeAt = deployment?.refusal === undefined ? Infinity : Math.min(pool.nudgeAt, this.now() + NUDGE_MS)
    this.changed.unsafeOpen()
  }

  seePod(before: PodView | undefined, after: PodView | undefined): void {
    if (before !== undefined && before.uid !== after?.uid) this.forget(before)
    if (after !== undefined) {
      const { uid } = after
      const seen = this.pods.get(uid)
      this.pods.set(uid, seenPodOf(seen, after, this.now()))
      if (after.ready && seen?.startingSince !== undefined) {
        this.pools.get(after.pool)?.demand.replaced(this.now() - seen.startingSince)
      }
      this.pools.get(after.pool)?.created.delete(uid)
      const claim = this.claims.get(uid)
      if (claim !== undefined) this.lose(uid, lossOf(claim.view, after))
    }
    this.changed.unsafeOpen()
  }

  /** A loss is final: a pod that turns ready again may have missed anything meanwhile. */
  lose(uid: string, loss: PodLoss | undefined): void {
    const claim = this.claims.get(uid)
    if (claim === undefined || loss === undefined || Option.isSome(claim.loss)) return
    claim.loss = Option.some(loss)
    claim.lost.unsafeOpen()
    this.losses.emit({ uid, loss })
  }

  /** Takes a pod out of the pool, in memory, and waits only if none is ready. Run it uninterruptibly. */
  take(pool: Pool<Waiter>, progress: StartProgress): Effect.Effect<Claim, PodUnavailable> {
    return Effect.flatMap(Deferred.make<Claim, PodUnavailable>(), (served) => {
      const waiter: Waiter = { since: this.now(), progress, served }
      pool.waiters.add(waiter)
      pool.demand.claimed(waiter.since, planOf(pool)?.warmPodsMax ?? 0)
      this.dispatch(pool)
      this.changed.unsafeOpen()
      return Effect.onInterrupt(Effect.interruptible(Deferred.await(served)), () =>
        Effect.sync(() => {
          if (waiter.claim !== undefined) this.claims.delete(waiter.claim.view.uid)
          this.dequeue(pool, waiter)
        })
      )
    })
  }

  /** Gives ready pods to the waiters, first come first served. */
  dispatch(pool: Pool<Waiter>): void {
    for (const waiter of pool.waiters) {
      const [pod] = readyPods(this, pool)
      if (pod === undefined) return
      waiter.claim = this.claim(pod)
      this.dequeue(pool, waiter)
      Deferred.unsafeDone(waiter.served, Effect.succeed(waiter.claim))
    }
  }

  explain({ declared, name }: Pool<Waiter>, cause: string): string {
    return `Environment ${this.namespace}/${declared?.environment.metadata.name ?? name}: ${cause}`
  }

  fail(pool: Pool<Waiter>, cause: string, permanent: boolean): void {
    for (const waiter of [...pool.waiters]) {
      this.dequeue(pool, waiter)
      Deferred.unsafeDone(waiter.served, new PodUnavailable({ permanent, message: this.explain(pool, cause) }))
    }
  }

  private pool(name: string): Pool<Waiter> {
    const never = { wantedAt: -Infinity, cap: Infinity, nudgeAt: Infinity }
    const pool = this.pools.get(name) ?? {
      name,
      written: false,
      waiters: new Set(),
      created: new Map(),
      demand: new PoolDemand(),
      ...never
    }
    this.pools.set(name, pool)
    return pool
  }

  private dequeue(pool: Pool<Waiter>, waiter: Waiter): void {
    pool.waiters.delete(waiter)
    pool.wantedAt = this.now()
    this.changed.unsafeOpen()
  }

  private claim(view: PodView): Claim {
    const claim: Claim = {
      view,
      loss: Option.none(),
      lost: Effect.unsafeMakeLatch(),
      settled: Effect.unsafeMakeLatch(true),
      drained: false
    }
    this.claims.set(view.uid, claim)
    return claim
  }

  private forget(view: PodView): void {
    this.lose(view.uid, lossOf(view, undefined))
    for (const known of [this.pods, this.claims, this.discarded]) known.delete(view.uid)
    this.freedAt = this.now()
    for (const pool of this.pools.values()) {
      if (pool.nudgeAt < Infinity) pool.nudgeAt = Math.min(pool.nudgeAt, this.freedAt + QUOTA_LAG_MS)
    }
  }
}

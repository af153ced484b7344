/** What the executor knows of one function's Deployment: what the watches show, who waits, and what it has written. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type { FissionDeployment } from "../../../domain/deployments/adoption.js"
import type { DeploymentPlan } from "../../../domain/deployments/manifests.js"
import type { PodUse } from "../../../domain/deployments/sizing.js"
import type { AutoscalerView, FunctionDeploymentView } from "../../../domain/deployments/views.js"
import { PodUnavailable } from "../../../domain/errors.js"
import type { Addresses } from "../../../domain/kubernetes/Addresses.js"
import { type SeenPod, seenPodOf } from "../../../domain/kubernetes/poolState.js"
import { isLive, lossOf, type PodView } from "../../../domain/kubernetes/podView.js"
import type { FissionFunction } from "../../../domain/objects/schemas.js"
import { isContainer } from "../../../domain/workload/executorType.js"
import type { Blueprint, PodLoss } from "../../../domain/workload/pod.js"
import { policyOf } from "../../../domain/workload/policy.js"
import type { StartProgress } from "../../../services/WarmPools.js"

export interface Declared {
  readonly fn: FissionFunction
  /** Both are absent while the function cannot have a pod for lack of another object. */
  readonly blueprint?: Blueprint | undefined
  readonly plan?: Either.Either<DeploymentPlan, ReadonlyArray<string>>
}

export interface Member {
  view: SeenPod
  use: PodUse
  /** Set while the ledger has the pod: how it was then, and why it must get no further call. */
  claim?: { readonly view: PodView; loss: Option.Option<PodLoss>; readonly lost: Effect.Latch } | undefined
  /** Whether the kubelet has ever called it ready. */
  probed?: boolean
  /** Whether its ReplicaSet has been told to remove this pod before others. */
  marked?: boolean
}

interface Waiter {
  readonly revision: string
  readonly progress: StartProgress
  readonly served: Deferred.Deferred<Member, PodUnavailable>
  member?: Member
}

export interface Host {
  readonly now: () => number
  readonly addresses: Addresses
  readonly fetcherIsOurs: boolean
  readonly changed: (deployment: FunctionDeployment) => void
  readonly isServed: (namespace: string) => boolean
  readonly scaled: (fn: FissionFunction, pods: number) => void
  readonly lost: (pod: PodView, loss: PodLoss) => void
}

/** What a write was meant to bring about, and what the API server made of it. */
interface Written {
  readonly applied: string
  readonly shape: string
}

/** What is known of a Deployment that Fission made. We change its size, and never its template or its HPA. */
interface Fissions {
  view: FissionDeployment
  /** The `adoptionOf` that it has served. Fission's executor wipes the annotation when it starts. */
  adopted?: string
  /** Why it serves no more, or never did. */
  failure?: string
}

export class FunctionDeployment {
  fissions: Fissions | undefined
  /** Undefined when the Function is gone, or is of another type now. */
  declared: Declared | undefined
  /** By UID. */
  readonly pods = new Map<string, Member>()
  readonly waiters = new Set<Waiter>()
  seen: FunctionDeploymentView | undefined
  /** The newest that is known of it, from the watch or a write's reply. */
  latest: FunctionDeploymentView | undefined
  written: Written | undefined
  /** Set while a write of this size may or may not have been made. */
  attempted: number | undefined
  autoscaler: AutoscalerView | undefined
  autoscalerWritten: Written | undefined
  /** The size that it is first made with, when it replaces one of Fission's. */
  initial = 0
  /** The pods that waiting calls have needed. The HPA may not go below it. */
  floor = 0
  /** The pods that are kept because the HPA has asked for them. */
  autoscaled = 0
  /** Until then, pods that nobody has asked for are kept. */
  holdUntil = -Infinity
  nudge = { at: Infinity, count: 0 }

  constructor(
    readonly namespace: string,
    readonly name: string,
    private readonly host: Host
  ) {}

  get plan(): DeploymentPlan | undefined {
    return this.declared?.plan && Either.getOrUndefined(this.declared.plan)
  }

  /** The pods that count towards its size. */
  get current(): ReadonlyArray<Member> {
    const plan = this.fissions ? undefined : this.plan
    return [...this.pods.values()].filter(({ view }) => isLive(view) && (!plan || view.template === plan.template))
  }

  get isUnknown(): boolean {
    return !this.declared && !this.latest && !this.seen && !this.autoscaler && this.pods.size === 0
  }

  declare(declared: Declared | undefined): void {
    const before = this.plan?.template
    this.declared = declared
    // So an update brings up as many pods as there were.
    if (before !== undefined && this.plan !== undefined && before !== this.plan.template) this.hold()
    if (declared === undefined) this.fail("its Function was removed, or has another Deployment now", false)
    this.host.changed(this)
  }

  hold(): void {
    if (this.declared) this.holdUntil = this.host.now() + policyOf(this.declared.fn).idleMs
  }

  seeDeployment(view: FunctionDeploymentView | undefined): void {
    if (this.seen !== undefined && this.seen.uid !== view?.uid && this.seen.uid === this.latest?.uid) {
      this.latest = this.written = this.autoscalerWritten = undefined
    }
    this.seen = view
    // At once, or the ledger would replace the pods that an HPA removes.
    if (this.attempted === undefined && this.host.isServed(this.namespace)) this.noteScale()
    this.host.changed(this)
  }

  /** A size that we did not write is the wish of the HPA, or of a person. */
  noteScale(): void {
    const { seen, latest, declared } = this
    if (seen === undefined || (latest && (seen.uid !== latest.uid || seen.generation <= latest.generation))) return
    this.latest = seen
    if (latest === undefined) this.floor = this.autoscaler?.minReplicas ?? 0
    if (!declared || seen.replicas === latest?.replicas || seen.replicas === this.attempted) return
    this.hold()
    const own = Math.max(1, this.floor, policyOf(declared.fn).minPods)
    this.autoscaled = seen.replicas > own ? seen.replicas : 0
    this.host.scaled(declared.fn, this.autoscaled)
  }

  /** We are about to change its size. */
  noteResize(before: number, replicas: number): void {
    this.autoscaled = Math.min(this.autoscaled, replicas)
    if (replicas > before) this.floor = replicas
    // The HPA's own pods go only when it wants fewer, which a minimum at their number would never let it say.
    else if (replicas < before) this.floor = replicas > this.autoscaled ? Math.min(this.floor, replicas) : 0
  }

  seePod(before: PodView | undefined, after: PodView | undefined): void {
    if (before !== undefined && before.uid !== after?.uid) {
      this.lose(before.uid, lossOf(before, undefined))
      this.pods.delete(before.uid)
    }
    if (after !== undefined) {
      const known = this.pods.get(after.uid)
      const probed = known?.probed === true || after.ready
      // Our fetcher answers a load only once the runtime listens, so waiting for its first probe would only cost a second.
      const isEarly = !probed && after.awaitsFetcher && this.host.fetcherIsOurs
      const view = seenPodOf(known?.view, isEarly ? { ...after, ready: true } : after, this.host.now())
      this.pods.set(after.uid, Object.assign(known ?? { use: "free" as const }, { view, probed }))
      if (known?.claim) this.lose(after.uid, lossOf(known.claim.view, view))
    }
    this.dispatch()
  }

  /** Takes over a pod that an earlier executor had, and says whether it still runs its function. */
  adopt(member: Member): boolean {
    const { view } = member
    if (Option.isNone(view.specialized)) return false
    const { restarts, draining } = view.specialized.value
    const loss = this.host.addresses.isDisplaced(view) ? { crashed: false } : lossOf({ ip: view.ip, restarts }, view)
    if (loss === undefined) this.claim(member, draining ? "draining" : "claimed")
    else member.use = this.useAfter(loss)
    return loss === undefined
  }

  lose(uid: string, loss: PodLoss | undefined): void {
    const member = this.pods.get(uid)
    if (member?.claim === undefined || loss === undefined || Option.isSome(member.claim.loss)) return
    member.claim.loss = Option.some(loss)
    member.claim.lost.unsafeOpen()
    if (member.use !== "spent") member.use = this.useAfter(loss)
    this.hold()
    this.host.lost(member.view, loss)
    this.host.changed(this)
  }

  /** The ledger is done with the pod. */
  release(member: Member): void {
    member.claim = undefined
    if (member.use === "claimed" || member.use === "draining") member.use = "spent"
    this.dispatch()
  }

  /** For when no pod may be removed: those that the ledger is done with can be claimed again. */
  reuse(): void {
    const done = [...this.pods.values()].filter(({ use, claim }) => use !== "free" && !claim)
    for (const member of done) member.use = "free"
    if (done.length > 0) this.dispatch()
  }

  /** Waits for a ready pod of that revision. Run it uninterruptibly. */
  take(revision: string, progress: StartProgress): Effect.Effect<Member, PodUnavailable> {
    return Effect.flatMap(Deferred.make<Member, PodUnavailable>(), (served) => {
      const waiter: Waiter = { revision, progress, served }
      this.waiters.add(waiter)
      this.dispatch()
      return Effect.onInterrupt(Effect.interruptible(Deferred.await(served)), () =>
        Effect.sync(() => {
          this.waiters.delete(waiter)
          if (waiter.member?.use === "claimed") waiter.member.use = "free"
          if (waiter.member) waiter.member.claim = undefined
          this.hold()
          this.dispatch()
        })
      )
    })
  }

  /** Gives ready pods to the waiters, first come first served. */
  dispatch(): void {
    for (const waiter of this.waiters) {
      if (this.plan === undefined || waiter.revision !== this.declared?.blueprint?.revision.id) continue
      const member = this.current.find(
        ({ use, claim, view }) => use === "free" && !claim && view.ready && !this.host.addresses.isDisplaced(view)
      )
      if (member === undefined) break
      this.claim((waiter.member = member), "claimed")
      this.waiters.delete(waiter)
      Deferred.unsafeDone(waiter.served, Effect.succeed(member))
    }
    this.host.changed(this)
  }

  fail(message: string, permanent: boolean): void {
    if (this.waiters.size > 0) this.hold()
    for (const waiter of [...this.waiters]) {
      this.waiters.delete(waiter)
      Deferred.unsafeDone(waiter.served, new PodUnavailable({ permanent, message }))
    }
  }

  /** The kubelet restarts a container, which is then the function again. A runtime has forgotten its code. */
  private useAfter({ crashed }: Pick<PodLoss, "crashed">): PodUse {
    return crashed && this.declared && isContainer(this.declared.fn) ? "free" : "spent"
  }

  private claim(member: Member, use: PodUse): void {
    member.use = use
    member.claim = { view: member.view, loss: Option.none(), lost: Effect.unsafeMakeLatch() }
  }
}

import * as Either from "effect/Either"
import type { Timers } from "../util/Timers.js"
import type { Definition } from "../workload/blueprint.js"
import { ObjectMissing } from "../errors.js"
import type { EndReason } from "../observe/events.js"
import { NameMap } from "../objects/NameMap.js"
import { describeRef, type ObjectName } from "../objects/schemas.js"
import type { AdoptedPod, Pod, PodLoss, Revision } from "../workload/pod.js"
import { DEFAULT_POLICY, type Policy } from "../workload/policy.js"
import type { StartError } from "./BackOff.js"
import { PodEntry, type Slot } from "./PodEntry.js"
import { type PoolContext, type Gate, type LedgerLimits, type LedgerOutput, Pool } from "./Pool.js"
import type { Start } from "./Starter.js"
import { type Admission, Ticket, type TraceParent } from "./Ticket.js"
import { QueueGroup } from "./WaitQueue.js"

export const functionMissing = ({ namespace, name }: ObjectName): ObjectMissing => {
  const ref = { kind: "Function", namespace, name } as const
  return new ObjectMissing({ ...ref, message: `${describeRef(ref)} does not exist` })
}

const absent = (fn: ObjectName): Definition => ({ blueprint: Either.left(functionMissing(fn)), parts: undefined })

/** All pools of one executor. Every method is one synchronous step, so no fiber sees a change half made. */
export class Ledger implements Admission<Slot<Pool>>, PoolContext {
  readonly queues: QueueGroup<Slot<Pool>>
  readonly pools = new NameMap<Pool>()
  /** False while another executor may have taken over. */
  leads: () => boolean = () => true
  private readonly entries = new Map<string, PodEntry<Pool>>()
  private readonly gates = new Map<string, Gate>()
  /** Per namespace, the starts and pods that have not been seen to their end. */
  private readonly unfinished = new Map<string, Set<Start | Pod>>()
  /** The namespaces whose first opening the executor waits for before it listens. Undefined once there are none. */
  private awaited: Set<string> | undefined = new Set()
  private ranks = 0

  constructor(
    readonly timers: Timers,
    readonly limits: LedgerLimits,
    readonly output: LedgerOutput
  ) {
    this.queues = new QueueGroup(timers, limits)
  }

  get reachable(): boolean {
    return !this.awaited?.size && this.leads()
  }

  enter(fn: ObjectName, trace: TraceParent | undefined, releaseLagMs: number): Ticket<Slot<Pool>> {
    const ticket = new Ticket<Slot<Pool>>(this.timers.now(), trace, releaseLagMs)
    const pool = this.pools.get(fn)
    if (pool === undefined) return ticket.refuse(functionMissing(fn))
    pool.enter(ticket)
    return ticket
  }

  leave(ticket: Ticket<Slot<Pool>>): void {
    const { use, queue } = ticket
    ticket.use = undefined
    queue?.remove(ticket)
    use?.entry.pool.release(use)
  }

  define(fn: ObjectName, policy: Policy, definition: Definition): void {
    const pool = this.pools.get(fn) ?? this.open(fn, policy, definition)
    pool.removed = false
    pool.redefine(policy, definition)
  }

  remove(fn: ObjectName): void {
    const pool = this.pools.get(fn)
    if (pool === undefined) return
    pool.removed = true
    pool.redefine({ ...pool.policy, minPods: 0 }, absent(fn))
    this.forgetIfDone(pool)
  }

  /** An autoscaler outside the ledger wants this many pods of a deployed function. */
  scale(fn: ObjectName, pods: number): void {
    const pool = this.pools.get(fn)
    pool?.scaler.scaleTo(pods)
    pool?.advance()
  }

  /** A timer will call the function after this long, and should find a pod. */
  expectCall(fn: ObjectName, inMs: number): void {
    const pool = this.pools.get(fn)
    pool?.scaler.expectCall(this.timers.now() + inMs)
    pool?.advance()
  }

  /** Undefined forgets the namespace, which is then not served. */
  setGate(namespace: string, gate: Gate | undefined): void {
    // One that is back before its old pods have gone is not waited for, since those pods wait for the routers.
    if (gate === "opening" && !this.gates.has(namespace)) this.awaited?.add(namespace)
    else if (this.awaited?.delete(namespace) && this.awaited.size === 0) this.awaited = undefined
    if (gate === undefined) this.gates.delete(namespace)
    else this.gates.set(namespace, gate)
    for (const pool of this.pools.in(namespace)) {
      pool.gate = gate
      pool.advance()
    }
  }

  /** Ends the namespace's starts and drains its pods. Unless its gate is shut first, waiting calls get new ones. */
  drain(namespace: string, reason: EndReason): void {
    for (const pool of this.pools.in(namespace)) pool.close(reason)
  }

  isEmpty(namespace: string): boolean {
    return !this.unfinished.has(namespace)
  }

  /** Routers may still hold its slots, so they are withheld until announced, or for one grace. */
  adopt({ pod, fn, revision, draining }: AdoptedPod): void {
    if (this.entries.has(pod.uid)) return
    const pool = this.pools.get(fn) ?? this.open(fn, DEFAULT_POLICY, absent(fn))
    const entry = this.entryFor(pool, pod, revision)
    pool.reaper.withhold(entry)
    pool.add(entry)
    if (pool.policy.onceOnly) pool.reaper.drain(entry, { _tag: "UsedOnce" })
    if (draining) pool.reaper.drain(entry, { _tag: "WasDraining" })
    pool.reaper.shedSurplus()
    pool.advance()
  }

  /** Ends a cold start. `pod` is the one it claimed, if it got so far. */
  finish(start: Start, pod: Pod | undefined, error: StartError | undefined): void {
    const { fn, reason, phases, cancelled } = start
    // A pool is forgotten only after its starts have been cancelled.
    const pool = this.pools.get(fn)
    const now = this.timers.now()
    const facts = { fn, reason, phases, durationMs: now - start.startedAt }
    if (cancelled !== undefined) {
      if (pod !== undefined) {
        const lifetimeMs = facts.durationMs
        this.output.event({ _tag: "PodEnded", fn, pod: pod.name, reason: cancelled, calls: 0, lifetimeMs })
      }
    } else if (error !== undefined) {
      pool?.starter.failed(start, error, now)
      this.output.event({ _tag: "ColdStartFailed", error, ...facts })
    } else if (pod !== undefined && pool !== undefined) {
      const entry = this.entryFor(pool, pod, start.blueprint.revision)
      entry.cold = pool.waiting > 0
      pool.starter.succeeded(start, now)
      pool.coldStarts++
      pool.add(entry)
      this.output.event({ _tag: "ColdStart", pod: pod.name, ...facts })
    }
    if (pod !== undefined && (cancelled ?? error) !== undefined) {
      this.track(pod.namespace, pod)
      this.output.delete(pod)
    }
    this.untrack(fn.namespace, start)
    pool?.advance(now)
  }

  deleted(pod: Pod): void {
    this.untrack(pod.namespace, pod)
  }

  lose(uid: string, loss: PodLoss): void {
    const entry = this.entries.get(uid)
    entry?.pool.lose(entry, loss)
    entry?.pool.advance()
  }

  entry(uid: string): PodEntry<Pool> | undefined {
    return this.entries.get(uid)
  }

  /**
   * If calls wait for this start, drains the pod of its namespace that is best spared. One that began ahead of its calls
   * ends instead, or it would take the room that the next waiting call makes.
   */
  makeRoom(start: Start): boolean {
    const pool = this.pools.get(start.fn)
    if (start.cancelled !== undefined || pool === undefined) return false
    if (pool.waiting === 0) {
      if (start.isAhead) pool.starter.cancel(start, { _tag: "MadeRoom" })
      pool.advance()
      return false
    }
    const now = this.timers.now()
    // A function that is being served may not take another's last pod, or the two would trade it for ever.
    // Nor does a Deployment give up a pod of its minimum: it would only make another.
    const spareOver = ({ policy, scaler, keepAlive }: Pool): number => {
      if (pool.readyCount === 0) return policy.deployed ? scaler.minimum : 0
      return Math.max(keepAlive.isGuessing(now) ? 0 : 1, policy.retainPods, scaler.minimum)
    }
    const cost = ({ pool: other, state }: PodEntry<Pool>): number =>
      state === "draining" ? 0 : other.readyCount > Math.max(other.policy.retainPods, other.policy.minPods) ? 1 : 2
    // A pod that was started on a guess is new, but has served nobody.
    const lastUse = ({ pool: { keepAlive }, idleSince }: PodEntry<Pool>): number =>
      keepAlive.isGuessing(now) ? keepAlive.calledAt : idleSince
    const [victim] = [...this.pools.in(pool.fn.namespace)]
      .flatMap((other) =>
        [...other.pods].filter((entry) =>
          entry.state === "draining"
            ? entry.isEmpty
            : other.waiting === 0 && other.readyCount > spareOver(other) && entry.activeRequests === 0
        )
      )
      .sort((a, b) => cost(a) - cost(b) || lastUse(a) - lastUse(b))
    victim?.pool.reaper.drain(victim, { _tag: "MadeRoom" })
    victim?.pool.advance()
    return victim !== undefined
  }

  begin(start: Start): void {
    this.track(start.fn.namespace, start)
    this.output.start(start)
  }

  end(entry: PodEntry<Pool>): void {
    const { pool, pod, endReason: reason, calls } = entry
    const lifetimeMs = this.timers.now() - entry.readyAt
    this.entries.delete(pod.uid)
    this.output.event({ _tag: "PodEnded", fn: pool.fn, pod: pod.name, reason, calls, lifetimeMs })
    this.output.delete(pod)
    this.forgetIfDone(pool)
  }

  private entryFor(pool: Pool, pod: Pod, revision: Revision): PodEntry<Pool> {
    const entry = new PodEntry(pool, pod, revision, pool.policy, this.ranks++, this.timers.now())
    this.entries.set(pod.uid, entry)
    this.track(pod.namespace, pod)
    return entry
  }

  private open({ namespace, name }: ObjectName, policy: Policy, definition: Definition): Pool {
    const pool = new Pool(this, { namespace, name }, policy, definition)
    pool.removed = true
    pool.gate = this.gates.get(namespace)
    return this.pools.set(pool.fn, pool)
  }

  private forgetIfDone(pool: Pool): void {
    if (pool.removed && pool.pods.size === 0) this.pools.delete(pool.fn)
  }

  private track(namespace: string, item: Start | Pod): void {
    this.unfinished.set(namespace, (this.unfinished.get(namespace) ?? new Set<Start | Pod>()).add(item))
  }

  private untrack(namespace: string, item: Start | Pod): void {
    const items = this.unfinished.get(namespace)
    if (!items?.delete(item) || items.size > 0) return
    this.unfinished.delete(namespace)
    this.output.emptied(namespace)
  }
}

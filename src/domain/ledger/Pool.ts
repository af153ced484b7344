import * as Either from "effect/Either"
import type { Timers } from "../util/Timers.js"
import { changedParts, type Definition } from "../workload/blueprint.js"
import { type InvokeError, notServed } from "../errors.js"
import type { EndReason, PoolEvent } from "../observe/events.js"
import { Heap } from "../util/Heap.js"
import type { ObjectName } from "../objects/schemas.js"
import type { Outcome, Pod, PodLoss, Revision } from "../workload/pod.js"
import type { IdlePolicy, Policy } from "../workload/policy.js"
import { RecentMean } from "../util/RecentMean.js"
import type { Hold } from "./BackOff.js"
import { Delegations } from "./Delegations.js"
import { KeepAlive } from "./KeepAlive.js"
import { type PodEntry, Slot, type Waiter } from "./PodEntry.js"
import { type DrainLimits, Reaper } from "./Reaper.js"
import { Scaler } from "./Scaler.js"
import { type Start, Starter } from "./Starter.js"
import type { Ticket } from "./Ticket.js"
import { type QueueGroup, type QueueLimits, type QueueOwner, WaitQueue } from "./WaitQueue.js"

export type LedgerLimits = QueueLimits & DrainLimits & { readonly idlePolicy?: IdlePolicy }

/** What the ledger asks of the world. These are called in the middle of its steps, and must not call back into it. */
export interface LedgerOutput {
  /** To be answered by exactly one `finish`, even after a `cancel`. */
  start(start: Start): void
  cancel(start: Start): void
  /** It gets no further call, but cannot be deleted yet. */
  draining(pod: Pod): void
  /** To be answered by `deleted`. */
  delete(pod: Pod): void
  event(event: PoolEvent): void
  /** A back-off holds calls of the function; with undefined, it no longer does. */
  hold(fn: ObjectName, hold: Hold | undefined): void
  /** The namespace has no pod left: none starting, serving, draining or being deleted. */
  emptied(namespace: string): void
}

/** What a pool needs of the ledger that holds it. */
export interface PoolContext {
  readonly timers: Timers
  readonly limits: LedgerLimits
  readonly queues: QueueGroup<Slot<Pool>>
  readonly output: LedgerOutput
  /** False while routers cannot announce their slots here: the executor is starting, or they may have another. */
  readonly reachable: boolean
  begin(start: Start): void
  end(entry: PodEntry<Pool>): void
}

/** Calls wait while their namespace is `opening`, and fail while it has an error. */
export type Gate = "open" | "opening" | InvokeError

/** A function is in use if it was called this recently, and a pod is busy if it was called that recently. */
const IN_USE_MS = 60_000
const BUSY_MS = 2000

/** One function's pods, slots and waiting calls. */
export class Pool implements QueueOwner {
  /** Oldest first. */
  readonly pods = new Set<PodEntry<Pool>>()
  readonly queue: WaitQueue<Slot<Pool>>
  readonly delegations = new Delegations()
  readonly starter: Starter
  readonly reaper: Reaper
  readonly scaler: Scaler
  readonly keepAlive = new KeepAlive(this)
  readonly callMs = new RecentMean()
  /** Undefined while the namespace is not served. */
  gate: Gate | undefined
  /** The Function is gone, and the pool lasts only while its pods drain. */
  removed = false
  readyCount = 0
  coldStarts = 0
  coldCalls = 0
  warmHits = 0
  private readonly withRoom = new Heap<PodEntry<Pool>>((entry) => entry.order)

  constructor(
    readonly context: PoolContext,
    readonly fn: ObjectName,
    public policy: Policy,
    public definition: Definition
  ) {
    this.queue = new WaitQueue(context.queues, this)
    this.starter = new Starter(this)
    this.reaper = new Reaper(this)
    this.scaler = new Scaler(this)
  }

  get isOpen(): boolean {
    return this.gate === "open"
  }

  get waiting(): number {
    return this.queue.size + this.delegations.waiting
  }

  get firstWaiter(): Waiter | undefined {
    const { head } = this.queue
    const place = this.delegations.first?.waiters[0]
    return place !== undefined && place.order < (head?.order ?? Infinity) ? place : head
  }

  busyWaitMs(): number {
    return this.policy.timeoutMs
  }

  coldWaitMs(): number {
    return this.policy.specializationMs
  }

  whyNoPod(): InvokeError {
    return this.starter.whyNoPod()
  }

  enter(ticket: Ticket<Slot<Pool>>): void {
    const now = (this.starter.pressure.lastArrivalAt = ticket.enteredAt)
    this.keepAlive.arrived(now)
    // A free slot means that nobody waits, so taking it jumps no queue.
    const entry = this.withRoom.top
    if (entry !== undefined) return ticket.grant(this.attach(new Slot(entry, now, ticket.releaseLagMs)))
    const refusal = this.refusal(now)
    if (refusal !== undefined) return void ticket.refuse(refusal)
    this.queue.push(ticket)
    this.seekSlots(now)
  }

  /** Ends a call of this process. */
  release(slot: Slot<Pool>): void {
    const { entry } = slot
    if (!entry.slots.has(slot)) return
    const now = this.context.timers.now()
    const { sent } = slot
    if (sent) this.noteCalls(entry, 1, now)
    if (slot.outcome === "answered" && !slot.stream) this.noteDurations(1, now - slot.since)
    this.free(slot, slot.outcome, sent)
    this.advance(now)
  }

  /** Takes the slot back, and draws the consequences of how its last call ended. The caller then calls `advance`. */
  free(slot: Slot<Pool>, outcome: Outcome, sent: boolean): void {
    const { entry } = slot
    if (!entry.slots.has(slot)) return
    this.detach(slot)
    this.noteOutcome(entry, outcome)
    if (sent && entry.policy.onceOnly) this.reaper.drain(entry, { _tag: "UsedOnce" })
    this.reaper.watch(entry)
  }

  noteOutcome(entry: PodEntry<Pool>, outcome: Outcome): void {
    if (outcome === "answered") {
      entry.timeoutsInARow = 0
      this.starter.answered()
    } else if (outcome === "unreachable") {
      this.lose(entry, { crashed: true, detail: "it accepted no connection" })
    } else if (outcome === "vanished" && entry.policy.requestsPerPod < Infinity) {
      this.reaper.drain(entry, { _tag: "HolderVanished" })
    } else if (outcome === "timedOut") {
      if (this.isCurrent(entry.revision)) this.starter.podFailed(entry)
      // The work may still run. With one slot, the next call would run beside it.
      if (entry.policy.requestsPerPod === 1 || ++entry.timeoutsInARow >= 3) {
        this.reaper.drain(entry, { _tag: "TimedOut" })
      }
    }
  }

  lose(entry: PodEntry<Pool>, { crashed, detail }: PodLoss): void {
    if (crashed && entry.state === "ready") this.starter.podFailed(entry)
    this.reaper.drain(entry, { _tag: "PodLost", detail })
  }

  noteCalls(entry: PodEntry<Pool>, count: number, endedAt: number): void {
    const cold = entry.cold && entry.calls === 0 ? 1 : 0
    this.coldCalls += cold
    this.warmHits += count - cold
    entry.calls += count
    entry.idleSince = Math.max(entry.idleSince, endedAt)
    this.keepAlive.ended(endedAt)
  }

  noteDurations(count: number, totalMs: number): void {
    this.callMs.add(totalMs / count, count)
    this.starter.pressure.add(0, totalMs)
  }

  /** Hands free slots to those who wait, then fails the rest or looks for more. It follows every change. */
  advance(now = this.context.timers.now()): void {
    for (let entry = this.withRoom.top; entry !== undefined; entry = this.withRoom.top) {
      if (!this.grantToFirst(entry, now)) break
    }
    this.queue.setServing(this.readyCount > 0)
    if (this.readyCount >= this.scaler.minimum && this.waiting === 0) return
    const refusal = this.refusal(now)
    if (refusal !== undefined) {
      this.queue.refuseAll(refusal)
      this.delegations.refuseAll(refusal)
    }
    this.seekSlots(now)
  }

  redefine(policy: Policy, definition: Definition): void {
    const before = this.definition
    this.policy = policy
    this.definition = definition
    const stale = before.parts === undefined ? undefined : this.whyStale(before.parts)
    const toReplace = stale?._tag === "NewRevision" ? this.podsInUse() : 0
    if (stale !== undefined) {
      const tried = this.starter.reasonWhenEmpty._tag !== "FirstCall" || this.starter.starts.size > 0
      this.starter.reset(stale)
      if (tried && stale._tag === "NewRevision") this.starter.reasonWhenEmpty = stale
    }
    for (const entry of this.pods) this.drainIfStale(entry)
    if (policy.deployed) this.reaper.shedSurplus()
    this.scaler.watch()
    this.queue.rearm()
    this.keepAlive.review()
    this.reaper.recount()
    if (stale?._tag === "NewRevision" && toReplace > 0) this.starter.startAhead(toReplace, stale)
    this.advance()
  }

  close(reason: EndReason): void {
    this.starter.reset(reason)
    for (const entry of this.pods) this.reaper.drain(entry, reason)
    this.advance()
  }

  add(entry: PodEntry<Pool>): void {
    this.pods.add(entry)
    this.readyCount++
    this.reindex(entry)
    this.reaper.recount()
    this.drainIfStale(entry)
    if (!entry.policy.deployed || entry.state !== "ready") return
    this.scaler.watch()
    this.scaler.rebalance()
  }

  withdraw(entry: PodEntry<Pool>): void {
    entry.state = "draining"
    this.readyCount--
    this.reindex(entry)
  }

  attach(slot: Slot<Pool>): Slot<Pool> {
    slot.entry.slots.add(slot)
    slot.delegation?.add(slot)
    this.reindex(slot.entry)
    return slot
  }

  detach(slot: Slot<Pool>): void {
    slot.entry.slots.delete(slot)
    slot.delegation?.remove(slot)
    this.reindex(slot.entry)
  }

  reindex(entry: PodEntry<Pool>): void {
    if (!entry.hasRoom) this.withRoom.remove(entry)
    else if (entry.heapIndex < 0 || entry.policy.deployed) this.withRoom.set(entry)
  }

  /** How many pods a new revision needs, to go on where the old one stops. */
  private podsInUse(): number {
    const now = this.context.timers.now()
    const ready = [...this.pods].filter(({ state }) => state === "ready")
    const { keepAlive } = this
    const isInUse =
      now < keepAlive.calledAt + IN_USE_MS ||
      keepAlive.expectsCall(now) ||
      ready.some((entry) => entry.activeRequests > 0)
    if (!isInUse || this.policy.onceOnly || ready.length + this.starter.starts.size === 0) return 0
    const busy = ready.filter((entry) => entry.activeRequests > 0 || now < entry.idleSince + BUSY_MS)
    return Math.max(1, busy.length + this.starter.starts.size)
  }

  private grantToFirst(entry: PodEntry<Pool>, now: number): boolean {
    const { head } = this.queue
    const delegation = this.delegations.first
    if (delegation !== undefined && (delegation.waiters[0]?.order ?? Infinity) < (head?.order ?? Infinity)) {
      delegation.waiters.shift()
      const chosen = entry.policy.deployed ? this.scaler.podFor(delegation, entry, this.pods) : entry
      delegation.link.grant(this.attach(new Slot(chosen, now, 0, delegation)))
    } else if (head !== undefined) {
      this.starter.pressure.add(now - head.enteredAt, 0)
      this.queue.remove(head).grant(this.attach(new Slot(entry, now, head.releaseLagMs)))
    } else return false
    return true
  }

  private seekSlots(now: number): void {
    if (this.delegations.all.size > 0) this.delegations.recallFor(this.waiting)
    this.starter.reviewSoon(now)
  }

  private refusal(now: number): InvokeError | undefined {
    if (this.readyCount > 0 || (this.gate === "opening" && !this.removed)) return undefined
    const { blueprint } = this.definition
    if (Either.isLeft(blueprint)) return blueprint.left
    return typeof this.gate === "string" ? this.starter.refusal(now) : (this.gate ?? notServed(this.fn.namespace))
  }

  private isCurrent(revision: Revision): boolean {
    return this.whyStale(revision.parts) === undefined
  }

  private whyStale(had: Revision["parts"]): EndReason | undefined {
    const { parts, blueprint } = this.definition
    if (this.removed) return { _tag: "FunctionRemoved" }
    if (parts === undefined)
      return { _tag: "FunctionUnusable", detail: Either.isLeft(blueprint) ? blueprint.left.message : "" }
    const changed = changedParts(parts, had)
    return changed.length > 0 ? { _tag: "NewRevision", changed } : undefined
  }

  private drainIfStale(entry: PodEntry<Pool>): void {
    const reason = entry.state === "ready" || this.removed ? this.whyStale(entry.revision.parts) : undefined
    if (reason !== undefined) this.reaper.drain(entry, reason)
  }
}

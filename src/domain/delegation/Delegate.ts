import type { Alarm, Timers } from "../util/Timers.js"
import { ExecutorUnavailable, type InvokeError } from "../errors.js"
import { type Admission, Ticket, type TraceParent } from "../ledger/Ticket.js"
import { QueueGroup, type QueueLimits } from "../ledger/WaitQueue.js"
import { NameMap } from "../objects/NameMap.js"
import type { ObjectName } from "../objects/schemas.js"
import type { Tally } from "../routing/Traffic.js"
import type { Outcome, Pod } from "../workload/pod.js"
import type { Policy } from "../workload/policy.js"
import { type Call, type DelegateContext, DelegatedPool, type HeldPod, type HeldSlot } from "./DelegatedPool.js"
import type { HeldByPeer, PeerDelegate, PeerDirectory } from "./PeerDirectory.js"
import { beatMs, type Frame, type FromExecutor, type FromRouter, VERSIONS, type Wire } from "./protocol.js"

export interface DelegateOutput {
  policyOf(fn: ObjectName): Policy
  /** Asks for `flush` to be called, once the present burst of events is over. */
  wake(): void
  /** Asks the API server about a pod. `verified` is to be called with its answer. */
  verify(pod: Pod): void
  tallyOf?(fn: ObjectName, path: string): Tally | undefined
}

/** A router may learn of a Function or a namespace this much sooner than the executor. */
const CATALOG_LAG_MS = 2000
const ASK_AGAIN_MS = 50
/** For this many answered heartbeats a condemned pod is named again to any new executor. */
const CONDEMNED_BEATS = 60
/** After this much silence calls go to peers, though the connection is not yet given up. */
const SILENT_MS = 3000

/** A router's side of delegation. It leases the slots that it holds to calls, and keeps them whether or not it is connected. */
export class Delegate implements Admission<Call>, DelegateContext, PeerDelegate {
  readonly queues: QueueGroup<Call>
  readonly pools = new NameMap<DelegatedPool>()
  readonly slots = new Map<number, HeldSlot>()
  absence: string | undefined = "the executor has not been reached yet"
  /** Of the latest leader seen. */
  epoch = 0
  private wire: Wire<FromRouter> | undefined
  /** This router's address on that connection. */
  private localHost: string | undefined
  private executorLeaves = false
  private attempt = 0
  private lastSlot = 0
  private graceMs = 10_000
  private vouchedUntil = -Infinity
  private silentBeats = 0
  private readonly dirty = new Set<DelegatedPool>()
  private readonly urgent = new Set<DelegatedPool>()
  private readonly early = new Set<DelegatedPool>()
  private readonly condemned = new Map<string, { readonly outcome: Outcome; beats: number }>()
  /** Pods with parked slots, and when the API server was asked, while it has not answered. */
  private readonly unverified = new Map<string, { readonly held: HeldPod; askedAt: number | undefined }>()
  private readonly beatAlarm: Alarm
  private readonly earlyAlarm: Alarm

  constructor(
    private readonly id: string,
    readonly timers: Timers,
    limits: QueueLimits,
    private readonly output: DelegateOutput,
    private readonly peers?: PeerDirectory
  ) {
    if (peers !== undefined) peers.delegate = this
    this.queues = new QueueGroup(timers, limits)
    this.earlyAlarm = timers.alarm(() => {
      for (const pool of this.early) this.markDirty(pool, true)
      this.early.clear()
    })
    this.beatAlarm = timers.alarm(() => this.beat())
    this.beatAlarm.set(timers.now() + beatMs(this.graceMs))
  }

  enter(fn: ObjectName, trace: TraceParent | undefined, releaseLagMs: number): Ticket<Call> {
    const ticket = new Ticket<Call>(this.timers.now(), trace, releaseLagMs)
    this.poolFor(fn).enter(ticket)
    return ticket
  }

  leave(ticket: Ticket<Call>): void {
    const { use, queue } = ticket
    ticket.use = undefined
    queue?.remove(ticket)
    use?.slot.pool.end(use)
  }

  connected(wire: Wire<FromRouter>, localHost?: string): void {
    const at = this.timers.now()
    // The Hello stands for all that was waiting to be reported, returns included.
    const claims = Array.from(this.slots.values(), (slot) => ({ pod: slot.held.pod.uid, news: slot.takeNews(at) }))
    const condemned = Array.from(this.condemned, ([pod, { outcome }]) => ({ pod, outcome }))
    const { id: router, lastSlot } = this
    this.wire = wire
    this.localHost = localHost
    this.executorLeaves = false
    this.silentBeats = 0
    wire.send({ _tag: "Hello", versions: VERSIONS, router, attempt: ++this.attempt, at, lastSlot, claims, condemned })
    this.announce()
    for (const pool of this.pools.values()) {
      pool.takeReport(lastSlot)
      pool.asked = pool.recalled = 0
      this.markDirty(pool, false)
    }
  }

  disconnected(cause: string): void {
    this.wire?.close()
    this.wire = undefined
    this.urgent.clear()
    this.keepSlots()
    this.setAbsence(cause)
  }

  receive({ epoch, messages }: Frame<FromExecutor>): void {
    if (this.wire === undefined) return
    if (epoch < this.epoch) return this.disconnected("the executor that answers is no longer the leader")
    this.epoch = epoch
    this.silentBeats = 0
    for (const message of messages) if (this.wire !== undefined) this.handle(message)
  }

  flush(pools: Set<DelegatedPool> = this.urgent): void {
    for (const pool of pools) {
      this.wire?.send(pool.takeReport(this.lastSlot))
      this.urgent.delete(pool)
      // Waiting calls may give up unnoticed, so their pool reports until the executor knows that none is left.
      if (this.wire !== undefined && pool.asked === 0) this.markClean(pool)
    }
  }

  verified(pod: Pod, verdict: "alive" | "gone" | "unknown"): void {
    const verify = this.unverified.get(pod.uid)
    if (verify?.askedAt === undefined) return
    const { held, askedAt } = verify
    verify.askedAt = undefined
    if (verdict === "unknown") return
    if (verdict === "alive") held.vouchedUntil = askedAt + this.graceMs
    else for (const slot of held.slots) slot.pool.revoke(slot)
    this.unparkIfVouched(held)
  }

  /** Returns every idle slot. One that is still busy is left to count as vanished. */
  close(): void {
    const error = new ExecutorUnavailable({ message: "the router is shutting down" })
    for (const pool of this.pools.values()) pool.queue.refuseAll(error)
    for (const slot of this.slots.values()) slot.pool.revoke(slot)
    this.flush(this.dirty)
    this.wire?.send({ _tag: "Goodbye", lastSlot: this.lastSlot })
    this.disconnected(error.message)
  }

  announce(): void {
    const { listener, key } = this.peers ?? {}
    const host = listener === undefined || /^(0\.0\.0\.0|::)?$/.test(listener.host) ? this.localHost : listener.host
    if (listener === undefined || key === undefined || host === undefined) return
    this.wire?.send({ _tag: "Announce", address: `${host.includes(":") ? `[${host}]` : host}:${listener.port}`, key })
  }

  holdsSlot(fn: ObjectName): boolean {
    return this.pools.get(fn)?.hasUsableSlot ?? false
  }

  review(fn: ObjectName): void {
    this.pools.get(fn)?.handOnIfStranded()
  }

  holderOf(fn: ObjectName): HeldByPeer | undefined {
    const silent = this.silentBeats * beatMs(this.graceMs) >= SILENT_MS
    return this.absence !== undefined || silent ? this.peers?.holderOf(fn) : undefined
  }

  policyOf(fn: ObjectName): Policy {
    return this.output.policyOf(fn)
  }

  vouchesFor(held: HeldPod): boolean {
    return this.timers.now() < Math.max(this.vouchedUntil, held.vouchedUntil)
  }

  markDirty(pool: DelegatedPool, urgent: boolean): void {
    if (!pool.dirty) {
      pool.dirty = true
      this.dirty.add(pool)
    }
    // A slot returned before the Welcome could be granted by this executor and, should we go back, by the one before.
    if (!urgent || this.absence !== undefined) return
    if (this.urgent.size === 0) this.output.wake()
    this.urgent.add(pool)
  }

  condemn({ pod }: HeldPod, outcome: Outcome): void {
    this.condemned.set(pod.uid, { outcome, beats: CONDEMNED_BEATS })
  }

  verify(held: HeldPod): void {
    if (this.unverified.get(held.pod.uid)?.askedAt !== undefined) return
    this.unverified.set(held.pod.uid, { held, askedAt: this.timers.now() })
    this.output.verify(held.pod)
  }

  private handle(message: FromExecutor): void {
    switch (message._tag) {
      case "Welcome":
        this.graceMs = message.graceMs
        this.beatAlarm.setBy(this.timers.now() + beatMs(this.graceMs))
        this.setAbsence(undefined)
        for (const pool of this.dirty) this.markDirty(pool, true)
        return this.vouched(message.at)
      case "Rejected":
        return this.disconnected(`the executor refused this router: ${message.message}`)
      case "Pong":
        for (const [uid, entry] of this.condemned) if (--entry.beats === 0) this.condemned.delete(uid)
        this.peers?.beat()
        return this.vouched(message.at)
      case "Grant":
        this.lastSlot = Math.max(this.lastSlot, message.slot)
        return this.poolFor(message.fn).granted(message)
      case "Recall":
        return this.executorLeaves ? undefined : this.pools.get(message.fn)?.recall(message.count)
      case "Peers":
        return this.peers?.learn(message.peers)
      case "Leaving":
        this.executorLeaves = true
        return this.keepSlots()
      case "Revoke": {
        const slot = this.slots.get(message.slot)
        return slot?.pool.revoke(slot)
      }
      case "Probe": {
        const pool = this.poolFor(message.fn)
        pool.probed = true
        return this.markDirty(pool, true)
      }
      case "Count": {
        const tally = this.output.tallyOf?.(message.fn, message.path)
        return tally && this.wire?.send({ _tag: "Counted", id: message.id, ...tally })
      }
      case "Refuse":
        return this.refuse(this.pools.get(message.fn), message.error)
      case "Outlook": {
        const pool = this.pools.get(message.fn)
        if (pool !== undefined) pool.noPod = message.noPod ?? false
        return pool?.reconsider()
      }
    }
  }

  private refuse(pool: DelegatedPool | undefined, error: InvokeError): void {
    if (pool === undefined) return
    const { queue } = pool
    const now = this.timers.now()
    const mayLag =
      error._tag === "NamespaceUnavailable" || (error._tag === "ObjectMissing" && error.kind === "Function")
    const cutOff = mayLag ? now - CATALOG_LAG_MS : Infinity
    pool.asked = 0
    while (queue.head !== undefined && queue.head.enteredAt <= cutOff) queue.remove(queue.head).refuse(error)
    if (queue.size === 0) return
    this.early.add(pool)
    this.earlyAlarm.setBy(now + ASK_AGAIN_MS)
  }

  /** The time is our own, echoed, so an answer that lay unread during a stall vouches for nothing. */
  private vouched(at: number): void {
    this.vouchedUntil = Math.max(this.vouchedUntil, at + this.graceMs)
    for (const { held } of this.unverified.values()) this.unparkIfVouched(held)
  }

  private unparkIfVouched(held: HeldPod): void {
    const [slot] = held.slots
    if (slot !== undefined && !this.vouchesFor(held)) return
    this.unverified.delete(held.pod.uid)
    slot?.pool.unpark(held)
  }

  private beat(): void {
    const now = this.timers.now()
    this.beatAlarm.set(now + beatMs(this.graceMs))
    for (const { held } of this.unverified.values()) this.verify(held)
    if (this.wire === undefined) {
      for (const pool of this.dirty) if (pool.isEmpty) this.markClean(pool)
    } else if (this.silentBeats++ * beatMs(this.graceMs) >= this.graceMs * 0.4) {
      // Early enough for a new connection to be made within the grace.
      this.disconnected("the executor does not answer")
    } else if (this.absence === undefined) {
      this.flush(this.dirty)
      this.wire.send({ _tag: "Ping", at: now })
    }
    for (const pool of this.dirty) pool.handOnIfStranded()
  }

  /** A slot that is returned to no executor serves nobody. */
  private keepSlots(): void {
    for (const pool of this.pools.values()) pool.recalled = 0
  }

  private markClean(pool: DelegatedPool): void {
    pool.dirty = false
    this.dirty.delete(pool)
    if (!pool.isEmpty) return
    this.early.delete(pool)
    this.pools.delete(pool.fn)
  }

  private setAbsence(cause: string | undefined): void {
    const changed = (cause === undefined) !== (this.absence === undefined)
    this.absence = cause
    if (changed) for (const pool of this.pools.values()) pool.reconsider()
  }

  private poolFor(fn: ObjectName): DelegatedPool {
    return this.pools.get(fn) ?? this.pools.set(fn, new DelegatedPool(this, { namespace: fn.namespace, name: fn.name }))
  }
}

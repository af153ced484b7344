import type { Timers } from "../util/Timers.js"
import { ExecutorUnavailable, type InvokeError, PodUnavailable } from "../errors.js"
import { Heap } from "../util/Heap.js"
import { type Ticket, Use } from "../ledger/Ticket.js"
import { type QueueGroup, type QueueOwner, WaitQueue } from "../ledger/WaitQueue.js"
import type { ObjectName } from "../objects/schemas.js"
import type { Outcome, Pod } from "../workload/pod.js"
import type { Policy } from "../workload/policy.js"
import type { Grant, Report, SlotNews } from "./protocol.js"

/** A pod on which a router holds slots. */
export class HeldPod {
  readonly slots = new Set<HeldSlot>()
  /** The free ones, if calls are spread over the function's pods. Else they are in the pool's own heap. */
  readonly free = new Heap<HeldSlot>((slot) => slot.grant.slot)
  /** Until when the API server's word for it holds. */
  vouchedUntil = -Infinity

  constructor(readonly pod: Pod) {}

  get load(): number {
    return this.slots.size - this.free.size
  }
}

/** A slot that a router keeps between calls. */
export class HeldSlot {
  call: Call | undefined
  /** To be returned as soon as it is idle. */
  revoked = false
  /** Idle, but not to be used until its pod is vouched for. */
  parked = false
  /** Whether the executor has yet to hear of its state. */
  touched = false
  returned: Outcome | undefined
  calls = 0
  answered = false
  heapIndex = -1
  idleSince: number

  constructor(
    readonly pool: DelegatedPool,
    readonly held: HeldPod,
    readonly grant: Grant,
    grantedAt: number,
    readonly turnEndsAt: number
  ) {
    this.idleSince = grantedAt
  }

  takeNews(now: number): SlotNews {
    const { calls, answered, call, revoked, returned } = this
    this.calls = 0
    this.answered = this.touched = false
    const forMs = Math.max(0, now - (call?.since ?? this.idleSince))
    const busy = call !== undefined
    return { slot: this.grant.slot, calls, answered, busy, stream: call?.stream ?? false, revoked, forMs, returned }
  }
}

export class Call extends Use {
  readonly pod: Pod

  constructor(
    readonly slot: HeldSlot,
    since: number
  ) {
    super(since)
    this.pod = slot.held.pod
  }

  mayConnect(): boolean {
    const { revoked, pool, held } = this.slot
    return !revoked && pool.context.vouchesFor(held)
  }

  override markStream(): void {
    super.markStream()
    if (this.slot.call === this) this.slot.pool.touch(this.slot)
  }
}

/** What a pool needs of the delegate that holds it. */
export interface DelegateContext {
  readonly timers: Timers
  readonly queues: QueueGroup<Call>
  readonly slots: Map<number, HeldSlot>
  /** Why the executor cannot be asked; undefined while it can. */
  readonly absence: string | undefined
  policyOf(fn: ObjectName): Policy
  vouchesFor(held: HeldPod): boolean
  /** The pool has news: for the next heartbeat, or to go at once. */
  markDirty(pool: DelegatedPool, urgent: boolean): void
  condemn(held: HeldPod, outcome: Outcome): void
  verify(held: HeldPod): void
  /** The error that sends a call to a peer, if there is no executor and a peer is known to hold a slot. */
  holderOf(fn: ObjectName): InvokeError | undefined
}

/** Long enough for a standby to take over from a killed executor. */
const AWAY_WAIT_MS = 30_000
/** Moving a slot takes longer than a short call, so a recalled one serves the calls that wait here for this long. */
const TURN_MS = 30

/** One function's slots and waiting calls, in one router. */
export class DelegatedPool implements QueueOwner {
  readonly queue: WaitQueue<Call>
  readonly pods = new Map<string, HeldPod>()
  /** How many waiting calls the executor believes there are. A fall is not worth a message of its own. */
  asked = 0
  /** Slots that are to be returned as they come free. */
  recalled = 0
  probed = false
  dirty = false
  /** The executor's word on why there is no pod; `false` while one serves. */
  noPod: InvokeError | false | undefined
  private readonly free = new Heap<HeldSlot>((slot) => slot.grant.rank)
  /** Whether it was ever granted a slot with `spread`. */
  private spreads = false
  private touched: Array<HeldSlot> = []
  private turnEndsAt = -Infinity
  private count = 0
  private usable = 0
  private arrivals = false
  private waitedMs = 0
  private timed = 0
  private ranMs = 0

  constructor(
    readonly context: DelegateContext,
    readonly fn: ObjectName
  ) {
    this.queue = new WaitQueue(context.queues, this)
  }

  get isEmpty(): boolean {
    return this.count === 0 && this.queue.size === 0
  }

  get hasUsableSlot(): boolean {
    return this.usable > 0
  }

  busyWaitMs(): number {
    return this.context.policyOf(this.fn).timeoutMs
  }

  coldWaitMs(): number {
    const { specializationMs } = this.context.policyOf(this.fn)
    return this.context.absence === undefined ? specializationMs : Math.min(specializationMs, AWAY_WAIT_MS)
  }

  whyNoPod(): InvokeError {
    const { absence } = this.context
    if (absence !== undefined) return new ExecutorUnavailable({ message: absence })
    return this.noPod || new PodUnavailable({ permanent: false, message: "no pod was ready in time" })
  }

  enter(ticket: Ticket<Call>): void {
    this.arrivals = true
    const slot = this.free.top ?? (this.spreads ? this.leastBusy() : undefined)
    if (slot !== undefined) {
      this.heapOf(slot).remove(slot)
      return this.begin(slot, ticket, ticket.enteredAt)
    }
    this.queue.push(ticket)
    this.context.markDirty(this, this.queue.size > this.asked)
    this.handOnIfStranded()
  }

  end(call: Call): void {
    const { slot, outcome } = call
    const { mode } = slot.grant
    const now = this.context.timers.now()
    slot.call = undefined
    this.touch(slot)
    if (call.sent) {
      slot.calls++
      slot.idleSince = now
    }
    if (outcome === "answered") {
      slot.answered = true
      if (!call.stream) {
        this.timed++
        this.ranMs += now - call.since
      }
    }
    if (outcome === "unreachable" || outcome === "vanished" || (outcome === "timedOut" && mode !== "shared")) {
      this.context.condemn(slot.held, outcome)
      this.returnSlot(slot, outcome)
      for (const sibling of slot.held.slots) this.revoke(sibling)
    } else if (outcome === "timedOut" && this.context.absence === undefined) {
      // Only the executor sees all of a pod's timeouts, so it must hear of each, in order.
      this.returnSlot(slot, outcome)
    } else if (slot.revoked || this.isDue(slot, now) || (mode === "once" && call.sent)) {
      this.returnSlot(slot, "abandoned")
    } else if (outcome === "unvouched" && !this.context.vouchesFor(slot.held)) this.park(slot.held)
    else this.offer(slot, now)
  }

  granted(grant: Grant): void {
    const now = this.context.timers.now()
    const held = this.pods.get(grant.pod.uid) ?? new HeldPod(grant.pod)
    // Slots that come during a turn leave with it. So they move together, and one router works while the others sleep.
    if (now >= this.turnEndsAt) this.turnEndsAt = now + TURN_MS
    const slot = new HeldSlot(this, held, grant, now, this.turnEndsAt)
    this.pods.set(grant.pod.uid, held)
    held.slots.add(slot)
    this.context.slots.set(grant.slot, slot)
    this.count++
    this.spreads ||= grant.spread === true
    this.asked = Math.max(0, this.asked - 1)
    this.noPod = undefined
    this.touch(slot)
    // A waiting call has the slot whatever has been recalled, so that no router starves.
    const unwanted = this.queue.size === 0
    this.offer(slot, now)
    this.adjustUsable(1)
    if (unwanted) {
      this.context.markDirty(this, true)
      this.recall(0)
    }
  }

  recall(count: number): void {
    this.recalled = Math.min(this.recalled + count, this.count)
    if (this.recalled === 0) return
    const idle = [...this.pods.values()].flatMap((held) => [...held.slots].filter((slot) => slot.call === undefined))
    // The newest pods' slots go first, so that those pods can idle out.
    idle.sort((a, b) => b.grant.rank - a.grant.rank)
    for (const slot of idle.slice(0, this.recalled)) this.returnSlot(slot, "abandoned")
  }

  revoke(slot: HeldSlot): void {
    if (slot.call === undefined) return this.returnSlot(slot, "abandoned")
    if (!slot.revoked) this.adjustUsable(-1)
    slot.revoked = true
    this.touch(slot)
  }

  unpark(held: HeldPod): void {
    for (const slot of held.slots) {
      if (!slot.parked) continue
      slot.parked = false
      this.offer(slot, this.context.timers.now())
      this.adjustUsable(1)
    }
  }

  touch(slot: HeldSlot): void {
    if (slot.touched) return
    slot.touched = true
    this.touched.push(slot)
    this.context.markDirty(this, false)
  }

  /** To be called when the executor's word or its presence has changed. */
  reconsider(): void {
    this.queue.setServing(this.usable > 0 || (this.context.absence === undefined && this.noPod === false))
    this.queue.rearm()
    this.handOnIfStranded()
  }

  handOnIfStranded(): void {
    const holder = this.usable === 0 && this.queue.size > 0 ? this.context.holderOf(this.fn) : undefined
    if (holder !== undefined) this.queue.refuseAll(holder)
  }

  takeReport(lastSlot: number): Report {
    const now = this.context.timers.now()
    const { fn, arrivals, waitedMs, timed, ranMs, probed: answersProbe } = this
    const slots = this.touched.map((slot) => slot.takeNews(now))
    const parent = this.queue.head?.trace
    const trace = parent && { traceId: parent.traceId, spanId: parent.spanId, sampled: parent.sampled }
    const waiting = (this.asked = this.queue.size)
    this.touched = []
    this.arrivals = this.probed = false
    this.waitedMs = this.timed = this.ranMs = 0
    return { _tag: "Report", fn, waiting, lastSlot, answersProbe, slots, arrivals, waitedMs, timed, ranMs, trace }
  }

  private isDue(slot: HeldSlot, now: number): boolean {
    return this.recalled > 0 && (this.queue.size === 0 || now >= slot.turnEndsAt)
  }

  private heapOf(slot: HeldSlot): Heap<HeldSlot> {
    return slot.grant.spread ? slot.held.free : this.free
  }

  private leastBusy(): HeldSlot | undefined {
    let best: HeldSlot | undefined
    for (const held of this.pods.values()) {
      const slot = held.free.top
      if (slot === undefined) continue
      if (best === undefined || (held.load - best.held.load || slot.grant.rank - best.grant.rank) < 0) best = slot
    }
    return best
  }

  private begin(slot: HeldSlot, ticket: Ticket<Call>, now: number): void {
    this.touch(slot)
    ticket.grant((slot.call = new Call(slot, now)))
  }

  private offer(slot: HeldSlot, now: number): void {
    const { head } = this.queue
    if (head === undefined) return this.heapOf(slot).set(slot)
    this.waitedMs += now - head.enteredAt
    this.begin(slot, this.queue.remove(head), now)
  }

  /** The pod has no idle connection, so none of its idle slots is of use. */
  private park(held: HeldPod): void {
    for (const slot of held.slots) {
      if (slot.call !== undefined || slot.parked) continue
      this.heapOf(slot).remove(slot)
      slot.parked = true
      this.adjustUsable(-1)
    }
    this.context.verify(held)
  }

  private returnSlot(slot: HeldSlot, outcome: Outcome): void {
    const { held } = slot
    this.heapOf(slot).remove(slot)
    held.slots.delete(slot)
    if (held.slots.size === 0) this.pods.delete(held.pod.uid)
    this.context.slots.delete(slot.grant.slot)
    this.count--
    this.recalled = Math.max(0, this.recalled - 1)
    slot.returned = outcome
    if (!slot.revoked && !slot.parked) this.adjustUsable(-1)
    this.touch(slot)
    this.context.markDirty(this, true)
  }

  private adjustUsable(by: number): void {
    this.usable += by
    this.reconsider()
  }
}

import { functionMissing, type Ledger } from "../ledger/Ledger.js"
import { Delegation, type PodEntry, Slot } from "../ledger/PodEntry.js"
import type { Pool } from "../ledger/Pool.js"
import type { FromExecutor, Hello, Peer, Report, SlotNews, Wire } from "./protocol.js"

/** A delegation, with the grants that the router's last report had not yet seen. */
interface Tracked {
  readonly delegation: Delegation
  unseen: Array<number>
}

/** All that the executor has delegated to one router. It outlives a connection, and ends with a goodbye or a grace. */
export class RouterSession {
  wire: Wire<FromExecutor> | undefined
  /** Undefined for a router that takes no calls from peers. */
  peer: Peer | undefined
  attempt = -1
  silentBeats = 0
  private lastSlot = 0
  private readonly slots = new Map<number, Slot<Pool>>()
  private readonly numbers = new WeakMap<Slot, number>()
  private readonly byPool = new Map<Pool, Tracked>()
  /** Busy slots on pods that the ledger does not know, but may yet adopt. */
  private readonly unknownClaims = new Map<number, Hello["claims"][number]>()

  constructor(private readonly ledger: Ledger) {}

  get slotCount(): number {
    return this.slots.size
  }

  hello({ attempt, lastSlot, claims, condemned }: Hello, wire: Wire<FromExecutor>): void {
    this.disconnect()
    this.wire = wire
    this.attempt = attempt
    this.lastSlot = Math.max(this.lastSlot, lastSlot)
    this.unknownClaims.clear()
    // What was asked while it was away never reached it.
    for (const { delegation } of this.byPool.values()) {
      delegation.recalled = 0
      delegation.probedAt = undefined
    }
    const touched = new Set(this.byPool.keys())
    for (const { pod, outcome } of condemned) {
      const entry = this.ledger.entry(pod)
      if (entry?.state !== "ready") continue
      entry.pool.noteOutcome(entry, outcome)
      touched.add(entry.pool)
    }
    const claimed = new Map(claims.map(({ pod, news }) => [news.slot, pod]))
    for (const [number, slot] of this.slots) {
      if (claimed.get(number) === slot.pod.uid) continue
      this.slots.delete(number)
      this.reclaim(slot)
    }
    for (const claim of claims) {
      const pool = this.accept(claim)
      if (pool !== undefined) touched.add(pool)
    }
    for (const pool of touched) pool.advance()
  }

  report(report: Report): void {
    const { ledger } = this
    const pool = ledger.pools.get(report.fn)
    for (const news of report.slots) this.note(news)
    if (pool === undefined) {
      if (report.waiting > 0) this.wire?.send({ _tag: "Refuse", fn: report.fn, error: functionMissing(report.fn) })
      return
    }
    const now = ledger.timers.now()
    const tracked = this.delegationFor(pool)
    const { waiters } = tracked.delegation
    const waitedBefore = waiters.length > 0
    tracked.unseen = tracked.unseen.filter((number) => number > report.lastSlot)
    const waiting = Math.max(0, Math.min(report.waiting, ledger.limits.waitersTotalMax) - tracked.unseen.length)
    // Those that the router served itself, or that gave up, were the oldest. A slot's first call lost its place by the grant.
    const served = report.slots.reduce((sum, { calls, returned }) => sum + (returned && calls > 1 ? calls - 1 : 0), 0)
    waiters.splice(0, Math.max(served, waiters.length - waiting))
    while (waiters.length < waiting)
      waiters.push({ order: ledger.queues.nextOrder(), enteredAt: now, trace: report.trace })

    if (waiting > 0) pool.keepAlive.arrived(now)
    if (report.arrivals) pool.starter.pressure.lastArrivalAt = now
    pool.starter.pressure.add(report.waitedMs, 0)
    if (report.timed > 0) pool.noteDurations(report.timed, report.ranMs)
    if (report.answersProbe) tracked.delegation.probedAt = undefined
    pool.advance(now)
    if (report.answersProbe) pool.starter.review()
    if (!waitedBefore) this.sendOutlook(pool, tracked.delegation)
    this.forgetIfEmpty(pool, tracked.delegation)
  }

  beat(): void {
    for (const claim of this.unknownClaims.values()) if (this.ledger.entry(claim.pod)) this.accept(claim)?.advance()
    for (const [pool, { delegation }] of this.byPool) {
      this.sendOutlook(pool, delegation)
      this.forgetIfEmpty(pool, delegation)
    }
  }

  /** Grants a slot that nobody has asked for. */
  offer(pool: Pool): void {
    const { delegation } = this.delegationFor(pool)
    delegation.waiters.push({
      order: this.ledger.queues.nextOrder(),
      enteredAt: this.ledger.timers.now(),
      trace: undefined
    })
    pool.advance()
  }

  /** Its slots stay its own, but nothing can be granted to it or asked of it. */
  disconnect(): void {
    this.wire?.close()
    this.wire = undefined
    for (const tracked of this.byPool.values()) {
      tracked.unseen = []
      tracked.delegation.waiters.length = 0
    }
  }

  /** Nobody knows what runs in the slots that it still has, so none is granted again but those it never saw. */
  close(lastSeen: number): void {
    this.disconnect()
    for (const [number, slot] of this.slots) {
      const seen = number <= lastSeen
      slot.entry.pool.free(slot, seen ? "vanished" : "abandoned", seen)
    }
    for (const [pool, { delegation }] of this.byPool) {
      pool.delegations.all.delete(delegation)
      pool.advance()
    }
  }

  /** The slot's grant or its return was lost. The two cannot be told apart, so it counts as just used. */
  private reclaim(slot: Slot<Pool>): void {
    const { entry } = slot
    entry.idleSince = this.ledger.timers.now()
    // Or it went back to the leader before, which may have delegated it to a router that has yet to announce it.
    if (entry.withheldSeconds > 0) entry.withheld++
    entry.pool.free(slot, "abandoned", true)
  }

  private accept(claim: Hello["claims"][number]): Pool | undefined {
    const { pod, news } = claim
    const entry = this.ledger.entry(pod)
    if (entry?.state !== "ready") this.wire?.send({ _tag: "Revoke", slot: news.slot })
    if (entry === undefined) return void (news.busy && this.unknownClaims.set(news.slot, claim))
    this.unknownClaims.delete(news.slot)
    if (!this.slots.has(news.slot)) this.announce(entry, news.slot)
    // The report of its last calls may have been lost.
    entry.idleSince = Math.max(entry.idleSince, this.ledger.timers.now() - news.forMs)
    this.note(news)
    return entry.pool
  }

  private announce(entry: PodEntry<Pool>, number: number): void {
    const { pool } = entry
    const conflict = entry.withheld === 0 && !entry.hasRoom
    entry.withheld = Math.max(0, entry.withheld - 1)
    this.record(number, pool.attach(new Slot(entry, this.ledger.timers.now(), 0, this.delegationFor(pool).delegation)))
    if (conflict) pool.reaper.drain(entry, { _tag: "ConflictingClaims" })
  }

  private note({ slot: number, calls, answered, busy, stream, revoked, forMs, returned }: SlotNews): void {
    const slot = this.slots.get(number)
    if (returned !== undefined) {
      this.slots.delete(number)
      this.unknownClaims.delete(number)
    }
    if (slot === undefined || !slot.entry.slots.has(slot)) return
    const { entry } = slot
    const now = this.ledger.timers.now()
    slot.busy = busy
    slot.stream = stream
    if (revoked) slot.revokedAt = Math.min(slot.revokedAt, now)
    slot.since = busy ? now - forMs : now
    if (busy || calls > 0) entry.pool.keepAlive.arrived(now - forMs - (busy ? 0 : entry.pool.callMs.value))
    if (calls > 0) entry.pool.noteCalls(entry, calls, now - forMs)
    if (answered) entry.pool.noteOutcome(entry, "answered")
    if (returned === undefined) entry.pool.reaper.watch(entry)
    else entry.pool.free(slot, returned, calls > 0)
  }

  private record(number: number, slot: Slot<Pool>): void {
    this.slots.set(number, slot)
    this.numbers.set(slot, number)
  }

  private sendOutlook(pool: Pool, delegation: Delegation): void {
    if (delegation.waiters.length === 0) return
    this.wire?.send({ _tag: "Outlook", fn: pool.fn, noPod: pool.readyCount > 0 ? undefined : pool.whyNoPod() })
  }

  private forgetIfEmpty(pool: Pool, delegation: Delegation): void {
    if (delegation.slots.size > 0 || delegation.waiters.length > 0) return
    pool.delegations.all.delete(delegation)
    this.byPool.delete(pool)
  }

  private delegationFor(pool: Pool): Tracked {
    const known = this.byPool.get(pool)
    if (known !== undefined) return known
    const { fn } = pool
    const tracked: Tracked = {
      unseen: [],
      delegation: new Delegation({
        grant: (slot: Slot<Pool>) => {
          const { rank, policy } = slot.entry
          const mode = policy.onceOnly ? "once" : policy.requestsPerPod === 1 ? "sole" : "shared"
          this.record(++this.lastSlot, slot)
          tracked.unseen.push(this.lastSlot)
          this.wire?.send({
            _tag: "Grant",
            fn,
            slot: this.lastSlot,
            pod: slot.pod,
            rank,
            mode,
            ...(policy.deployed && { spread: true })
          })
        },
        recall: (count) => this.wire?.send({ _tag: "Recall", fn, count }),
        revoke: (slot) => this.wire?.send({ _tag: "Revoke", slot: this.numbers.get(slot) ?? 0 }),
        probe: () => this.wire?.send({ _tag: "Probe", fn }),
        refuse: (error) => this.wire?.send({ _tag: "Refuse", fn, error })
      })
    }
    this.byPool.set(pool, tracked)
    pool.delegations.all.add(tracked.delegation)
    return tracked
  }
}

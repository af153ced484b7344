import { functionMissing, type Ledger } from "../ledger/Ledger.js"
import { Loan } from "../ledger/Loans.js"
import { type PodEntry, Slot } from "../ledger/PodEntry.js"
import type { Pool } from "../ledger/Pool.js"
import type { FromExecutor, Hello, Report, SlotNews, Wire } from "./protocol.js"

/** A loan, with the grants that the router's last report had not yet seen. */
interface Line {
  readonly loan: Loan
  unseen: Array<number>
}

/** All that the executor has lent to one router. It outlives a connection, and ends with a goodbye or a grace. */
export class RouterBook {
  wire: Wire<FromExecutor> | undefined
  attempt = -1
  silentBeats = 0
  private lastSlot = 0
  private readonly slots = new Map<number, Slot>()
  private readonly numbers = new WeakMap<Slot, number>()
  private readonly lines = new Map<Pool, Line>()
  /** Busy slots on pods that the ledger does not know, but may yet adopt. */
  private readonly strays = new Map<number, Hello["claims"][number]>()

  constructor(private readonly ledger: Ledger) {}

  hello({ attempt, lastSlot, claims, condemned }: Hello, wire: Wire<FromExecutor>): void {
    this.disconnect()
    this.wire = wire
    this.attempt = attempt
    this.lastSlot = Math.max(this.lastSlot, lastSlot)
    this.strays.clear()
    // What was asked while it was away never reached it.
    for (const { loan } of this.lines.values()) {
      loan.owed = 0
      loan.probedAt = undefined
    }
    const touched = new Set(this.lines.keys())
    for (const { pod, outcome } of condemned) {
      const entry = this.ledger.entry(pod)
      if (entry?.state !== "ready") continue
      entry.pool.judge(entry, outcome)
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
    const line = this.lineFor(pool)
    const { places } = line.loan
    const waitedBefore = places.length > 0
    line.unseen = line.unseen.filter((number) => number > report.lastSlot)
    const waiting = Math.max(0, Math.min(report.waiting, ledger.limits.waitersTotalMax) - line.unseen.length)
    // Those that the router served itself, or that gave up, were the oldest.
    places.splice(0, Math.max(0, places.length - waiting))
    while (places.length < waiting)
      places.push({ order: ledger.lobby.nextOrder(), enteredAt: now, trace: report.trace })

    if (report.arrivals) pool.starter.pressure.lastArrivalAt = now
    pool.starter.pressure.add(report.waitedMs, 0)
    if (report.timed > 0) pool.noteDurations(report.timed, report.ranMs)
    if (report.answersProbe) line.loan.probedAt = undefined
    pool.advance(now)
    if (report.answersProbe) pool.starter.review()
    if (!waitedBefore) this.sendOutlook(pool, line.loan)
    this.forgetIfEmpty(pool, line.loan)
  }

  beat(): void {
    for (const claim of this.strays.values()) if (this.ledger.entry(claim.pod)) this.accept(claim)?.advance()
    for (const [pool, { loan }] of this.lines) {
      this.sendOutlook(pool, loan)
      this.forgetIfEmpty(pool, loan)
    }
  }

  /** Its slots stay its own, but nothing can be granted to it or asked of it. */
  disconnect(): void {
    this.wire?.close()
    this.wire = undefined
    for (const line of this.lines.values()) {
      line.unseen = []
      line.loan.places.length = 0
    }
  }

  /** Nobody knows what runs in the slots that it still has, so none is lent again but those it never saw. */
  close(lastSeen: number): void {
    this.disconnect()
    for (const [number, slot] of this.slots) {
      const seen = number <= lastSeen
      slot.entry.pool.free(slot, seen ? "vanished" : "abandoned", seen)
    }
    for (const [pool, { loan }] of this.lines) {
      pool.loans.all.delete(loan)
      pool.advance()
    }
  }

  /** The slot's grant or its return was lost. The two cannot be told apart, so it counts as just used. */
  private reclaim(slot: Slot): void {
    const { entry } = slot
    entry.idleSince = this.ledger.timers.now()
    // Or it went back to the leader before, which may have lent it to a router that has yet to announce it.
    if (entry.withheldSeconds > 0) entry.withheld++
    entry.pool.free(slot, "abandoned", true)
  }

  private accept(claim: Hello["claims"][number]): Pool | undefined {
    const { pod, news } = claim
    const entry = this.ledger.entry(pod)
    if (entry?.state !== "ready") this.wire?.send({ _tag: "Revoke", slot: news.slot })
    if (entry === undefined) return void (news.busy && this.strays.set(news.slot, claim))
    this.strays.delete(news.slot)
    if (!this.slots.has(news.slot)) this.announce(entry, news.slot)
    // The report of its last calls may have been lost.
    entry.idleSince = Math.max(entry.idleSince, this.ledger.timers.now() - news.forMs)
    this.note(news)
    return entry.pool
  }

  private announce(entry: PodEntry, number: number): void {
    const { pool } = entry
    const conflict = entry.withheld === 0 && !entry.hasRoom
    entry.withheld = Math.max(0, entry.withheld - 1)
    this.record(number, pool.attach(new Slot(entry, this.ledger.timers.now(), 0, this.lineFor(pool).loan)))
    if (conflict) pool.reaper.drain(entry, { _tag: "ConflictingClaims" })
  }

  private note({ slot: number, calls, answered, busy, stream, revoked, forMs, returned }: SlotNews): void {
    const slot = this.slots.get(number)
    if (returned !== undefined) {
      this.slots.delete(number)
      this.strays.delete(number)
    }
    if (slot === undefined || !slot.entry.slots.has(slot)) return
    const { entry } = slot
    const now = this.ledger.timers.now()
    slot.busy = busy
    slot.stream = stream
    if (revoked) slot.revokedAt = Math.min(slot.revokedAt, now)
    slot.since = busy ? now - forMs : now
    if (calls > 0) entry.pool.noteCalls(entry, calls, now - forMs)
    if (answered) entry.pool.judge(entry, "answered")
    if (returned === undefined) entry.pool.reaper.watch(entry)
    else entry.pool.free(slot, returned, calls > 0)
  }

  private record(number: number, slot: Slot): void {
    this.slots.set(number, slot)
    this.numbers.set(slot, number)
  }

  private sendOutlook(pool: Pool, loan: Loan): void {
    if (loan.places.length === 0) return
    this.wire?.send({ _tag: "Outlook", fn: pool.fn, noPod: pool.readyCount > 0 ? undefined : pool.whyNoPod() })
  }

  private forgetIfEmpty(pool: Pool, loan: Loan): void {
    if (loan.slots.size > 0 || loan.places.length > 0) return
    pool.loans.all.delete(loan)
    this.lines.delete(pool)
  }

  private lineFor(pool: Pool): Line {
    const known = this.lines.get(pool)
    if (known !== undefined) return known
    const { fn } = pool
    const line: Line = {
      unseen: [],
      loan: new Loan({
        lend: (slot) => {
          const { rank, policy } = slot.entry
          const mode = policy.onceOnly ? "once" : policy.requestsPerPod === 1 ? "sole" : "shared"
          this.record(++this.lastSlot, slot)
          line.unseen.push(this.lastSlot)
          this.wire?.send({ _tag: "Grant", fn, slot: this.lastSlot, pod: slot.pod, rank, mode })
        },
        recall: (count) => this.wire?.send({ _tag: "Recall", fn, count }),
        revoke: (slot) => this.wire?.send({ _tag: "Revoke", slot: this.numbers.get(slot) ?? 0 }),
        probe: () => this.wire?.send({ _tag: "Probe", fn }),
        refuse: (error) => this.wire?.send({ _tag: "Refuse", fn, error })
      })
    }
    this.lines.set(pool, line)
    pool.loans.all.add(line.loan)
    return line
  }
}

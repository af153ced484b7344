import * as Either from "effect/Either"
import type { Alarm, Timers } from "../util/Timers.js"
import { type InvokeError, PodUnavailable } from "../errors.js"
import type { EndReason, Phases, StartReason } from "../observe/events.js"
import type { ObjectName } from "../objects/schemas.js"
import type { Definition } from "../workload/blueprint.js"
import type { Blueprint } from "../workload/pod.js"
import type { Policy } from "../workload/policy.js"
import { RecentMean } from "../util/RecentMean.js"
import { podCostMs, podsForBacklog, Pressure } from "./admission.js"
import { BackOff, type Hold, type StartError } from "./BackOff.js"
import type { Delegations } from "./Delegations.js"
import type { PodEntry, Waiter } from "./PodEntry.js"
import type { TraceParent } from "./Ticket.js"

/** A cold start under way. It belongs to the pool, not to the call that set it off. */
export class Start {
  readonly phases: { -readonly [K in keyof Phases]: number } = { waitMs: 0, claimMs: 0, fetchMs: 0, loadMs: 0 }
  /** Why the back end has no generic pod yet. */
  blocked: string | undefined
  /** When it had its pod, and the load began. */
  claimedAt = Infinity
  /** Set when its pod is no longer wanted. */
  cancelled: EndReason | undefined
  /** Whether it began for calls that have yet to come. */
  isAhead = false

  constructor(
    readonly fn: ObjectName,
    readonly specializationMs: number,
    readonly blueprint: Blueprint,
    readonly reason: StartReason,
    readonly trace: TraceParent | undefined,
    readonly startedAt: number
  ) {}
}

/** What the starter reads of its pool. */
interface Pool {
  readonly context: {
    readonly timers: Timers
    begin(start: Start): void
    readonly output: { cancel(start: Start): void; hold(fn: ObjectName, hold: Hold | undefined): void }
  }
  readonly fn: ObjectName
  readonly policy: Policy
  readonly definition: Definition
  readonly isOpen: boolean
  readonly pods: ReadonlySet<PodEntry>
  readonly readyCount: number
  readonly waiting: number
  readonly firstWaiter: Waiter | undefined
  readonly callMs: RecentMean
  readonly delegations: Delegations
  readonly scaler: { readonly minimum: number; readonly onlyExpects: boolean }
  readonly reaper: { secondsWithheld(entry: PodEntry): number }
}

const REVIEW_MS = 10
/** A long wait for a generic pod is a reason to ask early, not late, so only this much of it counts as cost. */
const POOL_WAIT_COUNTED_MS = 500
/** A start that waited this long for a node or an image says nothing of the next. */
const USUAL_MS_MAX = 60_000
/** How long after a restart a withheld slot is waited for: its router may first have to give up on the old address. */
const ANNOUNCE_WAIT_SECONDS = 4
/** However slowly a deployed function starts, calls that would wait this long add a pod. */
const DEPLOYED_COST_MS_MAX = 500
/** A load is a straggler once it has taken this many times as long as usual, and at least the floor. */
const STRAGGLER_TIMES = 3
const STRAGGLER_FLOOR_MS = 250

/** Decides when one function gets a new pod. */
export class Starter {
  readonly starts = new Set<Start>()
  readonly pressure = new Pressure()
  /** The reason to give when the function next has no pod at all. */
  reasonWhenEmpty: StartReason = { _tag: "FirstCall" }
  private readonly backOff: BackOff
  /** What a cold start costs a call, and how long all of it takes. */
  private readonly coldMs = new RecentMean()
  private readonly wholeMs = new RecentMean()
  /** How long a load of this revision takes. */
  private loadMs = new RecentMean()
  private readonly alarm: Alarm
  private reviewedAt = -Infinity
  /** How many more pods this round may start. */
  private allowance = 0
  private probing = false

  constructor(private readonly pool: Pool) {
    const { timers, output } = pool.context
    this.alarm = timers.alarm(() => this.review())
    this.backOff = new BackOff(timers, (hold) => output.hold(pool.fn, hold))
  }

  /** The error that a call gets at once, if no pod serves, while the pool backs off from a failure. */
  refusal(now: number): InvokeError | undefined {
    return this.backOff.refusal(now)
  }

  /** How long a cold start takes. 0 before the first. */
  get usualMs(): number {
    return this.wholeMs.value
  }

  whyNoPod(): InvokeError {
    const blocked = [...this.starts].find((start) => start.blocked !== undefined)?.blocked
    if (blocked === undefined && this.backOff.lastError !== undefined) return this.backOff.lastError
    const message = `no pod was ready within ${this.pool.policy.specializationMs / 1000} s`
    return new PodUnavailable({ permanent: false, message: blocked === undefined ? message : `${message}: ${blocked}` })
  }

  /** With a pod serving, the pause lets the rest of a burst arrive, and keeps the reckoning off the path of each call. */
  reviewSoon(now: number): void {
    if (this.pool.readyCount === 0 && this.starts.size === 0) this.review()
    else this.alarm.setBy(Math.max(now + 1, this.reviewedAt + REVIEW_MS))
  }

  review(): void {
    const now = (this.reviewedAt = this.pool.context.timers.now())
    this.alarm.cancel()
    this.probing = false
    this.pressure.noteQueue(this.pool.waiting)
    this.startWanted(now)
    // Answers that were left standing would pass for the present state at the next review, however late.
    if (!this.probing) this.pool.delegations.endProbe(now, false)
  }

  /** Starts what is missing of this many pods, once and with no rounds, for calls that have yet to come. */
  startAhead(pods: number, reason: StartReason): void {
    const { pool } = this
    const now = pool.context.timers.now()
    const { blueprint } = this
    if (blueprint === undefined || now < this.backOff.until) return
    while (pool.readyCount + this.starts.size < Math.min(pods, pool.policy.concurrency)) {
      this.begin(blueprint, reason, now).isAhead = true
    }
  }

  cancel(start: Start, reason: EndReason): void {
    start.cancelled = reason
    this.starts.delete(start)
    this.pool.context.output.cancel(start)
  }

  succeeded(start: Start, now: number): void {
    this.starts.delete(start)
    const uncounted = Math.max(0, start.phases.waitMs - POOL_WAIT_COUNTED_MS)
    this.coldMs.add(Math.max(now - start.startedAt - uncounted, 1))
    this.wholeMs.add(Math.min(now - start.startedAt, USUAL_MS_MAX))
    this.loadMs.add(Math.max(now - start.claimedAt, 1))
    this.backOff.startSucceeded(start.startedAt)
    this.pressure.reset(now)
  }

  failed(start: Start, error: StartError, now: number): void {
    this.starts.delete(start)
    this.allowance = 0
    this.reasonWhenEmpty = { _tag: "AfterFailure" }
    this.backOff.startFailed(start.startedAt, error, now)
  }

  /** A crash or a timeout. */
  podFailed(entry: PodEntry): void {
    this.backOff.podFailed(entry, this.pool.pods, this.pool.context.timers.now())
  }

  answered(): void {
    if (this.backOff.answered()) this.alarm.setBy(this.reviewedAt)
  }

  /** The pods under way are not wanted, and what went wrong before no longer holds. */
  reset(reason: EndReason): void {
    for (const start of this.starts) this.cancel(start, reason)
    this.pool.delegations.endProbe(this.reviewedAt, false)
    this.alarm.cancel()
    this.backOff.reset()
    this.loadMs = new RecentMean()
  }

  private get blueprint(): Blueprint | undefined {
    return this.pool.isOpen ? Either.getOrUndefined(this.pool.definition.blueprint) : undefined
  }

  private begin(blueprint: Blueprint, reason: StartReason, now: number): Start {
    const { pool } = this
    const start = new Start(pool.fn, pool.policy.specializationMs, blueprint, reason, pool.firstWaiter?.trace, now)
    this.starts.add(start)
    pool.context.begin(start)
    return start
  }

  private startWanted(now: number): void {
    const { pool, blueprint } = this
    const { waiting, policy, readyCount } = pool
    const forMinimum = pool.scaler.minimum - readyCount - this.starts.size
    if (blueprint === undefined || (waiting === 0 && forMinimum <= 0)) return
    if (now < this.backOff.until) {
      if (waiting > 0) this.backOff.holdsCalls(now)
      return this.alarm.set(this.backOff.until)
    }

    const coming = this.starts.size - this.stragglers(now)
    // Waiting never helps a onceOnly call, so once its code is known to load there are no rounds.
    // A deployed function's pods take seconds to start, and `MaxScale` bounds them.
    const hasNoRounds = policy.deployed || (policy.onceOnly && this.coldMs.value > 0)
    if (hasNoRounds && this.backOff.failedStarts === 0) this.allowance = Infinity
    else if (coming === 0) this.allowance = Math.max(1, readyCount)
    const room = Math.min(this.allowance, policy.concurrency - readyCount - this.starts.size)
    if (room <= 0) return

    const forCalls = this.podsForCalls(now, waiting, coming)
    for (let index = 0; index < Math.min(room, Math.max(forCalls, forMinimum)); index++) {
      this.allowance--
      this.begin(blueprint, this.reason(index < forCalls, coming + index), now)
    }
    if (waiting > 0 && readyCount > 0) this.alarm.set(now + REVIEW_MS)
  }

  /**
   * The starts that are no longer waited for. They are at most as many as the ready pods, so that a store that hangs
   * for all makes no pod storm. A lone caller waits for its own start, and with no history no load is late.
   */
  private stragglers(now: number): number {
    const { readyCount, waiting } = this.pool
    if (this.loadMs.value === 0 || waiting <= (readyCount === 0 ? 1 : 0)) return 0
    const patienceMs = Math.max(STRAGGLER_FLOOR_MS, STRAGGLER_TIMES * this.loadMs.value)
    let count = 0
    for (const { claimedAt } of this.starts) {
      if (now >= claimedAt + patienceMs) count++
      else this.alarm.setBy(Math.min(claimedAt, now) + patienceMs)
    }
    return Math.min(count, Math.max(1, readyCount))
  }

  /** How many more are wanted than those that are `coming`. */
  private podsForCalls(now: number, waiting: number, coming: number): number {
    const { pool } = this
    const { requestsPerPod, onceOnly, deployed } = pool.policy
    if (onceOnly || waiting === 0) return waiting - coming
    if (pool.readyCount === 0) return (deployed ? Math.max(1, Math.ceil(waiting / requestsPerPod)) : 1) - coming

    const ages: Array<number> = []
    let patienceMs = 0
    for (const entry of pool.pods) {
      if (entry.state !== "ready") continue
      const mayBeAnnounced = entry.withheld > 0 && pool.reaper.secondsWithheld(entry) < ANNOUNCE_WAIT_SECONDS
      if (mayBeAnnounced) patienceMs = Math.max(patienceMs, pool.policy.timeoutMs / 2)
      for (const slot of entry.slots) {
        ages.push(now - slot.since)
        patienceMs = Math.max(patienceMs, slot.releaseLagMs)
      }
    }
    if (now < (pool.firstWaiter?.enteredAt ?? now) + patienceMs) return 0

    const costMs = podCostMs(this.coldMs.value, pool.callMs.value, pool.readyCount)
    const coldMs = Math.min(costMs, pool.policy.timeoutMs / 4, deployed ? DEPLOYED_COST_MS_MAX : Infinity)
    const backlog = podsForBacklog({ waiting, ages, requestsPerPod, callMs: pool.callMs.value, coldMs })
    const steady = Math.ceil(Math.min(this.pressure.slotsLacking(now, ages.length), waiting) / requestsPerPod)
    const wanted = Math.max(backlog, steady) - coming
    this.probing = wanted > 0 && !pool.delegations.confirmed(now)
    if (this.probing) return 0
    pool.delegations.endProbe(now, wanted > 0)
    return wanted
  }

  private reason(forCall: boolean, coming: number): StartReason {
    const { policy, readyCount, waiting } = this.pool
    if (!forCall && this.pool.scaler.onlyExpects) return { _tag: "TimerDue" }
    if (!forCall && !policy.deployed) return { _tag: "MinPods" }
    if (!forCall) return { _tag: readyCount + coming < policy.minPods ? "MinScale" : "Autoscaled" }
    if (readyCount + coming === 0) return this.reasonWhenEmpty
    return policy.onceOnly ? { _tag: "OnceOnly" } : { _tag: "AllPodsBusy", pods: readyCount, waiting }
  }
}

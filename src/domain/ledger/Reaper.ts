import type { Alarm, Timers } from "../util/Timers.js"
import type { EndReason, StartReason } from "../observe/events.js"
import type { Pod } from "../workload/pod.js"
import type { Policy } from "../workload/policy.js"
import type { KeepAlive } from "./KeepAlive.js"
import type { PodEntry, Slot } from "./PodEntry.js"
import type { Starter } from "./Starter.js"

export interface DrainLimits {
  readonly streamDrainMs: number
  readonly idleFloorMs: number
  readonly graceMs: number
}

/** What the reaper needs of its pool. */
interface Pool {
  readonly context: {
    timers: Timers
    limits: DrainLimits
    reachable: boolean
    output: { draining(pod: Pod): void }
    end(entry: PodEntry): void
  }
  readonly policy: Policy
  readonly pods: Set<PodEntry>
  readonly readyCount: number
  readonly starter: Starter
  readonly keepAlive: KeepAlive
  readonly scaler: { readonly minimum: number }
  withdraw(entry: PodEntry): void
  reindex(entry: PodEntry): void
  detach(slot: Slot): void
  advance(): void
}

/** Sweeps are this far apart at least, so that many pods that idle out one after another cost few of them. */
const SWEEP_GAP_MS = 250
/** A call's timeout starts a little after its slot is granted. */
const DRAIN_MARGIN_MS = 1000

const reasonToReplace = (end: EndReason): StartReason => {
  switch (end._tag) {
    case "NewRevision":
      return end
    case "Idle":
    case "NoCallExpected":
    case "Surplus":
    case "MadeRoom":
      return { _tag: "AfterIdle" }
    case "TimedOut":
      return { _tag: "PodTimedOut" }
    case "UsedOnce":
      return { _tag: "OnceOnly" }
    case "PodLost":
    case "HolderVanished":
    case "ConflictingClaims":
      return { _tag: "PodLost" }
    case "FunctionUnusable":
      return { _tag: "UsableAgain", detail: `before: ${end.detail}` }
    case "NamespaceRemoved":
      return { _tag: "UsableAgain", detail: "before: its namespace was not served" }
    default:
      return { _tag: "FirstCall" }
  }
}

/** Ends one function's pods: the idle ones, and the draining ones once their calls are over. */
export class Reaper {
  private readonly sweepAlarm: Alarm
  private readonly graceAlarm: Alarm

  constructor(private readonly pool: Pool) {
    this.sweepAlarm = pool.context.timers.alarm(() => this.sweep())
    this.graceAlarm = pool.context.timers.alarm(() => this.countGraceDown())
  }

  /** The pod gets no further call, and ends when it has none. The caller then lets the pool `advance`. */
  drain(entry: PodEntry, reason: EndReason): void {
    const { pool } = this
    const lingering = entry.state === "draining" && entry.endReason._tag === "UsedOnce"
    if (entry.state !== "ready" && !lingering) return
    entry.endReason = reason
    if (!lingering) {
      entry.drainingSince = pool.context.timers.now()
      pool.withdraw(entry)
      pool.starter.reasonWhenEmpty = reasonToReplace(reason)
      for (const slot of entry.slots) slot.delegation?.link.revoke(slot)
    }
    this.watch(entry)
    // The next executor drains every onceOnly pod anyway, so those are spared a write for each call.
    if (entry.state === "draining" && reason._tag !== "UsedOnce") pool.context.output.draining(entry.pod)
  }

  /** To be called whenever a pod's next deadline may have come nearer. */
  watch(entry: PodEntry): void {
    if (entry.state === "ready") this.sweepAlarm.setBy(this.idleDeadline(entry))
    else if (entry.state === "draining") {
      if (entry.isEmpty && entry.endReason._tag !== "UsedOnce") this.end(entry)
      else this.sweepAlarm.setBy(this.drainDeadline(entry))
    }
  }

  withhold(entry: PodEntry): void {
    const { timers } = this.pool.context
    const { requestsPerPod } = entry.policy
    // With no limit to keep, the grace only saves the pod from being taken for idle.
    entry.withheld = requestsPerPod === Infinity ? 0 : requestsPerPod
    entry.withheldSeconds = this.graceSeconds
    this.graceAlarm.setBy(timers.now() + 1000)
  }

  secondsWithheld(entry: PodEntry): number {
    return this.graceSeconds - entry.withheldSeconds
  }

  /** A pod whose drain was not recorded in time is adopted along with its replacement. Or `MaxScale` has fallen. */
  shedSurplus(): void {
    const { pool } = this
    for (const entry of pool.pods) {
      if (pool.readyCount + pool.starter.starts.size <= pool.policy.concurrency) return
      if (entry.state === "ready")
        this.drain(entry, { _tag: pool.policy.deployed ? "OverMaxScale" : "OverConcurrency" })
    }
  }

  /** One more, since the first tick may come at once. */
  private get graceSeconds(): number {
    return Math.ceil(this.pool.context.limits.graceMs / 1000) + 1
  }

  private idleTimeoutAt(entry: PodEntry): number {
    return entry.idleSince + Math.max(entry.policy.idleMs, this.pool.context.limits.idleFloorMs)
  }

  /** A learned time is for the last pod. The others go by `idletimeout`, but stay no longer than that one. */
  private idleDeadline(entry: PodEntry): number {
    const { keepAlive, readyCount, context } = this.pool
    if (keepAlive.keptUntil === undefined) return this.idleTimeoutAt(entry)
    const learned = Math.max(keepAlive.keptUntil, entry.idleSince + context.limits.idleFloorMs)
    return readyCount === 1 ? learned : Math.min(learned, this.idleTimeoutAt(entry))
  }

  private drainDeadline(entry: PodEntry): number {
    // A onceOnly pod may go on working after it has answered, so it idles out, as in Fission.
    if (entry.isEmpty) return this.idleTimeoutAt(entry)
    if (entry.withheldSeconds > 0) return Infinity
    const { streamDrainMs, graceMs } = this.pool.context.limits
    let deadline = -Infinity
    for (const { stream, delegation, revokedAt } of entry.slots) {
      // A router starts calls until it hears of the drain, and may be stalled for a grace before it sends the last.
      const from = delegation === undefined ? entry.drainingSince : Math.max(entry.drainingSince, revokedAt) + graceMs
      deadline = Math.max(deadline, from + (stream ? streamDrainMs : entry.policy.timeoutMs + DRAIN_MARGIN_MS))
    }
    return deadline
  }

  private sweep(): void {
    const { pool } = this
    const now = pool.context.timers.now()
    const kept = Math.max(pool.policy.retainPods, pool.scaler.minimum)
    let spare = pool.readyCount - kept
    let next = Infinity
    // Newest first, so that the pods retained are those that calls go to.
    for (const entry of [...pool.pods].reverse()) {
      if (entry.state === "draining") {
        if (this.drainDeadline(entry) <= now) this.end(entry)
        else next = Math.min(next, this.drainDeadline(entry))
      } else if (spare <= 0 || entry.activeRequests > 0 || entry.withheldSeconds > 0) continue
      else if (this.idleDeadline(entry) > now) next = Math.min(next, this.idleDeadline(entry))
      else {
        spare--
        const isLearned = (pool.keepAlive.keptUntil ?? Infinity) <= now
        if (entry.slots.size === 0) this.drain(entry, isLearned ? pool.keepAlive.whyEnded(now) : { _tag: "Idle" })
        // Reports may be stale. The slots come back with their last use, and then the pod is looked at again.
        else for (const slot of entry.slots) slot.delegation?.link.revoke(slot)
      }
    }
    this.sweepAlarm.set(Math.max(next, now + SWEEP_GAP_MS))
    pool.advance()
  }

  private countGraceDown(): void {
    const { pool } = this
    for (const entry of pool.pods) {
      if (entry.withheldSeconds === 0) continue
      if (pool.context.reachable) entry.withheldSeconds--
      if (entry.withheldSeconds > 0) this.graceAlarm.setBy(pool.context.timers.now() + 1000)
      else {
        entry.withheld = 0
        pool.reindex(entry)
        this.watch(entry)
      }
    }
    pool.advance()
  }

  /** To be called when more pods may be surplus than before: there is a new one, or fewer are to be kept. */
  recount(): void {
    if (this.pool.readyCount > 0) this.sweepAlarm.setBy(this.pool.context.timers.now() + 1000)
  }

  private end(entry: PodEntry): void {
    const { pool } = this
    entry.state = "ended"
    for (const slot of entry.slots) pool.detach(slot)
    pool.pods.delete(entry)
    if (pool.pods.size === 0) {
      this.sweepAlarm.cancel()
      this.graceAlarm.cancel()
    }
    pool.context.end(entry)
  }
}

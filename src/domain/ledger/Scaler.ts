import type { Alarm, Timers } from "../util/Timers.js"
import type { EndReason } from "../observe/events.js"
import type { Policy } from "../workload/policy.js"
import type { Delegation, PodEntry } from "./PodEntry.js"

/** What the scaler needs of its pool. */
interface Pool {
  readonly context: { readonly timers: Timers; readonly limits: { readonly idleFloorMs: number } }
  readonly policy: Policy
  readonly pods: ReadonlySet<PodEntry>
  readonly readyCount: number
  readonly waiting: number
  readonly delegations: { readonly all: ReadonlySet<Delegation> }
  readonly reaper: { drain(entry: PodEntry, reason: EndReason): void; recount(): void }
  advance(): void
}

const SAMPLE_MS = 1000

const slotsOn = (delegation: Delegation, entry: PodEntry): number => delegation.perPod.get(entry) ?? 0

/**
 * What `newdeploy` and `container` need beyond `poolmgr`. Their calls are spread over all pods, so a pod that is not
 * needed may never be idle, and an autoscaler outside the ledger may ask for pods too.
 */
export class Scaler {
  /** The pods that the autoscaler wants. They are kept until it wants fewer, or the whole function is idle. */
  private scaledTo = 0
  /** When the autoscaler last spoke, or a call was last seen. */
  private wantedAt = 0
  /** The most calls seen at once since `peakSince`. */
  private peak = 0
  private peakSince = 0
  private readonly alarm: Alarm
  /** Set while a call is expected, for its time. */
  private expected: Alarm | undefined

  constructor(private readonly pool: Pool) {
    this.alarm = pool.context.timers.alarm(() => this.sample())
  }

  /** The pods to have with no call waiting. */
  get minimum(): number {
    const { minPods, concurrency, deployed } = this.pool.policy
    const kept = deployed ? Math.min(Math.max(minPods, this.scaledTo), concurrency) : minPods
    return this.expected === undefined ? kept : Math.max(kept, 1)
  }

  /** Keeps one pod until then. Its idle time starts there, so that a call that is a little late finds it too. */
  expectCall(at: number): void {
    const { pool } = this
    this.expected ??= pool.context.timers.alarm(() => {
      this.expected = undefined
      const oldest = [...pool.pods].find(({ state }) => state === "ready")
      if (oldest !== undefined) oldest.idleSince = pool.context.timers.now()
      pool.reaper.recount()
    })
    if (this.expected.at === Infinity || this.expected.at < at) this.expected.set(at)
  }

  /** Whether only an expected call makes it want a pod. */
  get onlyExpects(): boolean {
    return this.expected !== undefined && this.pool.policy.minPods === 0 && this.scaledTo === 0
  }

  scaleTo(pods: number): void {
    this.scaledTo = pods
    this.wantedAt = this.pool.context.timers.now()
    this.watch()
  }

  /** Starts a new look at how many pods the calls need. */
  watch(): void {
    const now = this.pool.context.timers.now()
    this.peak = 0
    this.peakSince = now
    if (this.pool.policy.deployed) this.alarm.setBy(now + SAMPLE_MS)
  }

  /** A router keeps its slots, so it must give some up or a new pod would get no call. */
  rebalance(): void {
    for (const delegation of this.pool.delegations.all) {
      const share = Math.floor(delegation.slots.size / this.pool.readyCount)
      const kept = new Map<PodEntry, number>()
      for (const slot of delegation.slots) {
        const count = (kept.get(slot.entry) ?? 0) + 1
        kept.set(slot.entry, count)
        if (slot.entry.state === "ready" && count > Math.max(1, share)) delegation.link.revoke(slot)
      }
    }
  }

  /** A router can only choose among its own slots, so those are spread evenly. `least` has the fewest slots in all. */
  podFor<E extends PodEntry>(delegation: Delegation, least: E, pods: Iterable<E>): E {
    let best = least
    for (const entry of pods) {
      if (entry.hasRoom && slotsOn(delegation, entry) < slotsOn(delegation, best)) best = entry
    }
    return best
  }

  private sample(): void {
    const { pool } = this
    const { policy, context } = pool
    if (!policy.deployed || (pool.readyCount <= policy.minPods && this.scaledTo === 0)) return
    const now = context.timers.now()
    const idleMs = Math.max(policy.idleMs, context.limits.idleFloorMs)
    const ready = [...pool.pods].filter(({ state }) => state === "ready")
    const calls = ready.reduce((sum, entry) => sum + entry.activeRequests, pool.waiting)
    this.peak = Math.max(this.peak, calls)
    this.alarm.set(now + SAMPLE_MS)

    // Kept here, since there may be no ready pod to ask: in an update, or when none starts.
    this.wantedAt = calls > 0 ? now : ready.reduce((last, { idleSince }) => Math.max(last, idleSince), this.wantedAt)
    if (this.scaledTo > 0 && now >= this.wantedAt + idleMs && calls === 0) {
      this.scaledTo = 0
      pool.reaper.recount()
    }
    if (now < this.peakSince + idleMs) return
    // With no call at all the pods are idle, and the reaper says so.
    const needed = this.peak === 0 ? Infinity : Math.max(1, this.minimum, Math.ceil(this.peak / policy.requestsPerPod))
    this.watch()
    for (const entry of ready.slice(needed)) pool.reaper.drain(entry, { _tag: "Surplus" })
    pool.advance()
  }
}

import type { EndReason, StartReason } from "../observe/events.js"
import type { Alarm, Timers } from "../util/Timers.js"
import { GAP_MS_MIN, IdleGaps, type PodWindow } from "../workload/IdleGaps.js"
import type { IdlePolicy, Policy } from "../workload/policy.js"
import type { PodEntry } from "./PodEntry.js"

/** What the keep-alive needs of its pool. */
interface Pool {
  readonly context: { readonly timers: Timers; readonly limits: { readonly idlePolicy?: IdlePolicy } }
  readonly policy: Policy
  readonly removed: boolean
  readonly pods: ReadonlySet<PodEntry>
  readonly waiting: number
  readonly starter: { readonly usualMs: number; startAhead(pods: number, reason: StartReason): void }
  readonly reaper: { recount(): void }
}

/** A router reports its calls a heartbeat late, and a timer's call is never quite on time. */
const MARGIN_MS = 2000

/** Carries out the learned idle policy for one function: it notes each idle gap, and follows the plan for the next. */
export class KeepAlive {
  /** When the function was last seen to have a call. */
  calledAt = -Infinity
  /** Until when the last pod is kept. Undefined leaves that to `idletimeout`. */
  keptUntil: number | undefined
  private isIdle = false
  private gaps: IdleGaps | undefined
  /** Those of this gap that are still to come. */
  private windows: Array<PodWindow> = []
  private alarm: Alarm | undefined

  constructor(private readonly pool: Pool) {}

  /** A call came at this time. It counts even if it is refused, or a function that fails would seem to rest. */
  arrived(at: number): void {
    if (this.isIdle) {
      this.isIdle = false
      if (at - this.calledAt >= GAP_MS_MIN) (this.gaps ??= new IdleGaps()).add(at - this.calledAt)
      this.keptUntil = this.gaps && Infinity
      this.windows = []
    }
    this.ended(at)
  }

  ended(at: number): void {
    if (at > this.calledAt) this.calledAt = at
    this.alarm?.setBy(at + GAP_MS_MIN)
  }

  /** To be called when the function's policy may have changed. */
  review(): void {
    const { policy, context, removed } = this.pool
    // A onceOnly pod serves one call, so there is none to keep.
    if ((policy.idlePolicy ?? context.limits.idlePolicy) === "learned" && !policy.onceOnly && !removed) {
      this.alarm ??= context.timers.alarm(() => this.ring())
      return
    }
    this.alarm?.cancel()
    this.alarm = this.gaps = this.keptUntil = undefined
    this.isIdle = false
    this.windows = []
  }

  /** Whether its plan wants a pod now. */
  expectsCall(now: number): boolean {
    return this.isIdle && now < (this.keptUntil ?? -Infinity)
  }

  /** Whether its pod is there only because a call may come: `idletimeout` would not have it. */
  isGuessing(now: number): boolean {
    return this.isIdle && this.keptUntil !== undefined && now >= this.calledAt + this.pool.policy.idleMs
  }

  whyEnded(now: number): EndReason {
    const [next] = this.windows
    return { _tag: "NoCallExpected", forMs: next && this.calledAt + next.likeliestMs - now }
  }

  private get leadMs(): number {
    return MARGIN_MS + 2 * this.pool.starter.usualMs
  }

  private ring(): void {
    const { pool } = this
    const now = pool.context.timers.now()
    if (!this.isIdle) {
      const isBusy = pool.waiting > 0 || [...pool.pods].some((entry) => entry.activeRequests > 0)
      const idleAt = (isBusy ? now : this.calledAt) + GAP_MS_MIN
      if (now < idleAt) return this.alarm?.set(idleAt)
      this.beginGap()
    }
    const opensAt = ({ fromMs }: PodWindow): number => this.calledAt + fromMs - this.leadMs
    const [window] = this.windows
    if (window !== undefined && opensAt(window) <= now) {
      this.windows.shift()
      this.keptUntil = this.calledAt + window.untilMs + MARGIN_MS
      pool.starter.startAhead(1, { _tag: "CallExpected", inMs: Math.max(0, this.calledAt + window.likeliestMs - now) })
    }
    this.alarm?.set(this.windows[0] === undefined ? Infinity : opensAt(this.windows[0]))
    pool.reaper.recount()
  }

  private beginGap(): void {
    const plan = this.gaps?.plan()
    this.isIdle = true
    this.keptUntil = plan && this.calledAt + plan.keepMs + MARGIN_MS
    this.windows = [...(plan?.windows ?? [])]
  }
}

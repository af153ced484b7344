/** Pools that size themselves: how many generic pods an Environment's recent cold starts would have needed. */
import { RecentMean } from "../util/RecentMean.js"

/** Until a replacement has been timed. */
const REPLACEMENT_MS = 5000
/** A pod that waited this long for a node or an image says nothing of the next. */
const REPLACEMENT_MS_MAX = 60_000
/** How long a pool keeps a size that it once needed. A round period would end just as a timer's next wave comes. */
const PEAK_MS = 21 * 60_000

/** It holds at most as many times and peaks as the ceiling has pods. */
export class PoolDemand {
  private readonly replacementMs = new RecentMean()
  /** The claims whose pods may not have been replaced yet. */
  private claims: Array<number> = []
  /** The most of those at once, since the pool last had no waiter. */
  private pending = 0
  /** Each is later and smaller than the one before. */
  private peaks: Array<{ readonly pods: number; readonly until: number }> = []

  /** A new pod took this long to become ready. */
  replaced(tookMs: number): void {
    this.replacementMs.add(Math.min(tookMs, REPLACEMENT_MS_MAX))
  }

  claimed(now: number, ceiling: number): void {
    const since = now - (this.replacementMs.value || REPLACEMENT_MS)
    this.claims = [now, ...this.claims.filter((at) => at > since)].slice(0, ceiling)
    this.pending = Math.max(this.pending, this.claims.length)
  }

  /** No cold start waits any more. Growing before would start pods that compete with those that are waited for. */
  settled(now: number): void {
    const pods = this.pending
    if (pods === 0) return
    this.peaks = [...this.peaks.filter((peak) => peak.pods > pods && peak.until > now), { pods, until: now + PEAK_MS }]
    this.pending = 0
  }

  /** `reached` says whether a time has come. */
  pods(reached: (time: number) => boolean): number {
    return this.peaks.find(({ until }) => !reached(until))?.pods ?? 0
  }
}

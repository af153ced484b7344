/** Whether a new pod beats waiting. All times are milliseconds. */

/** A mean that follows recent samples, and is exact for the first few. */
export class RecentMean {
  value = 0
  private samples = 0

  add(sample: number, times = 1): void {
    this.samples += times
    this.value += (sample - this.value) * Math.max(times / this.samples, 1 - 0.8 ** times)
  }
}

export interface Situation {
  readonly waiting: number
  /** For each slot of the ready pods, how long its call has run. */
  readonly ages: ReadonlyArray<number>
  readonly requestsPerPod: number
  /** 0 with no history. */
  readonly callMs: number
  readonly coldMs: number
}

/** The pods needed, those starting included, for the calls that would still wait when a pod started now is ready. */
export const podsForBacklog = ({ waiting, ages, requestsPerPod, callMs, coldMs }: Situation): number => {
  let left = waiting
  let youngest = Infinity
  let oldest = 0
  for (const age of ages) {
    // A call past the usual time is expected to overrun by as much again.
    const remaining = Math.abs(callMs - age)
    if (remaining <= coldMs) left -= 1 + Math.floor((coldMs - remaining) / Math.max(callMs, age, 0.01))
    youngest = Math.min(youngest, age)
    oldest = Math.max(oldest, age)
  }
  if (left <= 0) return 0
  // With history, one slow call says little about the rest. Without, it is all that is known.
  const expectedMs = callMs > 0 && ages.length > 0 ? Math.max(callMs, youngest) : Math.max(callMs, oldest)
  const callsPerSlot = Math.max(1, coldMs / Math.max(expectedMs, 0.01))
  return Math.ceil(left / (requestsPerPod * callsPerSlot))
}

const WINDOW_MS = 1000

/**
 * Finds steady overload, in which no single call waits as long as a cold start but all together do. By Little's law,
 * the time spent waiting and running in a window, over its length, is the mean number of calls present.
 */
export class Pressure {
  lastArrivalAt = -Infinity
  private from = 0
  private waitedMs = 0
  private ranMs = 0
  private lacking = 0

  add(waitedMs: number, ranMs: number): void {
    this.waitedMs += waitedMs
    this.ranMs += ranMs
  }

  /** The slots that were lacking in the last full window. */
  slotsLacking(now: number, slots: number): number {
    const length = now - this.from
    if (length < WINDOW_MS) return this.lacking
    const lacking = Math.min(this.waitedMs / length, (this.waitedMs + this.ranMs) / length - slots)
    // A burst that is only being worked off has no recent arrivals.
    const steady = now - this.lastArrivalAt < WINDOW_MS / 2
    this.reset(now)
    this.lacking = steady ? Math.max(0, Math.round(lacking)) : 0
    return this.lacking
  }

  reset(now: number): void {
    this.from = now
    this.waitedMs = this.ranMs = this.lacking = 0
  }
}

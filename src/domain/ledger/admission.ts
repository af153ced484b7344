/** Whether a new pod beats waiting. All times are milliseconds. */

/** A pod costs more than its callers' wait: its replacement must start, and it holds memory until it idles out. */
const COLD_FLOOR_MS = 100
const FLOOR_PER_POD_MS = 100
const FLOOR_MAX_MS = 400
const SHORT_CALL_MS = 250

/**
 * The wait that is worth a further pod. It grows with the pods that there are: on a busy machine each new pod makes
 * short calls slower, which would otherwise call for yet more. Long calls, and those not yet timed, fan out at once.
 */
export const podCostMs = (coldMs: number, callMs: number, pods: number): number => {
  const short = callMs > 0 && callMs < SHORT_CALL_MS
  return Math.max(coldMs, COLD_FLOOR_MS, short ? Math.min(pods * FLOOR_PER_POD_MS, FLOOR_MAX_MS) : 0)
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
  private shortestQueue = Infinity

  add(waitedMs: number, ranMs: number): void {
    this.waitedMs += waitedMs
    this.ranMs += ranMs
  }

  noteQueue(waiting: number): void {
    this.shortestQueue = Math.min(this.shortestQueue, waiting)
  }

  /** The slots that were lacking in the last full window. */
  slotsLacking(now: number, slots: number): number {
    const length = now - this.from
    if (length < WINDOW_MS) return this.lacking
    const present = (this.waitedMs + this.ranMs) / length
    // Between bursts the queue is empty. Of one that stood all the while, half may be a backlog that a slot would clear.
    const lacking = Math.min(this.waitedMs / length, present - slots, Math.max(1, this.shortestQueue / 2))
    // A burst that is only being worked off has no recent arrivals.
    const steady = now - this.lastArrivalAt < WINDOW_MS / 2
    this.reset(now)
    this.lacking = steady ? Math.max(0, Math.round(lacking)) : 0
    return this.lacking
  }

  reset(now: number): void {
    this.from = now
    this.waitedMs = this.ranMs = this.lacking = 0
    this.shortestQueue = Infinity
  }
}

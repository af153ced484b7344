import type { Policy } from "../workload/policy.js"

export interface WindowLimits {
  readonly podsMax: number
  readonly runningMax: number
}

/**
 * How many of a function's calls one worker runs at once, while `busy` functions have calls. The pool starts pods for
 * the calls that it sees, so this bounds those too. A quarter of the function's slots is left to callers who wait.
 */
export const windowOf = (
  { requestsPerPod, concurrency }: Policy,
  { podsMax, runningMax }: WindowLimits,
  busy: number
): number =>
  Math.max(
    1,
    Math.floor(Math.min(requestsPerPod * concurrency * 0.75, requestsPerPod * podsMax, runningMax / Math.max(4, busy)))
  )

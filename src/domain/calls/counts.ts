import { type CallCounts, type CallSummary, queueOf } from "./call.js"

/** Calls that are alike in these fields. `queuedAt` is that of the oldest. */
export interface CallGroup extends Pick<CallSummary, "function" | "state" | "cause" | "queuedAt"> {
  readonly count: number
}

const add = (counts: CallCounts, { state, cause, queuedAt, count }: CallGroup): CallCounts => {
  if (state === "succeeded") return counts
  const total = { ...counts, [state]: counts[state] + count }
  if (state === "running") return total
  const aged =
    state === "dead" ? total : { ...total, oldestQueuedAt: Math.min(queuedAt, total.oldestQueuedAt ?? queuedAt) }
  if (cause === undefined) return aged
  const same = counts.causes.find((known) => known.state === state && known.reason === cause.reason)
  const causes = [
    ...counts.causes.filter((known) => known !== same),
    { state, ...cause, count: count + (same?.count ?? 0) }
  ]
  return { ...aged, causes: causes.sort((a, b) => b.count - a.count) }
}

/** By namespace and name. */
export const countsOf = (groups: ReadonlyArray<CallGroup>): Array<CallCounts> => {
  const found = new Map<string, CallCounts>()
  for (const group of groups.filter(({ state }) => state !== "succeeded")) {
    const key = queueOf(group.function)
    const none = { function: group.function, queued: 0, running: 0, dead: 0, causes: [] }
    found.set(key, add(found.get(key) ?? none, group))
  }
  return [...found].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, counts]) => counts)
}

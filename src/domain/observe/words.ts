/** How the page and the `status` command put figures and events into words. */
import type { CallCounts } from "../calls/call.js"
import type { Phases } from "./events.js"
import type { HistoryEntry } from "./history.js"
import type { AsyncCallsReport, FunctionReport, PodReport, ProcessReport } from "./report.js"
import { span as spanOf } from "./span.js"
import type { RouteStatus } from "./status.js"

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 })

/** For a figure that this process does not know. */
export const UNKNOWN = "–"

export const number = (value: number | null): string => (value === null ? UNKNOWN : grouped.format(value))

export const counted = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? "" : "s"}`

export const span = (millis: number | null): string => (millis === null ? UNKNOWN : spanOf(millis))

/** Both times are the server's, so the reader's clock plays no part. */
export const ago = (time: string, now: string): string => {
  const millis = Date.parse(now) - Date.parse(time)
  return millis < 1000 ? "just now" : `${span(Math.floor(millis / 1000) * 1000)} ago`
}

export const eventNames = { coldStart: "cold start", coldStartFailed: "start failed", podEnded: "pod ended" }

export const phasesOf = ({ waitMs, claimMs, fetchMs, loadMs }: Phases): ReadonlyArray<readonly [string, number]> =>
  Object.entries({ wait: waitMs, claim: claimMs, fetch: fetchMs, load: loadMs })

/** `48 ms (wait 0 ms, claim 1 ms, fetch 7 ms, load 40 ms)`, or `12 calls in 3 min`. */
export const detailOf = (entry: HistoryEntry): string => {
  if (entry.event === "podEnded") return `${counted(entry.calls, "call")} in ${span(entry.lifetimeMs)}`
  const phases = phasesOf(entry.phases).map(([phase, millis]) => `${phase} ${span(millis)}`)
  return `${span(entry.durationMs)} (${phases.join(", ")})`
}

/** `3/4`, or `3` where a pod takes any number of calls. */
export const slotsOf = (fn: FunctionReport, pods: ReadonlyArray<PodReport> = fn.pods): string => {
  const busy = pods === fn.pods ? fn.activeRequests : pods.reduce((sum, pod) => sum + pod.activeRequests, 0)
  return fn.requestsPerPod === 0 ? String(busy) : `${busy}/${pods.reduce((sum, pod) => sum + pod.slots, 0)}`
}

/** `3 × 502, 1 × 504`. */
export const errorsOf = ({ errorsByStatus = {} }: FunctionReport): string =>
  Object.entries(errorsByStatus)
    .map(([status, count]) => `${number(count)} × ${status}`)
    .join(", ")

/** `3 dead: http_500`. */
export const causeOf = ({ count, state, reason }: CallCounts["causes"][number]): string =>
  `${number(count)} ${state}: ${reason}`

export const oldestOf = ({ oldestQueuedAt }: CallCounts, now: string): string =>
  span(oldestQueuedAt === undefined ? null : Date.parse(now) - oldestQueuedAt)

export const asyncTotalsOf = ({ queued, running, dead }: AsyncCallsReport): string =>
  `${number(queued)} queued, ${number(running)} running, ${number(dead)} dead`

export const processOf = ({ role, host, pid }: ProcessReport): string =>
  `${role === "standby" ? "standby executor" : role} on ${host}, pid ${pid}`

/** What a process cannot show, and who can. */
export const caveats: Partial<Record<ProcessReport["role"], string>> = {
  router: "A router knows its own calls and the slots that it holds. Cold starts and all pods are on the executor.",
  worker: "A worker knows the whole queue, and the calls that it has delivered. Cold starts are on the executor.",
  standby: "This executor does not lead, so it has no pools. They are on the leader.",
  store: "The store knows only its own problems. Functions and pools are on the executor."
}

/** These take their slots from an executor, and know only those. */
export const isDelegate = (role: ProcessReport["role"]): boolean => role === "router" || role === "worker"

/** The others show only their problems. */
export const showsFunctions = (role: ProcessReport["role"] | undefined): boolean =>
  role !== "standby" && role !== "store"

export const pathOf = ({ host, path, prefix }: RouteStatus): string => `${host}${path}${prefix ? "…" : ""}`

export const methodsOf = ({ methods }: RouteStatus): string => methods.join(",") || "any"

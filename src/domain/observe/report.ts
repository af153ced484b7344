/** The body of `/status`. */
import type { CallCounts } from "../calls/call.js"
import type { HistoryEntry } from "./history.js"
import type {
  FunctionStatus,
  NamespaceStatus,
  PodStatus,
  Problem,
  RouterStatus,
  RouteStatus,
  TriggerStatus,
  WarmPoolStatus
} from "./status.js"

/** Running totals of the calls that a router has answered. */
export interface CallTotals {
  readonly calls: number
  /** Those answered with a status of 400 or more. */
  readonly errors: number
  /** The sum of their times to the response's headers. */
  readonly latencyMs: number
}

/** Null stands for a figure that only the executor knows. */
type Known<A, K extends keyof A> = Omit<A, K> & { readonly [P in K]-?: number | null }

export interface PodReport extends Known<PodStatus, "calls" | "ageMs"> {
  /** In a router, those that it holds. */
  readonly slots: number
}

export type Counts = "coldStarts" | "coldCalls" | "warmHits"

export interface FunctionReport extends Known<Omit<FunctionStatus, "pods">, Counts | "starting" | "callMs"> {
  readonly pods: ReadonlyArray<PodReport>
  readonly traffic?: CallTotals | undefined
  /** How many of `traffic.errors` had each status. */
  readonly errorsByStatus?: Readonly<Record<string, number>> | undefined
  readonly lastColdStart?: HistoryEntry | undefined
}

export interface ProcessReport {
  /** `dev` is a router and an executor in one. A `standby` is an executor that does not lead. */
  readonly role: "dev" | "executor" | "standby" | "router" | "worker" | "store"
  readonly host: string
  readonly pid: number
  readonly version: string
  /** Where `dev` takes calls. */
  readonly port?: number | undefined
}

export interface Lists {
  readonly namespaces: ReadonlyArray<NamespaceStatus>
  readonly problems: ReadonlyArray<Problem>
  readonly functions: ReadonlyArray<FunctionReport>
  readonly routes: ReadonlyArray<RouteStatus>
  readonly triggers: ReadonlyArray<TriggerStatus>
  readonly warmPools: ReadonlyArray<WarmPoolStatus>
  readonly routers: ReadonlyArray<RouterStatus>
  /** Newest first. */
  readonly history: ReadonlyArray<HistoryEntry>
}

export interface Totals extends Pick<FunctionReport, Counts> {
  readonly pods: number
  readonly slots: number
  readonly activeRequests: number
  readonly waiting: number
  readonly traffic?: CallTotals | undefined
}

export interface AsyncCallsReport extends Pick<CallCounts, "queued" | "running" | "dead"> {
  /** Those with a call that is queued, running or dead. The sums are over all that match, listed or not. */
  readonly functions: ReadonlyArray<CallCounts>
  /** How long that list would be with no `limit`. */
  readonly count: number
  /** Why there are no counts. The figures then mean nothing. */
  readonly unknown?: string | undefined
}

export interface Report extends Lists {
  /** Absent in a process that knows of no queue. */
  readonly asyncCalls?: AsyncCallsReport | undefined
  readonly time: string
  readonly process: ProcessReport
  /** The readiness conditions that do not hold. */
  readonly pending: ReadonlyArray<string>
  /** Over all functions that match, listed or not. */
  readonly totals: Totals
  /** How long each list would be with no `limit`. */
  readonly counts: Readonly<Record<keyof Lists, number>>
}

export interface Query {
  /** One function: `name` in any namespace, or `namespace/name`. */
  readonly name?: string | undefined
  /** Text to look for in names, paths and messages, in any case. Spaces around it do not count. */
  readonly filter?: string | undefined
  /** The most entries in each list. With it, the busiest functions come first. */
  readonly limit?: number | undefined
}

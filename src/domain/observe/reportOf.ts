/** Picks, orders and sums what a process knows into its report. */
import type { CallCounts } from "../calls/call.js"
import type { ObjectName } from "../objects/schemas.js"
import { type HistoryEntry, keyOf, safeText } from "./history.js"
import type {
  AsyncCallsReport,
  CallTotals,
  Counts,
  FunctionReport,
  Lists,
  ProcessReport,
  Query,
  Report,
  Totals
} from "./report.js"
import {
  describeProblem,
  type FunctionStatus,
  type NamespaceStatus,
  type PodStatus,
  type Problem,
  type RouteStatus
} from "./status.js"
import { isDelegate, showsFunctions } from "./words.js"

export interface Facts extends Omit<Lists, "functions"> {
  readonly time: Date
  readonly asyncCalls?: Pick<AsyncCallsReport, "functions" | "unknown"> | undefined
  readonly process: ProcessReport
  readonly pending: ReadonlyArray<string>
  readonly pools: ReadonlyArray<FunctionStatus>
  /** Functions that exist but have no pool yet. */
  readonly uncalled: ReadonlyArray<FunctionStatus>
  /** Absent where there is no router. */
  readonly trafficOf: ((fn: ObjectName) => CallTotals) | undefined
  readonly errorsOf: (fn: ObjectName) => FunctionReport["errorsByStatus"]
  /** Calls in the last few seconds. */
  readonly recentCallsOf: (fn: ObjectName) => number
  /** Tells the problems that bear on a function, but are not its own. */
  readonly bearsOn: (fn: ObjectName) => (problem: Problem) => boolean
}

export const uncalledFunction = ({ namespace, name }: ObjectName, requestsPerPod: number): FunctionStatus => ({
  namespace,
  name,
  activeRequests: 0,
  waiting: 0,
  starting: 0,
  coldStarts: 0,
  warmHits: 0,
  requestsPerPod,
  callMs: 0,
  overdueMs: 0,
  pods: []
})

/** What a tenant may see. The routers and the executor's own problems are the operator's. */
export const factsOfNamespace = (facts: Facts, namespace: string): Facts => {
  const own = <A extends { readonly namespace: string }>(items: ReadonlyArray<A>): ReadonlyArray<A> =>
    items.filter((it) => it.namespace === namespace)
  return {
    ...facts,
    namespaces: facts.namespaces.filter(({ name }) => name === namespace),
    problems: facts.problems.filter((it) => (it.kind === "Namespace" ? it.name : it.namespace) === namespace),
    pools: own(facts.pools),
    uncalled: own(facts.uncalled),
    routes: own(facts.routes),
    triggers: own(facts.triggers),
    warmPools: own(facts.warmPools),
    history: own(facts.history),
    routers: []
  }
}

const compare = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0)
const byName = (a: ObjectName, b: ObjectName): number => compare(a.namespace, b.namespace) || compare(a.name, b.name)

/** Lower is busier. It is coarse, so that rows do not trade places with every call. */
const rankOf = (fn: FunctionStatus, recentCalls: number): number => {
  if (fn.waiting > 0 || fn.overdueMs > 0) return -100
  if (recentCalls + fn.activeRequests > 0) return -Math.ceil(Math.log2(recentCalls + fn.activeRequests))
  return fn.pods.some((pod) => pod.idleMs < 30_000) ? 1 : fn.pods.length > 0 ? 2 : 3
}

/** A router has only the slots that were delegated to it; under Fission's executor, those in use. With no limit, only those that are taken count. */
export const slotsOn = (pod: PodStatus, fn: FunctionStatus, isRouter: boolean): number =>
  isRouter || fn.requestsPerPod === 0 ? Math.max(pod.delegated, pod.activeRequests) : fn.requestsPerPod

/** The first `limit` in order, without sorting the thousands that cannot be among them: this runs between calls. */
const firstOf = <A>(items: ReadonlyArray<A>, order: (a: A, b: A) => number, limit = Infinity): Array<A> => {
  let kept: Array<A> = []
  let worst: A | undefined
  for (const item of items) {
    if (worst !== undefined && order(item, worst) >= 0) continue
    if (kept.push(item) <= 2 * limit) continue
    kept = kept.sort(order).slice(0, limit)
    worst = kept.at(-1)
  }
  return kept.sort(order).slice(0, limit)
}

const sum = <A>(items: ReadonlyArray<A>, of: (item: A) => number): number =>
  items.reduce((total, item) => total + of(item), 0)

const totalsOf = (functions: ReadonlyArray<FunctionStatus>, { trafficOf, process: { role } }: Facts): Totals => {
  const count = (field: Counts) =>
    isDelegate(role) || !showsFunctions(role) ? null : sum(functions, (fn) => fn[field] ?? 0)
  const traffic = trafficOf && functions.map(trafficOf)
  return {
    pods: sum(functions, (fn) => fn.pods.length),
    slots: sum(functions, (fn) => sum(fn.pods, (pod) => slotsOn(pod, fn, isDelegate(role)))),
    activeRequests: sum(functions, (fn) => fn.activeRequests),
    waiting: sum(functions, (fn) => fn.waiting),
    coldStarts: count("coldStarts"),
    coldCalls: count("coldCalls"),
    warmHits: count("warmHits"),
    traffic: traffic && {
      calls: sum(traffic, ({ calls }) => calls),
      errors: sum(traffic, ({ errors }) => errors),
      latencyMs: sum(traffic, ({ latencyMs }) => latencyMs)
    }
  }
}

const functionReport = (fn: FunctionStatus, facts: Facts): FunctionReport => {
  const isRouter = isDelegate(facts.process.role)
  return {
    coldCalls: 0,
    ...fn,
    ...(isRouter && { starting: null, coldStarts: null, coldCalls: null, warmHits: null, callMs: null }),
    pods: fn.pods.map((pod) => ({
      ...pod,
      slots: slotsOn(pod, fn, isRouter),
      ...(isRouter && { calls: null, ageMs: null })
    })),
    traffic: facts.trafficOf?.(fn),
    errorsByStatus: facts.errorsOf(fn)
  }
}

const matchersOf = (query: Query) => {
  const name = query.name?.trim()
  const needle = query.filter?.trim().toLowerCase() ?? ""
  const mentions = (text: string): boolean => text.toLowerCase().includes(needle)
  const isNamed = (fn: ObjectName): boolean => name === undefined || name === fn.name || name === keyOf(fn)
  const found = (object: ObjectName): boolean => needle === "" || mentions(keyOf(object))
  return { name, mentions, isNamed, found }
}

const asyncCallsReport = ({ asyncCalls }: Facts, query: Query): AsyncCallsReport | undefined => {
  if (asyncCalls === undefined) return undefined
  const { isNamed, found } = matchersOf(query)
  const all = asyncCalls.functions.filter((it) => isNamed(it.function) && found(it.function))
  const size = ({ queued, running, dead }: CallCounts): number => queued + running + dead
  const inOrder = (a: CallCounts, b: CallCounts): number => byName(a.function, b.function)
  return {
    queued: sum(all, (it) => it.queued),
    running: sum(all, (it) => it.running),
    dead: sum(all, (it) => it.dead),
    count: all.length,
    functions: firstOf(all, (a, b) => size(b) - size(a) || inOrder(a, b), query.limit)
      .sort(inOrder)
      .map((it) => ({ ...it, causes: it.causes.map((cause) => ({ ...cause, message: safeText(cause.message) })) })),
    unknown: asyncCalls.unknown && safeText(asyncCalls.unknown)
  }
}

const matching = (facts: Facts, query: Query) => {
  const { name, mentions, isNamed, found } = matchersOf(query)
  const targetsOf = (route: RouteStatus) => route.functions.map(({ name }) => ({ namespace: route.namespace, name }))
  const named = [...facts.pools, ...facts.uncalled].filter(isNamed)
  const bearings = name === undefined ? [] : named.map(facts.bearsOn)
  return {
    namespaces: facts.namespaces,
    problems: facts.problems.filter(
      (problem) =>
        (isNamed(problem) || bearings.some((bears) => bears(problem))) &&
        // Redacted first, or a filter could spell out a secret letter by letter.
        (found(problem) || mentions(safeText(describeProblem(problem))))
    ),
    functions: named.filter((fn) => found(fn) || fn.pods.some((pod) => mentions(pod.name) || mentions(pod.address))),
    routes: facts.routes.filter(
      (route) =>
        (name === undefined || targetsOf(route).some(isNamed)) &&
        (found(route) || mentions(route.host + route.path) || targetsOf(route).some(found))
    ),
    triggers: facts.triggers.filter((it) => {
      const fn = { namespace: it.namespace, name: it.function }
      return isNamed(fn) && (found(it) || found(fn))
    }),
    warmPools: facts.warmPools,
    routers: facts.routers,
    history: facts.history.filter(
      (entry) => isNamed(entry) && (found(entry) || ("pod" in entry && mentions(entry.pod)))
    )
  }
}

export const reportOf = (facts: Facts, query: Query): Report => {
  const all = matching(facts, query)
  const cut = <A>(items: ReadonlyArray<A>): ReadonlyArray<A> => items.slice(0, query.limit)
  const unreadyFirst = (a: NamespaceStatus, b: NamespaceStatus) =>
    Number(a.state === "ready") - Number(b.state === "ready")
  const errorsFirst = (a: Problem, b: Problem) => Number(a.severity === "warning") - Number(b.severity === "warning")
  const rank = (fn: FunctionStatus): number => (query.limit === undefined ? 0 : rankOf(fn, facts.recentCallsOf(fn)))
  const ranked = all.functions.map((fn) => ({ fn, rank: rank(fn) }))
  const lastStarts = new Map<string, HistoryEntry>()
  for (const entry of all.history.toReversed()) if (entry.event !== "podEnded") lastStarts.set(keyOf(entry), entry)
  return {
    time: facts.time.toISOString(),
    process: facts.process,
    pending: facts.pending,
    totals: totalsOf(all.functions, facts),
    counts: Object.fromEntries(Object.entries(all).map(([list, { length }]) => [list, length])) as Report["counts"],
    namespaces: cut(all.namespaces.toSorted((a, b) => unreadyFirst(a, b) || compare(a.name, b.name))),
    problems: cut(all.problems.toSorted(errorsFirst)).map((one) => ({ ...one, message: safeText(one.message) })),
    functions: firstOf(ranked, (a, b) => a.rank - b.rank || byName(a.fn, b.fn), query.limit).map(({ fn }) => ({
      ...functionReport(fn, facts),
      lastColdStart: lastStarts.get(keyOf(fn))
    })),
    routes: cut(all.routes),
    triggers: firstOf(
      all.triggers,
      (a, b) => Number(!a.state?.failed) - Number(!b.state?.failed) || byName(a, b),
      query.limit
    ),
    warmPools: cut(all.warmPools.toSorted((a, b) => b.desired - b.ready - (a.desired - a.ready) || byName(a, b))),
    routers: cut(all.routers),
    history: cut(all.history),
    asyncCalls: asyncCallsReport(facts, query)
  }
}

/** Running totals of calls. They are plain numbers, and get their labels only when someone reads them. */
import { Histogram } from "../util/Histogram.js"
import type { ObjectName } from "../objects/schemas.js"

/** The status that nginx and Fission count for a caller who left before the response. */
export const CALLER_LEFT = 499

/** From 1 ms, since most warm calls would share the first of Prometheus's default buckets. */
const LATENCY_BOUNDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60]

export class FunctionTraffic implements ObjectName {
  /** Calls that got a status of 400 or more. */
  errors = 0
  /** Seconds to the response's head, or to the error. Its count is the number of calls. */
  readonly latency = new Histogram(LATENCY_BOUNDS)
  /** The same seconds, by route and then by status. */
  readonly byRoute = new Map<RouteTraffic, Map<number, Histogram>>()
  /** Of each of those series, the calls that the router failed: by its own answer, or after the status was out. */
  readonly ownErrors = new WeakMap<Histogram, number>()

  constructor(
    readonly namespace: string,
    readonly name: string
  ) {}

  count(route: RouteTraffic, status: number, seconds: number): void {
    if (status >= 400) this.errors++
    this.latency.observe(seconds)
    if (route.dropped) return
    if (route.lastFunction !== this || route.lastStatus !== status) {
      route.lastFunction = this
      route.lastStatus = status
      route.lastSeries = this.seriesOf(route, status)
    }
    route.lastSeries?.observe(seconds)
  }

  countOwnError(route: RouteTraffic, status: number): void {
    if (route.dropped) return
    const series = this.seriesOf(route, status)
    this.ownErrors.set(series, (this.ownErrors.get(series) ?? 0) + 1)
  }

  private seriesOf(route: RouteTraffic, status: number): Histogram {
    let byStatus = this.byRoute.get(route)
    if (byStatus === undefined) {
      this.byRoute.set(route, (byStatus = new Map()))
      route.functions.add(this)
    }
    let histogram = byStatus.get(status)
    if (histogram === undefined) byStatus.set(status, (histogram = new Histogram()))
    return histogram
  }
}

/** The requests of one method to one path as its route spells it. */
export class RouteTraffic {
  inFlight = 0
  dropped = false
  /** Where the last call was counted. The next most likely belongs there too, and among many routes a lookup is slow. */
  lastFunction: FunctionTraffic | undefined
  lastStatus = 0
  lastSeries: Histogram | undefined
  private ok = 0
  private otherwise: Map<number, number> | undefined
  /** Seconds to the response's end. */
  readonly duration = new Histogram()
  readonly functions = new Set<FunctionTraffic>()

  constructor(
    readonly path: string,
    readonly method: string
  ) {}

  get byStatus(): ReadonlyMap<number, number> {
    return new Map([...(this.ok > 0 ? [[200, this.ok] as const] : []), ...(this.otherwise ?? [])])
  }

  end(status: number, seconds: number): void {
    this.inFlight--
    if (status === 200) this.ok++
    else (this.otherwise ??= new Map()).set(status, (this.otherwise.get(status) ?? 0) + 1)
    // How long a WebSocket stays open says nothing about speed.
    if (status !== 101) this.duration.observe(seconds)
  }
}

/** Stands for the path of `/fission-function/…` calls, whose function is named by other labels. */
export const FUNCTION_ROUTE = "/fission-function/{function}"

export class Traffic {
  readonly functions = new Set<FunctionTraffic>()
  readonly routes = new Map<string, Map<string, RouteTraffic>>()
  /** The router's own errors, by component and then by reason. */
  readonly failures = new Map<string, Map<string, number>>()

  /** Counts a request as in flight. `likely` saves the lookup if it is the one. */
  begin(path: string, method: string, likely?: RouteTraffic): RouteTraffic {
    const route = likely?.method === method && !likely.dropped ? likely : this.routeOf(path, method)
    route.inFlight++
    return route
  }

  fail(component: string, reason: string): void {
    const byReason = this.failures.get(component) ?? new Map<string, number>()
    this.failures.set(component, byReason.set(reason, (byReason.get(reason) ?? 0) + 1))
  }

  dropPath(path: string): void {
    for (const route of this.routes.get(path)?.values() ?? []) {
      route.dropped = true
      for (const fn of route.functions) fn.byRoute.delete(route)
    }
    this.routes.delete(path)
  }

  dropFunction(fn: FunctionTraffic): void {
    for (const route of fn.byRoute.keys()) {
      route.functions.delete(fn)
      route.lastFunction = route.lastSeries = undefined
    }
    this.functions.delete(fn)
  }

  private routeOf(path: string, method: string): RouteTraffic {
    let byMethod = this.routes.get(path)
    if (byMethod === undefined) this.routes.set(path, (byMethod = new Map()))
    let route = byMethod.get(method)
    if (route === undefined) byMethod.set(method, (route = new RouteTraffic(path, method)))
    return route
  }
}

/** One function's calls on one route, as a canary weighs them. */
export interface Tally {
  readonly calls: number
  /** 5xx, and the router's own errors. */
  readonly failures: number
  /** The function's own 4xx. */
  readonly clientErrors: number
}

export const tallyOf = ({ routes }: Pick<Traffic, "routes">, { namespace, name }: ObjectName, path: string): Tally => {
  const tally = { calls: 0, failures: 0, clientErrors: 0 }
  for (const route of routes.get(path)?.values() ?? []) {
    const fn = [...route.functions].find((it) => it.namespace === namespace && it.name === name)
    for (const [status, series] of fn?.byRoute.get(route) ?? []) {
      const failures = status >= 500 ? series.count : (fn?.ownErrors.get(series) ?? 0)
      // A caller who left has shown nothing of the function, unless it then failed.
      const others = status === CALLER_LEFT ? 0 : series.count - failures
      tally.calls += failures + others
      tally.failures += failures
      if (status >= 400) tally.clientErrors += others
    }
  }
  return tally
}

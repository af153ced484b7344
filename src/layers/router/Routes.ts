import * as Either from "effect/Either"
import type { FissionFunction, HTTPTrigger, ObjectName } from "../../domain/objects/schemas.js"
import { functionLines } from "../../domain/routing/forwarding.js"
import { Rotation } from "../../domain/routing/Rotation.js"
import { compileRoute, missingFunction, type Route, routeWarning, type Shadow } from "../../domain/routing/route.js"
import { RouteTable } from "../../domain/routing/RouteTable.js"
import { FunctionTraffic, type RouteTraffic, type Traffic } from "../../domain/routing/Traffic.js"
import type { RouteStatus } from "../../domain/observe/status.js"
import { policyOf } from "../../domain/workload/policy.js"
import type { Change } from "../../services/Catalog.js"
import type { Problems } from "../../services/Problems.js"

/** One version of a Function, with all that a call needs of it worked out. */
export interface Version {
  readonly fn: FissionFunction
  readonly lines: string
  readonly timeoutMs: number
}

/** A Function by name. Routes point here, so an update to it touches no route. Until it is called it costs little. */
export class Callee {
  private prepared: Version | undefined
  private counted: FunctionTraffic | undefined
  private removed = false

  constructor(
    private fn: FissionFunction,
    private readonly totals: Traffic
  ) {}

  get version(): Version {
    const { fn } = this
    return (this.prepared ??= { fn, lines: functionLines(fn.metadata), timeoutMs: policyOf(fn).timeoutMs })
  }

  /** Undefined once the Function is gone, so that a late call does not bring its series back. */
  get traffic(): FunctionTraffic | undefined {
    if (this.counted === undefined && !this.removed) {
      this.counted = new FunctionTraffic(this.fn.metadata.namespace, this.fn.metadata.name)
      this.totals.functions.add(this.counted)
    }
    return this.counted
  }

  update(fn: FissionFunction): void {
    this.fn = fn
    this.prepared = undefined
  }

  remove(): void {
    if (this.counted !== undefined) this.totals.dropFunction(this.counted)
    this.counted = undefined
    this.removed = true
  }
}

export interface ServedRoute extends Route {
  readonly callees: Rotation<Callee>
  /** The function of a route that has just one. */
  readonly sole: Callee | undefined
  /** Set if it makes every call asynchronous. */
  readonly isAsync: boolean
  /** Where its last request was counted. */
  counted: RouteTraffic | undefined
}

/** Spelled out, since V8 keeps the fields of a literal inside the object, and those added later apart from it. */
const serve = (route: Route, entries: Rotation<Callee>["entries"]): ServedRoute => ({
  methods: route.methods,
  hostTemplate: route.hostTemplate,
  cors: route.cors,
  path: route.path,
  params: route.params,
  trimmed: route.trimmed,
  sole: entries.length === 1 ? entries[0]?.[0] : undefined,
  isAsync: route.trigger.spec.invocationMode === "async",
  counted: undefined,
  callees: new Rotation(entries),
  trigger: route.trigger,
  host: route.host,
  exact: route.exact,
  prefix: route.prefix,
  functions: route.functions
})

/** Past this many changes in a batch, checking every route for shadows is cheaper than finding each one's neighbours. */
const NEIGHBOURLY_MAX = 32

const keyOf = (namespace: string, name: string): string => `${namespace}/${name}`

const referredBy = ({ metadata, spec: { functionref } }: HTTPTrigger): Array<string> =>
  [functionref.name, ...Object.keys(functionref.functionweights)].map((name) => keyOf(metadata.namespace, name))

/** Told of each trigger that a change may have affected, with what is wrong with it, if anything. */
type Report = (trigger: ObjectName, message: string | undefined, severity: "error" | "warning") => void

/** Keeps the route table in step with the Catalog, and reports the triggers that do not work. */
export class Routes {
  readonly table = new RouteTable<ServedRoute>()
  private readonly callees = new Map<string, Callee>()
  private readonly triggers = new Map<string, HTTPTrigger>()
  private readonly served = new Map<string, ServedRoute>()
  /** The triggers that name each function, whether it exists or not. */
  private readonly referrers = new Map<string, Set<string>>()
  private readonly pathUses = new Map<string, number>()

  constructor(
    private readonly report: Report,
    private readonly traffic: Traffic,
    private readonly ownPaths: ReadonlySet<string>
  ) {}

  callee(namespace: string, name: string): Callee | undefined {
    return this.callees.get(keyOf(namespace, name))
  }

  corsOf({ namespace, name }: ObjectName): Route["cors"] {
    return this.served.get(keyOf(namespace, name))?.cors
  }

  shadowOf({ namespace, name }: ObjectName): Shadow | undefined {
    const route = this.served.get(keyOf(namespace, name))
    return route && this.table.shadowOf(route)
  }

  list(): Array<RouteStatus> {
    return Array.from(this.served.values(), ({ trigger: { metadata }, methods, host, path, prefix, functions }) => ({
      namespace: metadata.namespace,
      name: metadata.name,
      methods,
      host,
      path,
      prefix: prefix !== undefined,
      functions: functions.map(([name, weight]) => ({ name, weight }))
    }))
  }

  apply(changes: ReadonlyArray<Change>): void {
    const touched = new Set<string>()
    for (const { ref, after } of changes) {
      const key = keyOf(ref.namespace, ref.name)
      if (ref.kind === "Function") {
        const cameOrWent = this.setFunction(key, after as FissionFunction | undefined)
        if (cameOrWent) for (const trigger of this.referrers.get(key) ?? []) touched.add(trigger)
      } else if (ref.kind === "HTTPTrigger") {
        this.setTrigger(key, after as HTTPTrigger | undefined)
        touched.add(key)
      }
    }
    const moved = [...touched].flatMap((key) => this.replace(key))
    const affected =
      touched.size > NEIGHBOURLY_MAX
        ? this.served.values()
        : new Set(moved.flatMap((route) => this.table.neighbours(route)))
    for (const route of affected) {
      this.report(route.trigger.metadata, routeWarning(route, this.table.shadowOf(route), this.ownPaths), "warning")
    }
  }

  private setFunction(key: string, fn: FissionFunction | undefined): boolean {
    const known = this.callees.get(key)
    if (fn === undefined) {
      known?.remove()
      return this.callees.delete(key)
    }
    if (known === undefined) this.callees.set(key, new Callee(fn, this.traffic))
    else known.update(fn)
    return known === undefined
  }

  private setTrigger(key: string, trigger: HTTPTrigger | undefined): void {
    const before = this.triggers.get(key)
    for (const fn of before ? referredBy(before) : []) {
      const triggers = this.referrers.get(fn)
      if (triggers?.delete(key) && triggers.size === 0) this.referrers.delete(fn)
    }
    if (trigger === undefined) {
      this.triggers.delete(key)
      return before && this.report(before.metadata, undefined, "error")
    }
    this.triggers.set(key, trigger)
    for (const fn of referredBy(trigger)) this.referrers.set(fn, (this.referrers.get(fn) ?? new Set<string>()).add(key))
  }

  /** Gives the route that went and the one that came. */
  private replace(key: string): Array<ServedRoute> {
    const before = this.served.get(key)
    const trigger = this.triggers.get(key)
    const after =
      trigger && Either.getOrElse(this.resolve(trigger), (cause) => void this.report(trigger.metadata, cause, "error"))
    this.served.delete(key)
    if (after !== undefined) {
      this.served.set(key, after)
      this.table.add(after)
      this.usePath(after.path, 1)
    }
    if (before !== undefined) {
      this.table.remove(before)
      this.usePath(before.path, -1)
    }
    return [before, after].filter((route) => route !== undefined)
  }

  private resolve(trigger: HTTPTrigger): Either.Either<ServedRoute, string> {
    const { namespace } = trigger.metadata
    return Either.flatMap(compileRoute(trigger), (route) => {
      const entries = route.functions.map(([name, weight]) =>
        Either.map(
          Either.fromNullable(this.callee(namespace, name), () => missingFunction(namespace, name)),
          (callee) => [callee, weight] as const
        )
      )
      return Either.map(Either.all(entries), (found) => serve(route, found))
    })
  }

  private usePath(path: string, change: 1 | -1): void {
    const uses = (this.pathUses.get(path) ?? 0) + change
    if (uses > 0) return void this.pathUses.set(path, uses)
    this.pathUses.delete(path)
    this.traffic.dropPath(path)
  }
}

/** Makes problems of the triggers that do not work. */
export const reportTo =
  (problems: Problems["Type"]): Report =>
  ({ namespace, name }, message, severity) => {
    const found = message === undefined ? [] : [{ kind: "HTTPTrigger", namespace, name, message, severity }]
    problems.set(`route ${keyOf(namespace, name)}`, found)
  }

import type { Capture, PathPattern } from "./PathPattern.js"
import type { Route, Shadow } from "./route.js"

interface Entry<R> {
  readonly route: R
  readonly pattern: PathPattern
  /** The pattern's, so that a match need not load that. */
  readonly capture: Capture
  /** The lower wins: with a host before without, exact before prefix, the longer prefix first. */
  readonly rank: number
}

/** Routes by their leading segments. All variables share one branch, so a node only nominates its entries. */
class Node<R> {
  literal: Map<string, Node<R>> | undefined
  variable: Node<R> | undefined
  /** Entries whose path ends here, and those whose path goes on; each best first. */
  closed: Array<Entry<R>> | undefined
  open: Array<Entry<R>> | undefined
}

export interface Match<R> {
  readonly route: R
  /** In the order of the route's `params`. */
  readonly values: ReadonlyArray<string>
}

interface Search<R> {
  readonly host: string
  readonly hostname: string
  readonly segments: ReadonlyArray<string>
  /** Undefined collects every route that fits but for its method. */
  readonly method: string | undefined
  readonly fitting: Array<R>
  best: Entry<R> | undefined
  values: Array<string>
}

const TEMPLATED = "{}"
const order = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0)

const compare = (a: Entry<Route>, b: Entry<Route>): number => {
  if (a.rank !== b.rank) return a.rank - b.rank
  const [x, y] = [a.route.trigger.metadata, b.route.trigger.metadata]
  return order(x.creationTimestamp, y.creationTimestamp) || order(x.namespace, y.namespace) || order(x.name, y.name)
}

const entriesOf = <R extends Route>(route: R): Array<Entry<R>> => {
  const base = route.host === "" ? 2 ** 29 : 0
  const length = Buffer.byteLength(route.path.replace(/\/$/, ""))
  const entry = (pattern: PathPattern | undefined, rank: number): Array<Entry<R>> =>
    pattern ? [{ route, pattern, capture: pattern.capture, rank }] : []
  return [...entry(route.exact, base), ...entry(route.prefix, base + 2 ** 28 - length)]
}

const hostKey = (route: Route): string => (route.hostTemplate ? TEMPLATED : route.host)
const listOf = (pattern: PathPattern): "open" | "closed" => (pattern.open ? "open" : "closed")
const allows = (route: Route, method: string): boolean =>
  route.methods.includes(method) || (method === "OPTIONS" && route.cors !== undefined)

const hostFits = ({ hostTemplate }: Route, { host, hostname }: Search<Route>, values: Array<string>): boolean =>
  hostTemplate === undefined || hostTemplate(hostname, values) || (host !== hostname && hostTemplate(host, values))

const consider = <R extends Route>(entries: ReadonlyArray<Entry<R>>, search: Search<R>): void => {
  for (const entry of entries) {
    if (search.best !== undefined && compare(search.best, entry) <= 0) return
    if (search.method !== undefined && !allows(entry.route, search.method)) continue
    const values: Array<string> = []
    if (!hostFits(entry.route, search, values) || !entry.capture(search.segments, values)) continue
    if (search.method === undefined) {
      search.fitting.push(entry.route)
    } else {
      search.best = entry
      search.values = values
      return
    }
  }
}

const visit = <R extends Route>(node: Node<R> | undefined, depth: number, search: Search<R>): void => {
  if (node === undefined) return
  const segment = search.segments[depth]
  if (segment === undefined) return node.closed && consider(node.closed, search)
  visit(node.literal?.get(segment), depth + 1, search)
  visit(node.variable, depth + 1, search)
  if (node.open !== undefined) consider(node.open, search)
}

/** Collects the routes whose paths a pattern might also match: those of its own node, and those under its variables. */
const beneath = <R>(node: Node<R> | undefined, pattern: PathPattern, depth: number, found: Array<R>): void => {
  if (node === undefined) return
  const step = pattern.steps[depth]
  if (typeof step === "string") return beneath(node.literal?.get(step), pattern, depth + 1, found)
  if (step === undefined) {
    node[listOf(pattern)]?.forEach(({ route }) => found.push(route))
    if (!pattern.spans) return
    node.closed?.forEach(({ route }) => found.push(route))
  }
  beneath(node.variable, pattern, depth + 1, found)
  node.literal?.forEach((child) => beneath(child, pattern, depth + 1, found))
}

/** Finds the route of a request in time that depends on the path, not on the number of routes. */
export class RouteTable<R extends Route> {
  /** Its first level is the host. */
  private readonly root = new Node<R>()

  add(route: R): void {
    for (const entry of entriesOf(route)) {
      const node = this.trail(route, entry.pattern).at(-1) as Node<R>
      const entries = node[listOf(entry.pattern)] ?? []
      node[listOf(entry.pattern)] = entries.toSpliced(
        entries.findLastIndex((old) => compare(old, entry) < 0) + 1,
        0,
        entry
      )
    }
  }

  remove(route: R): void {
    for (const { pattern } of entriesOf(route)) {
      const trail = this.trail(route, pattern)
      let node = trail.pop() as Node<R>
      const left = node[listOf(pattern)]?.filter((entry) => entry.route !== route)
      node[listOf(pattern)] = left?.length ? left : undefined
      for (const step of [hostKey(route), ...pattern.steps].reverse()) {
        if (node.closed || node.open || node.variable || node.literal?.size) break
        node = trail.pop() as Node<R>
        if (typeof step === "string") node.literal?.delete(step)
        else node.variable = undefined
      }
    }
  }

  match(method: string, host: string, segments: ReadonlyArray<string>): Match<R> | undefined {
    const { best, values } = this.search(method, host, segments)
    return best && { route: best.route, values }
  }

  /** The methods that would have matched. Undefined if no route has the host and the path. */
  allowed(host: string, segments: ReadonlyArray<string>): Array<string> | undefined {
    const { fitting } = this.search(undefined, host, segments)
    const methods = fitting.flatMap(({ methods, cors }) => (cors ? [...methods, "OPTIONS"] : methods))
    return fitting.length === 0 ? undefined : [...new Set(methods)].sort()
  }

  /** The routes whose `shadowOf` may change when this one comes or goes. */
  neighbours(route: R): Array<R> {
    const tree = this.root.literal?.get(hostKey(route))
    const found: Array<R> = []
    for (const { pattern } of entriesOf(route)) beneath(tree, pattern, 0, found)
    return found
  }

  /** A route that takes all this one's requests of some method: one of the same shape, or a template over its one path. */
  shadowOf(route: R): Shadow<R> | undefined {
    const pattern = (route.prefix ?? route.exact) as PathPattern
    const literal = route.prefix === undefined && route.params.length === 0
    const peers = literal ? [] : (this.trail(route, pattern).at(-1)?.[listOf(pattern)] ?? [])
    const twin = (method: string) => (entry: Entry<R>) =>
      entry.pattern.shape === pattern.shape &&
      (entry.pattern === entry.route.prefix) === (pattern === route.prefix) &&
      entry.route.host === route.host &&
      entry.route.methods.includes(method)
    for (const method of route.methods) {
      const winner = literal
        ? this.match(method, route.host, pattern.steps as ReadonlyArray<string>)?.route
        : peers.find(twin(method))?.route
      if (winner !== undefined && winner !== route && hostKey(winner) === hostKey(route)) return { winner, method }
    }
    return undefined
  }

  private search(method: string | undefined, given: string, segments: ReadonlyArray<string>): Search<R> {
    const hosts = this.root.literal
    const anyHost = hosts?.get("")
    const hosted = hosts !== undefined && hosts.size > (anyHost === undefined ? 0 : 1) && given !== ""
    const host = hosted ? given.toLowerCase() : ""
    const hostname = hosted ? host.replace(/:\d*$/, "") : ""
    const search: Search<R> = { host, hostname, segments, method, fitting: [], best: undefined, values: [] }
    if (hosted) {
      visit(hosts.get(hostname), 0, search)
      if (host !== hostname) visit(hosts.get(host), 0, search)
      visit(hosts.get(TEMPLATED), 0, search)
    }
    visit(anyHost, 0, search)
    return search
  }

  /** The nodes from the root to the pattern's own, made where they are missing. */
  private trail(route: R, pattern: PathPattern): Array<Node<R>> {
    let node = this.root
    const trail = [node]
    for (const step of [hostKey(route), ...pattern.steps]) {
      const child = (typeof step === "string" ? node.literal?.get(step) : node.variable) ?? new Node<R>()
      if (typeof step === "string") (node.literal ??= new Map()).set(step, child)
      else node.variable = child
      trail.push((node = child))
    }
    return trail
  }
}

import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { STATUS_SEGMENTS } from "../../domain/calls/protocol.js"
import { preflightHeaders, preflightMethod } from "../../domain/routing/cors.js"
import { type Body, jsonResponse, type Piece, wholeResponse } from "../../domain/routing/exchange.js"
import { forwardedLines, isHost, paramLines, REQUEST_ID } from "../../domain/routing/forwarding.js"
import { cleanLocation, dropSegments, parseTarget, reachesLoader, type Target } from "../../domain/routing/path.js"
import { type Refusal, refusal, RETRY_SOON } from "../../domain/routing/refusal.js"
import type { Route } from "../../domain/routing/route.js"
import { FUNCTION_ROUTE } from "../../domain/routing/Traffic.js"
import { VERSION } from "../../domain/version.js"
import type { Listener } from "../../services/RouterTransport.js"
import type { Acceptor } from "./async/accept.js"
import type { Call } from "./Call.js"
import type { Login } from "./login.js"
import { answerPeer, type PeerContext } from "./peers/answerPeer.js"
import type { Callee, ServedRoute } from "./Routes.js"
import type { SignatureCheck } from "./signatures.js"
import type { StartupQueue } from "./StartupQueue.js"

export interface DispatchContext extends PeerContext {
  readonly ownPaths: ReadonlySet<string>
  readonly publicFunctionRoutes: boolean
  readonly login: Login | undefined
  readonly acceptor: Acceptor
  readonly checkSignature: SignatureCheck | undefined
  readonly startup: StartupQueue
}

/** A function, and the part of the request that depends on the route to it. */
interface Destination {
  readonly callee: Callee
  /** How many leading segments of the path the function does not see. */
  readonly trimmed: Route["trimmed"]
  readonly params: string
  /** The trigger's route, or who called by name. */
  readonly via: ServedRoute | "path" | "host"
}

const NOT_SYNCED = refusal("not_ready", "the router has not read its routes yet", RETRY_SOON)

const NOT_FOR_BROWSERS = refusal("origin_not_allowed", "this route is the router's own, and takes no cross-origin call")

/** `fission function test` prints this. */
const FUNCTION_ROUTES_OFF: Refusal = {
  ...refusal(
    "route_not_found",
    "/fission-function/ is not served on this port: the chart's router.publicFunctionRoutes=true, or --public-function-routes, turns it on"
  ),
  isPublic: true
}

const isPreflight = ({ caller }: Call): boolean => preflightMethod(caller.method, caller.headers) !== undefined

const notAllowed = (method: string, allowed: ReadonlyArray<string>): Refusal =>
  refusal("method_not_allowed", `the route does not take ${method}`, ["Allow", allowed.join(", ")])

const refusing = (call: Call, work: Effect.Effect<void, Refusal>): Effect.Effect<void> =>
  Effect.catchAll(work, (refused) => Effect.sync(() => call.refuse(refused)))

const version: Effect.Effect<Piece> = Effect.clockWith((clock) =>
  Effect.map(clock.currentTimeMillis, (now) =>
    jsonResponse(200, {
      Build: { Version: `v${VERSION}` },
      ServerTime: { Timezone: "UTC", CurrentTime: new Date(now).toISOString() }
    })
  )
)

/** Decides who answers a request: the router itself, or a function. */
export class Dispatcher {
  retired = false
  private synced = false

  constructor(private readonly context: DispatchContext) {}

  /** To be called once the routes are read. */
  open(): void {
    this.synced = true
    this.context.startup.resumeAll()
  }

  dispatch(call: Call, listener: Listener): void {
    try {
      this.route(call, listener)
    } catch (defect) {
      call.crash(Cause.die(defect))
    }
  }

  private route(call: Call, listener: Listener): void {
    const { caller, incoming } = call
    if (incoming.peer !== undefined) return answerPeer(this.context, call, this.retired)
    if (listener === "peers") return call.refuse(refusal("route_not_found", "this port is for routers only"))
    const target = parseTarget(caller.target)
    if (target === undefined) return call.refuse(refusal("bad_request", "the request's path is malformed"))
    const host = target.authority ?? incoming.host ?? ""
    if (incoming.hosts > 1 || !isHost(host)) return call.refuse(refusal("bad_request", "the Host header is malformed"))
    if (!target.clean)
      return void call.send(wholeResponse(301, ["Location", (caller.base ?? "") + cleanLocation(target)]))
    if (listener === "public" && this.context.ownPaths.has(target.path)) return this.own(call, target.path)
    if (!this.synced) return this.awaitRoutes(call, listener)
    if (listener === "internal") return this.internal(call, target, host)

    const telling =
      target.segments[0] === STATUS_SEGMENTS[0] ? this.context.acceptor.tell(call, target.segments) : undefined
    if (telling !== undefined) return this.settle(call, telling)

    const destination =
      this.byName(call, target, this.context.publicFunctionRoutes) ?? this.byTrigger(call, target, host)
    if (destination === undefined) return
    if (this.context.login === undefined) return call.run(this.forward(call, destination, target, host))
    this.authorized(call, () => this.forward(call, destination, target, host))
  }

  /** For a caller in this process, who needs no route and no credentials. */
  invoke(call: Call, callee: Callee): void {
    const target = parseTarget(call.caller.target)
    if (!target?.clean) return call.refuse(refusal("bad_request", "the path is malformed, or has //, . or .."))
    call.countAs(FUNCTION_ROUTE)
    call.run(this.forward(call, { callee, trimmed: 0, params: "", via: "host" }, target, ""))
  }

  private awaitRoutes(call: Call, listener: Listener): void {
    const resume = (): void => (call.ended ? undefined : this.dispatch(call, listener))
    this.context.startup.add(resume, () => call.refuse(NOT_SYNCED))
  }

  private own(call: Call, path: string): void {
    const { login } = this.context
    const { method } = call.caller
    const allowed = path === login?.path ? ["POST"] : ["GET", "HEAD"]
    if (isPreflight(call)) return call.refuse(NOT_FOR_BROWSERS)
    if (!allowed.includes(method)) return call.refuse(notAllowed(method, allowed))
    call.countAs(path)
    const send = (piece: Piece): void => void call.send(piece)
    if (path === login?.path) return this.settle(call, Effect.map(login.logIn(call.caller), send))
    if (path === "/_version") return this.authorized(call, () => Effect.map(version, send))
    if (path === "/readyz" && this.retired) return call.refuse(refusal("not_ready", "the router is shutting down"))
    if (path === "/readyz" && !this.synced) return call.refuse(NOT_SYNCED)
    send(wholeResponse(200))
  }

  private internal(call: Call, target: Target, host: string): void {
    if (isPreflight(call)) return call.refuse(NOT_FOR_BROWSERS)
    const serve = (body: Body | undefined): Effect.Effect<void, Refusal> => {
      const destination = this.byName(call, target, true)
      if (destination === undefined)
        return Effect.fail(refusal("route_not_found", "no function has this path in a served namespace"))
      return this.forward(call, destination, target, host, body)
    }
    // The signature comes first, so that a stranger cannot learn which functions exist.
    const checked = this.context.checkSignature?.(call.caller)
    this.settle(call, checked === undefined ? serve(call.caller.body) : Effect.flatMap(checked, serve))
  }

  /** `/fission-function/a/b` is `b` in namespace `a` if there is one, else the path `/b` of `a` in `default`. */
  private byName(call: Call, { segments }: Target, served: boolean): Destination | undefined {
    if (!served || segments[0] !== "fission-function") return undefined
    const [, first = "", second = ""] = segments
    const qualified = first === "default" ? undefined : this.context.routes.callee(first, second)
    const callee = qualified ?? this.context.routes.callee("default", first)
    if (callee === undefined) return undefined
    call.countAs(FUNCTION_ROUTE)
    return { callee, trimmed: qualified === undefined ? 2 : 3, params: "", via: "path" }
  }

  /** Undefined when the call has been answered. */
  private byTrigger(call: Call, { path, segments }: Target, host: string): Destination | undefined {
    const { table } = this.context.routes
    const { method, headers } = call.caller
    // A preflight is for the route that the real request will take. Browsers send no credentials with it.
    const asked = preflightMethod(method, headers)
    const meant = asked === undefined ? undefined : table.match(asked, host, segments)
    const match = meant?.route.cors === undefined ? table.match(method, host, segments) : meant
    if (match === undefined) return void this.unmatched(call, path, table.allowed(host, segments))

    const { route, values } = match
    route.counted = call.countAs(route.path, route.counted)
    if (asked !== undefined && route.cors !== undefined) {
      const granted = preflightHeaders(route.cors, headers)
      if (granted !== undefined) return void call.send(wholeResponse(204, granted))
      return void call.refuse(refusal("origin_not_allowed", "the origin is not in the trigger's allowOrigins"))
    }
    call.cors = route.cors
    return {
      callee: route.sole ?? route.callees.next(),
      trimmed: route.trimmed,
      params: paramLines(route.params, values),
      via: route
    }
  }

  private unmatched(call: Call, path: string, allowed: ReadonlyArray<string> | undefined): void {
    const { method } = call.caller
    // Some load balancers probe `/` and cannot be told otherwise.
    if (path === "/" && method === "GET") {
      call.countAs(path)
      return this.authorized(call, () => Effect.sync(() => void call.send(wholeResponse(200))))
    }
    if (path === "/" && allowed === undefined && isPreflight(call)) return call.refuse(NOT_FOR_BROWSERS)
    if (allowed === undefined && !this.context.publicFunctionRoutes && path.startsWith("/fission-function/")) {
      return call.refuse(FUNCTION_ROUTES_OFF)
    }
    const methods = path === "/" ? [...new Set(["GET", ...(allowed ?? [])])] : allowed
    call.refuse(
      methods
        ? notAllowed(method, methods)
        : refusal("route_not_found", "no trigger has this host and path in a served namespace")
    )
  }

  private forward(
    call: Call,
    { callee, trimmed, params, via }: Destination,
    target: Target,
    host: string,
    body = call.caller.body
  ): Effect.Effect<void> {
    const { caller, incoming } = call
    const path = trimmed === "all" ? "/" : dropSegments(target.path, trimmed)
    if (path !== "/" && reachesLoader(path)) {
      return Effect.sync(() => call.refuse(refusal("reserved_path", "a runtime would take this path for its own")))
    }
    const lines =
      incoming.lines +
      forwardedLines(incoming, host, caller.address) +
      `${params}X-Fission-Full-Url: ${caller.base ?? ""}${target.path}${target.query}\r\n${REQUEST_ID}: ${call.id}\r\n`
    const request = { method: caller.method, target: path + target.query, lines, body, upgrade: caller.upgrade }
    const isAsync = typeof via !== "string" && via.isAsync
    if (isAsync || incoming.mode !== undefined) {
      const source = typeof via === "string" ? undefined : { kind: "HTTPTrigger", name: via.trigger.metadata.name }
      const accepting = this.context.acceptor.accept(call, callee, request, { source, isAsync, isHost: via === "host" })
      if (accepting !== undefined) return refusing(call, accepting)
    }
    call.callee = callee
    return this.context.proxy(call, callee, request)
  }

  private authorized(call: Call, work: () => Effect.Effect<void>): void {
    this.settle(call, Effect.flatMap(this.context.login?.check(call.caller) ?? Effect.void, work))
  }

  private settle(call: Call, work: Effect.Effect<void, Refusal>): void {
    call.run(refusing(call, work))
  }
}

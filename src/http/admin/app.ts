import type { IncomingMessage } from "node:http"
import { isIP } from "node:net"
import type * as HttpApp from "@effect/platform/HttpApp"
import * as HttpServerRequest from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { reportOf } from "../../domain/observe/reportOf.js"
import { CALLS_PATH } from "../../domain/calls/workerApi.js"
import { CallAdmin } from "../../services/CallAdmin.js"
import { FunctionLog } from "../../services/FunctionLog.js"
import { Metrics } from "../../services/Metrics.js"
import { Readiness } from "../../services/Readiness.js"
import { isOnLoopback } from "../listen.js"
import { callsRoute } from "./calls.js"
import { pageDocument } from "./document.js"
import { asyncCallsOf, type CallCounts, factsOf, type Services } from "./facts.js"

/** Read on each request, since a process gains some services late. */
export interface AdminState {
  services: Services
  earlierCalls: CallCounts
}

type Handler = (
  state: AdminState,
  query: URLSearchParams,
  onLoopback: boolean
) => Effect.Effect<HttpServerResponse.HttpServerResponse>

const say = (status: number, text: string, headers: Record<string, string> = {}) =>
  Effect.succeed(HttpServerResponse.text(`${text}\n`, { status, headers }))

const WHOLE_NUMBER = /^\d{1,9}$/

const readyz: Handler = ({ services }) => {
  const pending = Context.get(services, Readiness).pending()
  return pending.length === 0 ? say(200, "ok") : say(503, `waiting for: ${pending.join(", ")}`)
}

const status: Handler = ({ services, earlierCalls }, query, onLoopback) => {
  const limit = query.get("limit")
  if (limit !== null && !WHOLE_NUMBER.test(limit)) return say(400, "limit must be a whole number")
  const asyncCalls = asyncCallsOf(Context.getOption(services, CallAdmin), onLoopback)
  return Effect.flatMap(Effect.all([Effect.clock, asyncCalls]), ([clock, asyncCalls]) => {
    const began = clock.unsafeCurrentTimeNanos()
    const response = HttpServerResponse.unsafeJson(
      reportOf(
        { ...factsOf(services, new Date(clock.unsafeCurrentTimeMillis()), earlierCalls), asyncCalls },
        {
          name: query.get("name") ?? undefined,
          filter: query.get("filter") ?? undefined,
          limit: limit === null ? undefined : Number(limit)
        }
      )
    )
    // The page paces itself by this.
    const costMs = Number(clock.unsafeCurrentTimeNanos() - began) / 1e6
    return Effect.succeed(HttpServerResponse.setHeader(response, "server-timing", `report;dur=${costMs.toFixed(1)}`))
  })
}

/** Functions may print anything, and the port has no authentication. */
const logs: Handler = ({ services }, query, onLoopback) => {
  const log = Option.getOrUndefined(Context.getOption(services, FunctionLog))
  if (log === undefined) return say(404, "only effission dev keeps its functions' logs")
  if (!onLoopback) return say(403, "functions' logs are served only on loopback")
  const [, namespace, name] = /^([^/]+)\/([^/]+)$/.exec(query.get("name") ?? "") ?? []
  if (namespace === undefined || name === undefined) return say(400, "name must be namespace/name")
  const tail = query.get("tail")
  if (tail !== null && !WHOLE_NUMBER.test(tail)) return say(400, "tail must be a whole number")
  const from = { cursor: query.get("cursor") ?? undefined, tail: tail === null ? undefined : Number(tail) }
  return Effect.succeed(HttpServerResponse.unsafeJson(log.page({ namespace, name }, from)))
}

/** A process that is starting may have none yet, which is no failed scrape. */
const metrics: Handler = ({ services }) =>
  Option.match(Context.getOption(services, Metrics), {
    onNone: () => say(200, ""),
    onSome: ({ scrape }) =>
      Effect.map(scrape, ({ text, contentType }) => HttpServerResponse.text(text, { contentType }))
  })

/**
 * A web page can point its own name at loopback, and then read this port through the browser (DNS rebinding). It is
 * the connection that counts, since `kubectl port-forward` arrives on loopback whatever we listen on.
 */
const isForeignHost = (host: string, allowed: ReadonlyArray<string>): boolean => {
  const name = host.toLowerCase().replace(/\.?(:\d*)?$/, "")
  const isOurs = /^$|(^|\.)localhost$/.test(name) || isIP(name.replace(/^\[(.*)\]$/, "$1")) !== 0
  const isAllowed = allowed.some((it) => it === "*" || it.toLowerCase() === name)
  return !isOurs && !isAllowed
}

const handlers = new Map<string, Handler>([
  ["/", () => pageDocument],
  ["/healthz", () => say(200, "ok")],
  ["/readyz", readyz],
  ["/metrics", metrics],
  ["/status", status],
  ["/logs", logs]
])

/** The admin port's routes. All but those for asynchronous calls are read-only. */
export const adminApp = (state: AdminState, hosts: ReadonlyArray<string>): HttpApp.Default =>
  Effect.flatMap(HttpServerRequest.HttpServerRequest, ({ method, url, source }) => {
    const { headers, socket } = source as IncomingMessage
    const onLoopback = isOnLoopback(socket)
    if (onLoopback && isForeignHost(headers.host ?? "", hosts)) {
      return say(403, "on loopback, the admin port answers only to localhost, to addresses, and to --admin-hosts")
    }
    const [path = ""] = url.split("?", 1)
    if (path.startsWith(CALLS_PATH)) return callsRoute(state.services, path, source as IncomingMessage)
    const handler = handlers.get(path)
    if (handler === undefined) return say(404, `this is effission's admin port, with ${[...handlers.keys()].join(" ")}`)
    if (method !== "GET" && method !== "HEAD") return say(405, "the admin port is read-only", { allow: "GET, HEAD" })
    return handler(state, new URLSearchParams(url.slice(path.length)), onLoopback)
  }).pipe(
    Effect.tapDefect((cause) => Effect.logError("the admin port failed to answer", cause)),
    Effect.map(HttpServerResponse.setHeaders({ "cache-control": "no-store", "x-content-type-options": "nosniff" }))
  )

/** The executor's tenant port: one namespace's status, its functions and its asynchronous calls, for whoever has its key. */
import { createServer, type IncomingMessage, request as httpRequest, type ServerResponse } from "node:http"
import { pipeline } from "node:stream"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import { factsOfNamespace, reportOf } from "../domain/observe/reportOf.js"
import { keysOf, NAMESPACE_HEADER, sign } from "../domain/protocols/hmac.js"
import { CALLS_PATH } from "../domain/calls/workerApi.js"
import { parseTarget } from "../domain/routing/path.js"
import { CallAdmin } from "../services/CallAdmin.js"
import { Catalog } from "../services/Catalog.js"
import type { Readiness } from "../services/Readiness.js"
import { internalAuthSettings } from "../services/settings/internalAuth.js"
import { read } from "../services/settings/Setting.js"
import { asyncCallsOf, factsOf } from "./admin/facts.js"
import { listen, type Where } from "./listen.js"
import { readSigned, Refused } from "./signedRequest.js"
import { adminHandlers, adminWithin, answerCalls, NO_WORKER } from "./worker/api.js"

/** A signature covers the body, so that is read first: these two bound the memory that strangers can take. */
const BODY_BYTES_MAX = 8 * 2 ** 20
const CONNECTIONS_MAX = 32

const refuse = (response: ServerResponse, { status, message }: Refused): void =>
  void response.writeHead(status, { "content-type": "text/plain", "x-fission-component": "executor" }).end(message)

const forward = (routerUrl: string, from: IncomingMessage, headers: object, body: Buffer, to: ServerResponse): void => {
  const options = { method: from.method, path: from.url, headers: { ...from.headers, ...headers }, agent: false }
  const onward = httpRequest(routerUrl, options, (answer) => {
    to.writeHead(answer.statusCode ?? 502, answer.statusMessage, answer.rawHeaders).flushHeaders()
    pipeline(answer, to, () => {})
  })
  onward.removeHeader(NAMESPACE_HEADER)
  onward.on("error", ({ message }) =>
    to.headersSent ? to.destroy() : refuse(to, new Refused({ status: 502, message: `no router answered: ${message}` }))
  )
  to.on("close", () => onward.destroy())
  onward.end(body)
}

/** Serves until the Scope closes, and gives the port. `routerUrl` is that of the routers' internal port. */
export const serveTenants = Effect.fnUntraced(function* (where: Where, routerUrl: string) {
  const auth = yield* read(internalAuthSettings)
  const catalog = yield* Catalog
  const services = yield* Effect.context<Readiness>()
  const allCalls = yield* Effect.serviceOption(CallAdmin)
  const run = yield* FiberSet.makeRuntime()

  const serve = Effect.fnUntraced(function* (request: IncomingMessage, response: ServerResponse) {
    const { method = "", url: path = "", headers } = request
    const namespace = String(headers[NAMESPACE_HEADER])
    const keys = keysOf(auth, "executor", namespace)
    if (keys.length === 0) return yield* new Refused({ status: 401, message: "the installation has no keys" })
    const body = yield* readSigned(keys, request, BODY_BYTES_MAX).pipe(
      Effect.catchTag("BadSignature", () => new Refused({ status: 401, message: "the key was not accepted" }))
    )
    const now = yield* Clock.currentTimeMillis
    const target = parseTarget(path)
    const calls = Option.map(allCalls, (admin) => adminWithin(namespace, admin))
    if (path.startsWith(CALLS_PATH)) {
      if (Option.isNone(calls)) return yield* NO_WORKER
      const { status, json } = yield* answerCalls(adminHandlers(calls.value), { method, path, body })
      return void response.writeHead(status, { "content-type": "application/json" }).end(json)
    }
    if (target?.path === "/status") {
      const query = new URLSearchParams(target.query)
      const limit = Number(query.get("limit")) || undefined
      const facts = factsOfNamespace(factsOf(services, new Date(now)), namespace)
      const report = reportOf(
        { ...facts, asyncCalls: yield* asyncCallsOf(calls, true) },
        { name: query.get("name") ?? undefined, limit }
      )
      return void response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(report))
    }
    // The router reads `/a/b` as the function b of the namespace a if there is one, and else as the function a.
    const [route, first = "", second = ""] = target?.clean ? target.segments : []
    const exists = (fn: { namespace: string; name: string }) => Option.isSome(catalog.get("Function", fn))
    const isQualified = first !== "default" && exists({ namespace: first, name: second })
    const meant = isQualified ? { namespace: first, name: second } : { namespace: "default", name: first }
    if (route !== "fission-function" || meant.namespace !== namespace || !exists(meant)) {
      return yield* new Refused({ status: 404, message: `no function of ${namespace} has this path` })
    }
    forward(routerUrl, request, sign(keysOf(auth, "router-internal"), { method, path, body }, now), body, response)
  })

  const server = createServer({ headersTimeout: 10_000, requestTimeout: 60_000 }, (request, response) =>
    serve(request, response).pipe(
      Effect.catchAllDefect((defect) =>
        Effect.zipRight(Effect.logError("the tenant port failed", defect), new Refused({ status: 500, message: "" }))
      ),
      Effect.catchAll((refused) => Effect.sync(() => refuse(response, refused))),
      run
    )
  )
  server.maxConnections = CONNECTIONS_MAX
  return yield* listen(server, where, "--tenant-port")
})

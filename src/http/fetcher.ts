/** The fetcher's API. It uses `node:http` directly, because `@effect/platform`'s server costs memory in every pod. */
import { createServer, type IncomingMessage } from "node:http"
import type { Socket } from "node:net"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { SpecializeRequest, statusOfReply } from "../domain/protocols/fetcher.js"
import { describeRefusal, type Keys, keysFromText, keysOf } from "../domain/protocols/hmac.js"
import { fetcherSettings } from "../services/settings/fetcher.js"
import { internalAuthSettings } from "../services/settings/internalAuth.js"
import { read } from "../services/settings/Setting.js"
import { Specializer } from "../services/Specializer.js"
import { decodeJson, readSigned, Refused } from "./signedRequest.js"

/** Above the largest object that etcd takes by default, so any Package's literal fits. */
const BODY_BYTES_MAX = 2 * 2 ** 20
/** The kubelet allows a probe 1 s. Holding it for most of that makes the pod Ready a period sooner. */
const PROBE_HOLD = "800 millis"

interface Answer {
  readonly status: number
  readonly message?: string
  readonly type?: string
}

const decode = decodeJson(SpecializeRequest)

const bodyOf = (keys: Keys, request: IncomingMessage) =>
  Effect.catchTag(readSigned(keys, request, BODY_BYTES_MAX), "BadSignature", ({ refusal }) =>
    Effect.zipRight(
      Effect.logWarning(`refused a call that ${describeRefusal(refusal)}`),
      new Refused({ status: 401, message: "" })
    )
  )

const drained = Effect.fnUntraced(function* (keys: Keys, request: IncomingMessage) {
  const podUid = String(yield* bodyOf(keys, request))
  return { status: { done: 204, working: 202, refused: 409 }[yield* (yield* Specializer).drained(podUid)] }
})

const specialize = Effect.fnUntraced(function* (keys: Keys, request: IncomingMessage) {
  const decoded = yield* decode(yield* bodyOf(keys, request))
  const reply = yield* (yield* Specializer).specialize(decoded)
  const traceId = /^00-([0-9a-f]{32})-/.exec(String(request.headers["traceparent"]))?.[1]
  const log = reply.outcome === "loaded" ? Effect.logInfo("specialized") : Effect.logError(reply.message)
  const { name } = decoded.LoadReq.FunctionMetadata
  yield* Effect.annotateLogs(log, { function: name, outcome: reply.outcome, ...(traceId && { trace_id: traceId }) })
  return { status: statusOfReply(reply), message: JSON.stringify(reply), type: "application/json" }
})

const route = (keys: Keys, request: IncomingMessage): Effect.Effect<Answer, Refused, Specializer> => {
  switch (request.url?.split("?")[0]) {
    case "/specialize":
      return request.method === "POST" ? specialize(keys, request) : Effect.succeed({ status: 405 })
    case "/drained":
      return request.method === "POST" ? drained(keys, request) : Effect.succeed({ status: 405 })
    case "/readiness-healthz":
      return Effect.flatMap(Specializer, ({ ready }) =>
        Effect.timeoutTo(ready, {
          duration: PROBE_HOLD,
          onSuccess: (): Answer => ({ status: 200 }),
          onTimeout: () => ({ status: 503, message: "the runtime does not listen yet" })
        })
      )
    // Fission's runtimes announce WebSockets so that their pod is not reaped. Here the socket's lease does that.
    case "/wsevent/start":
    case "/wsevent/end":
    case "/healthz":
      return Effect.succeed({ status: 200 })
    default:
      return Effect.succeed({ status: 404 })
  }
}

/** The server does not listen yet. */
export const makeFetcherServer = Effect.gen(function* () {
  const { key, oldKey, relay } = yield* read(fetcherSettings)
  // Fission's executor gives its pods the master secret, unless it keeps namespaces apart.
  const keys = key === "" ? keysOf(yield* read(internalAuthSettings), "fetcher") : keysFromText(key, oldKey)
  const run = yield* FiberSet.makeRuntime<Specializer>()
  const server = createServer({ requestTimeout: 30_000 }, (request, response) =>
    Effect.merge(route(keys, request)).pipe(
      Effect.catchAllDefect((defect) => Effect.as(Effect.logError("defect", defect), { status: 500 })),
      Effect.map(({ status, message, type = "text/plain" }: Answer) =>
        response.writeHead(status, { "content-type": type }).end(message)
      ),
      run
    )
  )
  // Few pods are ever asked, so the others do not load it.
  server.on("connect", (request: IncomingMessage, socket: Socket) => {
    socket.on("error", () => {})
    import("./relay.js").then(({ passOn }) => passOn(relay, request, socket)).catch(() => socket.destroy())
  })
  return server
})

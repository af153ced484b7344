/** The worker's port, for routers and the executor. A signature covers the body as it was sent, hence `node:http`. */
import { createServer, type IncomingMessage } from "node:http"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { describeRefusal, keysOf } from "../../domain/protocols/hmac.js"
import { CallAdmin } from "../../services/CallAdmin.js"
import { CallQueue } from "../../services/CallQueue.js"
import { internalAuthSettings } from "../../services/settings/internalAuth.js"
import { read } from "../../services/settings/Setting.js"
import { listen, type Where } from "../listen.js"
import { readSigned, Refused } from "../signedRequest.js"
import { adminHandlers, answerCalls } from "./api.js"

/** Room for a call of 64 MiB in base64. The limit that callers meet is the router's. */
const BODY_BYTES_MAX = 96 * 2 ** 20
const KEEP_ALIVE_MS = 65_000
const DRAIN_MS = 5000

/** Serves until the Scope closes, and then lets the requests under way end. Gives the port. */
export const serveWorker = Effect.fnUntraced(function* (where: Where) {
  const keys = keysOf(yield* read(internalAuthSettings), "worker")
  const queue = yield* CallQueue
  const handlers = {
    ...adminHandlers(yield* CallAdmin),
    submit: queue.enqueue,
    get: ({ id }: { readonly id: string }) => queue.get(id)
  }
  const answer = (request: IncomingMessage) =>
    readSigned(keys, request, BODY_BYTES_MAX).pipe(
      Effect.catchTag(
        "BadSignature",
        ({ refusal }) => new Refused({ status: 401, message: `the call ${describeRefusal(refusal)}` })
      ),
      Effect.flatMap((body) => answerCalls(handlers, { method: request.method ?? "", path: request.url ?? "", body })),
      Effect.catchAllDefect((defect) =>
        Effect.zipRight(
          Effect.logError("the worker's port failed", defect),
          new Refused({ status: 500, message: "see its log" })
        )
      )
    )

  const requests = yield* FiberSet.make()
  const run = yield* FiberSet.runtime(requests)()
  const server = createServer({ headersTimeout: 10_000, requestTimeout: 60_000 }, (request, response) => {
    // A router sends what a closed connection has cost it to another worker.
    if (!server.listening) return void request.socket.destroy()
    run(
      Effect.match(answer(request), {
        onSuccess: ({ status, json }) => response.writeHead(status, { "content-type": "application/json" }).end(json),
        onFailure: ({ status, message, headers }) =>
          response.writeHead(status, { "content-type": "text/plain", ...headers }).end(`${message}\n`)
      })
    )
  })
  server.keepAliveTimeout = KEEP_ALIVE_MS
  const port = yield* listen(server, where, "--port")
  yield* Effect.addFinalizer(() => {
    server.close()
    return Effect.ignore(Effect.timeout(Effect.interruptible(FiberSet.awaitEmpty(requests)), DRAIN_MS))
  })
  return port
})

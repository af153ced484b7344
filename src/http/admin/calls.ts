import type { IncomingMessage } from "node:http"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { CallAdmin } from "../../services/CallAdmin.js"
import { isOnLoopback } from "../listen.js"
import { readSigned, Refused } from "../signedRequest.js"
import { adminHandlers, answerCalls, NO_WORKER } from "../worker/api.js"
import type { Services } from "./facts.js"

const BODY_BYTES_MAX = 2 ** 16

/** For `effission calls`. Calls hold what users sent, and can be changed here, while the port has no authentication. */
export const callsRoute = (services: Services, path: string, request: IncomingMessage) =>
  Effect.gen(function* () {
    const { method = "", headers, socket } = request
    if (!isOnLoopback(socket)) return yield* new Refused({ status: 403, message: "calls are served only on loopback" })
    // Any web page can have a browser POST to loopback, but not with this type unless we agree to it.
    if (method === "POST" && headers["content-type"] !== "application/json") {
      return yield* new Refused({ status: 415, message: "the Content-Type must be application/json" })
    }
    const admin = yield* Effect.mapError(Context.getOption(services, CallAdmin), () => NO_WORKER)
    const body = yield* Effect.catchTag(readSigned([], request, BODY_BYTES_MAX), "BadSignature", Effect.die)
    // A served app is uninterruptible, where a race within the queue would wait for its loser for ever.
    const { status, json } = yield* Effect.interruptible(answerCalls(adminHandlers(admin), { method, path, body }))
    return HttpServerResponse.text(json, { status, contentType: "application/json" })
  }).pipe(
    Effect.catchAll(({ status, message, headers }) =>
      Effect.succeed(HttpServerResponse.text(`${message}\n`, { status, headers }))
    )
  )

import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { randomUUID } from "node:crypto"
import { type Caller, type Piece, refusalResponse } from "../../domain/routing/exchange.js"
import { HOP_BY_HOP, listOf, recordOf, withoutHeaders } from "../../domain/routing/fields.js"
import { type Refusal, refusal } from "../../domain/routing/refusal.js"
import { makeBodyReader } from "../../services/bodies.js"
import { type Answer, Router } from "../../services/Router.js"
import { mountPath, type RouterTransport, transports } from "../../services/RouterTransport.js"

const BODY_BYTES_MAX = 16 * 1024 * 1024
const readBody = makeBodyReader(BODY_BYTES_MAX, 16 * BODY_BYTES_MAX)

const pieceOf = ({ status, headers, body }: Answer, { method }: Caller): Effect.Effect<Piece, Refusal> => {
  const list = listOf(headers)
  if (list === undefined || !(Number.isInteger(status) && status >= 200 && status <= 999)) {
    return Effect.fail(refusal("internal_error", "the Router's answer has a status or a header that HTTP cannot carry"))
  }
  const bodiless = method === "HEAD" || status === 204 || status === 304
  const kept = withoutHeaders(list, (name) => HOP_BY_HOP.has(name) || (name === "content-length" && !bodiless))
  if (!bodiless) kept.push("Content-Length", String(body.length))
  return Effect.succeed({
    head: { status, statusText: "", headers: kept },
    data: bodiless ? undefined : body,
    done: true
  })
}

/** For a Router that is not ours: each request is read whole, and goes through its `request`. */
const throughRequest = Effect.fnUntraced(function* (router: Router["Type"]) {
  const calls = yield* FiberSet.make()
  const fork = yield* FiberSet.runtime(calls)()
  const refuse = (caller: Caller, refused: Refusal): void => {
    const requestId = randomUUID()
    fork(Effect.annotateLogs(Effect.logWarning(`${refused.reason}: ${refused.message}`), { requestId }))
    caller.send(refusalResponse(refused, requestId, false))
  }
  const serve = Effect.fnUntraced(function* (caller: Caller) {
    const body = yield* readBody(caller.upgrade === undefined ? caller.body : undefined)
    const answer = yield* router
      .request({ method: caller.method, path: caller.target, headers: recordOf(caller.headers), body })
      .pipe(
        Effect.locally(mountPath, caller.base ?? ""),
        Effect.mapError(({ status, reason, message }) => ({ ...refusal("function_error", message), status, reason }))
      )
    caller.send(yield* pieceOf(answer, caller))
  })
  const internal = refusal("route_not_found", "a Router whose `request` is replaced has no internal routes")

  return {
    handle: (caller, listener) => {
      const fiber = (listener === "public" ? serve(caller) : Effect.fail(internal)).pipe(
        Effect.catchAllDefect((defect) => Effect.fail(refusal("internal_error", Cause.pretty(Cause.die(defect))))),
        Effect.catchAll((refused) => Effect.sync(() => refuse(caller, refused))),
        Effect.interruptible,
        fork
      )
      return { hangUp: () => fiber.unsafeInterruptAsFork(FiberId.none), resume: () => {} }
    },
    refuse,
    retire: () => {},
    empty: FiberSet.awaitEmpty(calls)
  } satisfies RouterTransport["Type"]
})

/** The transport for whichever Router is provided. */
export const routerTransport: Effect.Effect<RouterTransport["Type"], never, Router | Scope.Scope> = Effect.flatMap(
  Router,
  (router) => {
    const ours = transports.get(router.request)
    return ours === undefined ? throughRequest(router) : Effect.succeed(ours)
  }
)

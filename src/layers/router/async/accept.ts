/** The router's side of asynchronous calls: it stores them, and tells how they stand. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import {
  type CallSource,
  type CallStatus,
  isCallId,
  isSettled,
  newCallId,
  type QueueFull,
  type QueueUnavailable
} from "../../../domain/calls/call.js"
import { callPolicyOf } from "../../../domain/calls/policy.js"
import {
  dedupKeyOf,
  INVOCATION_ID,
  INVOKE_MODE,
  STATUS_SEGMENTS,
  statusPathOf,
  storedHeadersOf,
  viewOf
} from "../../../domain/calls/protocol.js"
import { preflightHeaders, preflightMethod } from "../../../domain/routing/cors.js"
import { jsonResponse, wholeResponse } from "../../../domain/routing/exchange.js"
import { type Refusal, refusal, RETRY_SOON } from "../../../domain/routing/refusal.js"
import type { AsyncCalls } from "../../../services/AsyncCalls.js"
import { makeBodyReader } from "../../../services/bodies.js"
import type { PodRequest } from "../../../services/PodClient.js"
import type { Call } from "../Call.js"
import type { Login } from "../login.js"
import type { Callee, Routes } from "../Routes.js"

/** How a request came to its function. */
export interface Way {
  readonly source: CallSource | undefined
  /** Its trigger makes every call asynchronous. */
  readonly isAsync: boolean
  /** The caller is this program, whose calls any Function takes. */
  readonly isHost: boolean
}

export interface Acceptor {
  /** For a request that has a mode, or whose trigger has. Undefined if it is an ordinary call after all. */
  readonly accept: (
    call: Call,
    callee: Callee,
    request: PodRequest,
    way: Way
  ) => Effect.Effect<void, Refusal> | undefined
  /** Undefined unless the path is a call's `Location`. */
  readonly tell: (call: Call, segments: ReadonlyArray<string>) => Effect.Effect<void, Refusal> | undefined
}

const told = (refused: Refusal): Refusal => ({ ...refused, isPublic: true })

const OFF = told(
  refusal(
    "async_disabled",
    "asynchronous calls are off: the chart's worker.enabled=true, or --worker-url, turns them on"
  )
)
const NOT_ALLOWED = told(
  refusal(
    "async_not_allowed",
    `${INVOKE_MODE}: async is only for a Function with spec.invocation, which the project file writes as async`
  )
)
const BAD_MODE = told(refusal("bad_request", `${INVOKE_MODE} must be async or sync`))
const UNKNOWN = told(refusal("call_not_found", "no call has this id, or it is no longer kept"))
const TOO_MANY = refusal("capacity_exceeded", "too many bodies are waiting to be stored", RETRY_SOON)

/** Of all the bodies that are being read, and again of those that are being stored. */
const HELD_BYTES_MAX = 256 * 2 ** 20

const refusalOf = ({ _tag, message }: QueueFull | QueueUnavailable): Refusal =>
  refusal(_tag === "QueueFull" ? "queue_full" : "queue_unavailable", message, RETRY_SOON)

export const makeAcceptor = (
  calls: AsyncCalls["Type"] | undefined,
  routes: Routes,
  login: Login | undefined,
  bodyMax: number
): Acceptor => {
  const heldMax = Math.max(HELD_BYTES_MAX, bodyMax)
  const read = makeBodyReader(bodyMax, heldMax)
  let held = 0

  const store = Effect.fnUntraced(function* (call: Call, callee: Callee, request: PodRequest, source: Way["source"]) {
    if (calls === undefined) return yield* Effect.fail(OFF)
    const { caller, incoming } = call
    const body = yield* read(request.upgrade === undefined ? request.body : undefined)
    if (held + body.length > heldMax) return yield* Effect.fail(TOO_MANY)
    const { fn } = callee.version
    const trace = incoming.traceparent === undefined ? [] : ["traceparent", incoming.traceparent]
    const submitted = calls.submit({
      id: newCallId(),
      function: { namespace: fn.metadata.namespace, name: fn.metadata.name },
      request: {
        method: request.method,
        target: request.target,
        headers: [...storedHeadersOf(request.lines), ...trace],
        body
      },
      policy: callPolicyOf(fn),
      dedupKey: dedupKeyOf(caller.headers),
      source
    })
    const { id } = yield* Effect.acquireUseRelease(
      Effect.sync(() => (held += body.length)),
      () => Effect.mapError(submitted, refusalOf),
      () => Effect.sync(() => (held -= body.length))
    )
    const headers = [INVOCATION_ID, id, "Location", (caller.base ?? "") + statusPathOf(id), "Cache-Control", "no-store"]
    call.send(jsonResponse(202, { invocationId: id }, headers))
  })

  /** A page that may make the call may also ask after it. */
  const corsOf = ({ function: { namespace }, source }: CallStatus) =>
    source?.kind === "HTTPTrigger" ? routes.corsOf({ namespace, name: source.name }) : undefined

  const find = (id: string): Effect.Effect<CallStatus, Refusal> =>
    calls === undefined
      ? Effect.fail(OFF)
      : Effect.flatMap(
          Effect.mapError(calls.get(id), refusalOf),
          Option.match({ onNone: () => Effect.fail(UNKNOWN), onSome: Effect.succeed })
        )

  const tell = Effect.fnUntraced(function* (call: Call, id: string) {
    const { method, headers } = call.caller
    call.countAs(statusPathOf("{id}"))
    if (preflightMethod(method, headers) !== undefined) {
      const cors = corsOf(yield* find(id))
      const granted = cors && preflightHeaders(cors, headers)
      if (granted !== undefined) return void call.send(wholeResponse(204, granted))
      return yield* Effect.fail(refusal("origin_not_allowed", "the origin is not in the trigger's allowOrigins"))
    }
    if (method !== "GET" && method !== "HEAD") {
      return yield* Effect.fail(
        refusal("method_not_allowed", `the route does not take ${method}`, ["Allow", "GET, HEAD"])
      )
    }
    yield* login?.check(call.caller) ?? Effect.void
    const status = yield* find(id)
    call.cors = corsOf(status)
    call.send(
      jsonResponse(200, viewOf(status), ["Cache-Control", "no-store", ...(isSettled(status.state) ? [] : RETRY_SOON)])
    )
  })

  return {
    accept: (call, callee, request, { source, isAsync, isHost }) => {
      const mode = call.incoming.mode?.toLowerCase()
      if (!isAsync) {
        if (mode === "sync") return undefined
        if (mode !== "async") return Effect.fail(BAD_MODE)
        if (!isHost && callee.version.fn.spec.invocation === undefined) return Effect.fail(NOT_ALLOWED)
      }
      return store(call, callee, request, source)
    },
    tell: (call, [first, second, id = "", ...rest]) =>
      first === STATUS_SEGMENTS[0] && second === STATUS_SEGMENTS[1] && isCallId(id) && rest.length === 0
        ? tell(call, id)
        : undefined
  }
}

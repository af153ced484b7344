/** The client of the workers, for routers and the executor. It loads no database code. */
import * as Http from "node:http"
import * as Https from "node:https"
import * as Clock from "effect/Clock"
import type { ConfigError } from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import { type QueueFull, QueueUnavailable } from "../../domain/calls/call.js"
import { type Call, keysOf, sign } from "../../domain/protocols/hmac.js"
import { type Operation, PROBE_ID, type Takes } from "../../domain/calls/workerApi.js"
import { AsyncCalls } from "../../services/AsyncCalls.js"
import { CallAdmin } from "../../services/CallAdmin.js"
import { Problems } from "../../services/Problems.js"
import { internalAuthSettings } from "../../services/settings/internalAuth.js"
import { read } from "../../services/settings/Setting.js"
import { workerClientSettings } from "../../services/settings/worker.js"
import { makeRecentCounts } from "./recentCounts.js"
import { request } from "./request.js"

const CONNECT_MS = 1000
/** For a caller, who waits meanwhile. */
const CALLER_MS = 5000
/** For a list or a purge of a long queue. */
const ADMIN_MS = 60_000
/** A Service sends each new connection to any of its workers, a dead one included until its pod is known as unready. */
const TRIES_MAX = 10
const PROBE_MS = 250
const CONNECTIONS_MAX = 128

const makeLink = Effect.fnUntraced(function* (url: URL) {
  const keys = keysOf(yield* read(internalAuthSettings), "worker")
  const agent = yield* Effect.acquireRelease(
    Effect.sync(
      () => new (url.protocol === "https:" ? Https : Http).Agent({ keepAlive: true, maxSockets: CONNECTIONS_MAX })
    ),
    (agent) => Effect.sync(() => agent.destroy())
  )
  const name = `the worker at ${url.origin}`
  const headersFor = (call: Call) => Effect.map(Clock.currentTimeMillis, (now) => sign(keys, call, now))

  return <O extends Operation>(operation: O, argument: Takes<O>, limitMs: number) => {
    // A call has its id already, so storing it twice stores it once. A repeated change would miscount.
    const isRepeatable = operation !== "retry" && operation !== "purge"
    return request({ name, url, headersFor, agent, connectMs: CONNECT_MS }, operation, argument).pipe(
      Effect.retry({ times: TRIES_MAX - 1, while: (it) => it._tag === "HttpError" && (isRepeatable || !it.sent) }),
      Effect.catchTag(
        "HttpError",
        ({ message }) => new QueueUnavailable({ message: `cannot reach ${name}: ${message}` })
      ),
      Effect.interruptible,
      Effect.timeoutFail({
        duration: limitMs,
        onTimeout: () => new QueueUnavailable({ message: `${name} did not answer within ${limitMs / 1000} s` })
      })
    )
  }
})

const neverFull = <A>(effect: Effect.Effect<A, QueueFull | QueueUnavailable>): Effect.Effect<A, QueueUnavailable> =>
  Effect.catchTag(effect, "QueueFull", ({ message }) => new QueueUnavailable({ message }))

/**
 * From a failure until the worker answers again there is a problem. If the failure was slow, callers meanwhile fail
 * at once, and do not each wait as long.
 */
const makeBreaker = Effect.fnUntraced(function* (probe: Effect.Effect<unknown, QueueUnavailable>) {
  const problems = yield* Problems
  const clock = yield* Effect.clock
  const failing = yield* Effect.makeLatch()
  let slowFailure: QueueUnavailable | undefined
  let isFailing = false

  const watched = <A, E extends QueueFull | QueueUnavailable>(effect: Effect.Effect<A, E>): Effect.Effect<A, E> =>
    Effect.suspend(() => {
      const began = clock.unsafeCurrentTimeMillis()
      return Effect.tapError(effect, (error) =>
        Effect.sync(() => {
          if (error._tag !== "QueueUnavailable") return
          slowFailure = clock.unsafeCurrentTimeMillis() - began >= CONNECT_MS ? error : undefined
          const message = `asynchronous calls get 503: ${error.message}`
          if (!isFailing) problems.set("worker", [{ kind: "Worker", namespace: "", name: "", message }])
          isFailing = true
          failing.unsafeOpen()
        })
      )
    })

  const recover = Effect.gen(function* () {
    yield* failing.await
    yield* Effect.retry(Effect.delay(watched(probe), PROBE_MS), Schedule.forever)
    slowFailure = undefined
    isFailing = false
    failing.unsafeClose()
    problems.set("worker", [])
  })
  yield* Effect.forkScoped(Effect.interruptible(Effect.forever(recover)))

  return <A, E extends QueueFull | QueueUnavailable>(effect: Effect.Effect<A, E>) =>
    Effect.suspend((): Effect.Effect<A, E | QueueUnavailable> => slowFailure ?? watched(effect))
})

const make = Effect.fnUntraced(function* (url: URL) {
  const send = yield* makeLink(url)
  const get = (id: string) => neverFull(send("get", { id }, CALLER_MS))
  const guarded = yield* makeBreaker(get(PROBE_ID))
  const { counts, forget } = yield* makeRecentCounts(neverFull(send("counts", {}, CALLER_MS)))
  return Context.make(AsyncCalls, {
    submit: (call) => guarded(send("submit", call, CALLER_MS)),
    get: (id) => guarded(get(id))
  }).pipe(
    Context.add(CallAdmin, {
      counts,
      list: (filter, limit) => neverFull(send("list", { filter, limit }, ADMIN_MS)),
      show: (id) => neverFull(send("show", { id }, ADMIN_MS)),
      retry: (filter) => Effect.ensuring(neverFull(send("retry", filter, ADMIN_MS)), forget),
      purge: (filter) => Effect.ensuring(neverFull(send("purge", filter, ADMIN_MS)), forget)
    })
  )
})

/** Gives `AsyncCalls` and `CallAdmin` if `EFFISSION_WORKER_URL` is set, and else nothing. */
export const RemoteWorker: Layer.Layer<never, ConfigError, Problems> = Layer.unwrapEffect(
  Effect.map(read(workerClientSettings), ({ workerUrl }) =>
    workerUrl === undefined ? Layer.empty : Layer.scopedContext(make(workerUrl))
  )
)

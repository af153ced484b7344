/** The real router, pool and delivery, on the queue in memory and TestClock. */
import { it } from "@effect/vitest"
import { Effect, Exit, Fiber, Layer, Schema, Scope } from "effect"
import { describe, expect } from "vitest"
import { callPolicyOf, DEFAULT_CALL_POLICY } from "../../../src/domain/calls/policy.js"
import { Catalog, Executor, Functions, PoolView, Router, TypedFunction } from "../../../src/index.js"
import { CallQueue } from "../../../src/services/CallQueue.js"
import { FakePods, testLayer } from "../../../src/testing.js"
import { pass, quietly, runToEnd, settle } from "../../support/core.js"
import { NotFound } from "../typed/users.js"
import { callTo } from "./support.js"

const test = (name: string, body, settings = {}) =>
  it.effect(name, () =>
    Effect.gen(body).pipe(Effect.scoped, Effect.provide(Layer.provideMerge(testLayer({ settings }), quietly())))
  )

const ASYNC = { "X-Fission-Invoke-Mode": "async" }
const steady = (retry = {}, rest = {}) => ({ invocation: { retry: { jitter: false, ...retry }, ...rest } })

/** Registers a function with an asynchronous route, and writes down what it is sent, and when. */
const serve = Effect.fnUntraced(function* (name: string, handler, options = {}) {
  const [router, clock] = [yield* Router, yield* Effect.clock]
  const seen = []
  yield* (yield* Functions).register({
    name,
    route: { prefix: `/${name}/{id}`, methods: ["POST"], invocationMode: "async" },
    handler: (request) => {
      seen.push({ ...request, at: clock.unsafeCurrentTimeMillis() })
      const result = handler(request, seen.length)
      return Effect.isEffect(result) ? result : Effect.succeed(result)
    },
    ...options
  })
  const post = (request = {}) => router.request({ method: "POST", path: `/${name}/1`, ...request })
  const call = (request?) =>
    Effect.map(post(request), ({ status, headers: { location }, text }) => {
      expect(status).toBe(202)
      const view = Effect.map(Effect.zipRight(settle, router.request({ path: location })), (it) => JSON.parse(it.text))
      return { id: JSON.parse(text).invocationId, view }
    })
  return { seen, post, call }
})
const reasonOf = ({ status, text }) => [status, JSON.parse(text).reason]

describe("a call", () => {
  test("reaches the function whole, with no credentials and nothing feigned", function* () {
    const { seen, call } = yield* serve("f", () => ({ status: 201, headers: { a: "b" }, body: Buffer.of(255) }))
    const unwanted = [
      "Authorization",
      "Cookie",
      "X-Fission-Dedup-Key",
      "X_Fission_Timer_Name",
      "X-Kubernetes-Event-Type"
    ]
    const feigned = ["X-Fission-Invocation-Id", "X-Fission-Invocation-Attempt", "X_Fission_Invocation_Depth"]
    const headers = Object.fromEntries([...unwanted, ...feigned].map((name) => [name, "mine"]))
    const traceparent = `00-${"a".repeat(32)}-${"b".repeat(16)}-01`
    const kept = { "x-own": "a: b", "x-fission-request-id": "r1", traceparent }
    const { id, view } = yield* call({ path: "/f/7/x?q=1", body: "hello", headers: { ...headers, ...kept } })

    expect(yield* view).toMatchObject({
      state: "succeeded",
      attempts: 1,
      response: { status: 201, headers: { a: "b" }, bodyBase64: "/w==" }
    })
    expect(seen).toMatchObject([
      { method: "POST", url: "/f/7/x?q=1", headers: { ...kept, "x-fission-params-id": "7" } }
    ])
    expect(seen[0].headers).toMatchObject({ "x-fission-invocation-id": id, "x-fission-invocation-attempt": "1" })
    expect(Buffer.from(seen[0].body).toString()).toBe("hello")
    expect(JSON.stringify(seen[0].headers)).not.toContain("mine")

    yield* (yield* Router).invoke("f", { headers: { "X-Fission-Invocation-Id": "mine" } })
    expect(JSON.stringify(seen[1].headers)).not.toContain("mine")
  })

  test("is asynchronous by its header only if the Function allows that", function* () {
    const route = (name) => ({ route: { prefix: `/${name}`, methods: ["POST"] } })
    const open = yield* serve("open", () => ({}), { ...route("open"), invocation: {} })
    const shut = yield* serve("shut", () => ({}), route("shut"))
    expect((yield* open.post({ headers: ASYNC })).status).toBe(202)
    expect((yield* open.post({ headers: { "X-Fission-Invoke-Mode": "sync" } })).status).toBe(200)
    expect(reasonOf(yield* open.post({ headers: { "X-Fission-Invoke-Mode": "later" } }))).toEqual([400, "bad_request"])
    expect(reasonOf(yield* shut.post({ headers: ASYNC }))).toEqual([400, "async_not_allowed"])
    expect(shut.seen).toEqual([])
  })

  test(
    "meets its limits, and a key is one caller's",
    function* () {
      const { post, call } = yield* serve("f", () => Effect.delay(Effect.succeed({ body: "123456" }), 100))
      expect(reasonOf(yield* post({ body: "12345" }))).toEqual([413, "body_too_large"])
      const keyed = (authorization) => call({ body: "1234", headers: { "X-Fission-Dedup-Key": "k", authorization } })
      const [first, other, again] = [yield* keyed("a"), yield* keyed("b"), yield* keyed("a")]
      expect([again.id, other.id === first.id]).toEqual([first.id, false])
      expect(reasonOf(yield* post())).toEqual([429, "queue_full"])
      yield* pass(1000)
      expect((yield* first.view).response).toMatchObject({ body: "1234", truncated: true })
      yield* pass(24 * 3_600_000, 12 * 3_600_000)
      expect((yield* first.view).reason).toBe("call_not_found")
    },
    { EFFISSION_ASYNC_BODY_MAX: 4, EFFISSION_ASYNC_RESPONSE_MAX: 4, EFFISSION_ASYNC_WAITING_MAX: 2 }
  )

  test("can be asked after by the pages that its trigger allows", function* () {
    const corsConfig = { allowOrigins: ["https://a.example"], allowHeaders: ["Authorization"] }
    const route = { prefix: "/f", methods: ["POST"], invocationMode: "async", corsConfig }
    const path = (yield* (yield* serve("f", () => ({}), { route })).post()).headers.location
    const ask = (origin, method, more?) =>
      Effect.flatMap(Router, (it) => it.request({ method, path, headers: { origin, ...more } }))
    const preflight = { "access-control-request-method": "GET" }
    expect((yield* ask("https://a.example", "GET")).headers["access-control-allow-origin"]).toBe("https://a.example")
    expect((yield* ask("https://a.example", "OPTIONS", preflight)).status).toBe(204)
    expect((yield* ask("https://b.example", "OPTIONS", preflight)).status).toBe(403)
    expect((yield* ask("https://a.example", "DELETE")).status).toBe(405)
  })
})

describe("outcomes", () => {
  test("a 4xx is final but for 408 and 429, and the rest is tried again after a doubling wait", function* () {
    const policy = steady({ maxAttempts: 4, backoffCap: "3s" })
    for (const status of [404, 408, 429, 302, 500]) {
      const { seen, call } = yield* serve(`f${status}`, () => ({ status }), policy)
      const { view } = yield* call()
      yield* pass(7000, 1000)
      const [deadReason, times] = status === 404 ? ["http_4xx", [0]] : ["retries_exhausted", [0, 1000, 3000, 6000]]
      expect(yield* view).toMatchObject({ state: "dead", deadReason, attempts: times.length, cause: `http_${status}` })
      expect(seen.map(({ at }) => at - seen[0].at)).toEqual(times)
    }
  })

  test("a timeout and a dead pod are attempts, and a success clears the cause", function* () {
    const pods = yield* FakePods
    const handler = (_, count) => (count < 3 ? Effect.never : { body: "at last" })
    const { seen, call } = yield* serve("f", handler, { ...steady(), limits: { functionTimeout: 2 } })
    const { view } = yield* call()
    yield* pass(2500, 500)
    expect(yield* view).toMatchObject({ state: "queued", attempts: 1, cause: "function_timeout" })
    yield* pass(1000, 500)
    expect(seen).toHaveLength(2)
    for (const pod of pods.list()) pods.kill(pod)
    yield* pass(5000, 500)
    expect(yield* view).toEqual({
      state: "succeeded",
      attempts: 3,
      response: expect.objectContaining({ body: "at last" })
    })
  })

  test("waiting for a slot is no attempt", function* () {
    const limits = { concurrency: 1, functionTimeout: 1 }
    const { call } = yield* serve("f", () => ({}), { ...steady({ maxAttempts: 1 }), limits })
    const holder = yield* Scope.make()
    const key = (yield* Catalog).get("Function", { namespace: "default", name: "f" }).value.metadata
    yield* Scope.extend((yield* Executor).acquire(key), holder)
    const { view } = yield* call()
    yield* pass(10_000, 500)
    expect(yield* view).toMatchObject({ state: expect.stringMatching(/queued|running/), cause: "capacity_exceeded" })
    yield* Scope.close(holder, Exit.void)
    yield* pass(6000, 500)
    expect(yield* view).toMatchObject({ state: "succeeded", attempts: 1 })
  })

  test("a call waits for its Function, until its maxAge", function* () {
    const queue = yield* CallQueue
    const [late, never] = ["late", "never"].map((name) => callTo({ namespace: "default", name }))
    for (const call of [late, never]) yield* queue.enqueue(call)
    yield* pass(600_000)
    const { seen } = yield* serve("late", () => ({}))
    yield* pass(1, 1)
    expect(seen.map(({ headers }) => headers["x-fission-invocation-attempt"])).toEqual(["1"])
    yield* pass(6 * 3_600_000, 3 * 3_600_000)
    const cause = { reason: "object_missing" }
    expect((yield* queue.get(never.id)).value).toMatchObject({
      state: "dead",
      deadReason: "expired",
      attempts: 0,
      cause
    })
  })

  test("a request that HTTP cannot carry, or that would load code, is dead unsent", function* () {
    const queue = yield* CallQueue
    const { seen } = yield* serve("f", () => ({}))
    for (const fields of [{ target: "/a b" }, { target: "/v2/specialize" }, { headers: ["A", "1\r\nB: 2"] }]) {
      const call = callTo({ namespace: "default", name: "f" })
      yield* queue.enqueue({ ...call, request: { ...call.request, ...fields } })
      yield* settle
      expect((yield* queue.get(call.id)).value.state).toBe("dead")
    }
    expect(seen).toEqual([])
  })

  test("a path with bytes beyond ASCII, which a host's server may let in, is sent", function* () {
    const { seen } = yield* serve("f", () => ({}))
    const call = callTo({ namespace: "default", name: "f" })
    yield* (yield* CallQueue).enqueue({ ...call, request: { ...call.request, target: "/a?b=\xc3\xa9" } })
    yield* settle
    expect(seen).toHaveLength(1)
  })

  test("onFailure is told how a call ended, and a chain stops", function* () {
    const to = (name) => ({ function: { name } })
    const told = yield* serve("told", () => ({}), steady({}, { onSuccess: to("told") }))
    const policy = steady({ backoffBase: "1h" }, { maxAge: "1m", onFailure: to("told") })
    const { id } = yield* (yield* serve("f", () => ({ status: 500 }), policy)).call({ body: "asked" })
    yield* pass(61_000)
    expect(JSON.parse(Buffer.from(told.seen[0].body).toString())).toMatchObject({
      requestContext: { invocationId: id, functionRef: "default/f", condition: "EventAgeExceeded", attempts: 1 },
      requestPayload: btoa("asked")
    })
    expect(told.seen.map(({ headers }) => headers["x-fission-invocation-depth"])).toEqual(["1", "2", "3"])

    const topic = yield* Effect.flip(serve("g", () => ({}), { invocation: { onSuccess: { topic: { topic: "t" } } } }))
    expect(topic.message).toContain("topic is not supported")
  })

  test("a destination that can be no function is refused, or else left out of the call", function* () {
    for (const name of ["my alert", "shop/alert", "a\0"]) {
      const invocation = { onSuccess: { function: { name } }, onFailure: { function: { name } } }
      const refused = yield* Effect.flip(serve("f", () => ({}), { invocation }))
      expect(refused.message).toContain("can be no function's name")
      expect(callPolicyOf({ spec: { invocation } })).toEqual(DEFAULT_CALL_POLICY)
    }
  })
})

describe("a backlog of 10,000", () => {
  const fill = Effect.fnUntraced(function* (name: string) {
    const queue = yield* CallQueue
    for (let count = 0; count < 10_000; count++) yield* queue.enqueue(callTo({ namespace: "default", name }))
  })
  const slowly = (request) => (request.url === "/now" ? {} : Effect.delay(Effect.succeed({}), 1000))
  const drop = Effect.zipRight(
    Effect.flatMap(CallQueue, (queue) => queue.purge({})),
    pass(2000)
  )

  test("starts 8 pods, and holds up no other function's call", function* () {
    const [busy, other] = [yield* serve("busy", slowly), yield* serve("other", () => ({}))]
    yield* fill("busy")
    yield* pass(10_000, 250)
    expect((yield* FakePods).claimed()).toBe(8)
    expect(busy.seen.length).toBeGreaterThan(60)
    expect((yield* (yield* other.call()).view).state).toBe("succeeded")
    yield* drop
  })

  for (const [concurrency, waitMs] of [
    [4, 250],
    [1, 1000]
  ]) {
    test(`on ${concurrency} slots keeps a caller for at most ${waitMs} ms`, function* () {
      yield* serve("f", slowly, { limits: { concurrency } })
      yield* fill("f")
      yield* pass(3010)
      const caller = yield* Effect.fork((yield* Router).invoke("f", { path: "/now" }))
      yield* pass(waitMs)
      expect(caller.unsafePoll()).not.toBeNull()
      expect((yield* Fiber.join(caller)).status).toBe(200)
      expect((yield* PoolView).functions()[0].pods.length).toBeLessThanOrEqual(concurrency)
      yield* drop
    })
  }
})

test(
  "functions that come one after another stay within a worker's limit, and share it as calls end",
  function* () {
    const queue = yield* CallQueue
    const running = Effect.map(queue.counts, (all) => all.map((it) => it.running))
    for (const name of "abcdefgh") {
      yield* serve(name, () => Effect.delay(Effect.succeed({}), 30_000))
      for (let count = 0; count < 20; count++) yield* queue.enqueue(callTo({ namespace: "default", name }))
      yield* pass(1000, 250)
    }
    expect(yield* running).toEqual([4, 4, 4, 4, 1, 1, 1, 1])
    yield* pass(27_000, 1000)
    expect(yield* running).toEqual(Array(8).fill(2))
    yield* queue.purge({})
    yield* pass(31_000, 1000)
  },
  { EFFISSION_ASYNC_RUNNING_MAX: 16 }
)

test("a typed function's enqueue gives a typed result, or its error", function* () {
  const Report = TypedFunction.make("report", { payload: Schema.String, success: Schema.Date, error: NotFound })
  let runs = 0
  const live = Report.toLayer((text) =>
    text === "none"
      ? new NotFound({ id: text })
      : text === "never" || ++runs === 1
        ? Effect.die("down")
        : Effect.succeed(new Date(5))
  )
  yield* Layer.build(Layer.provide(Report.serve(), live))

  const { id, result } = yield* Report.enqueue("flaky", { dedupKey: "größe" })
  expect((yield* Report.enqueue("flaky", { dedupKey: "größe" })).id).toBe(id)
  expect(yield* runToEnd(result, 250)).toEqual(new Date(5))
  expect([yield* Report.resultOf(id), runs]).toEqual([new Date(5), 2])
  // With no turn of the clock.
  expect(yield* Effect.flip((yield* Report.enqueue("none")).result)).toEqual(new NotFound({ id: "none" }))
  const dead = yield* runToEnd(Effect.flip((yield* Report.enqueue("never")).result), 250)
  expect(dead).toMatchObject({ _tag: "CallFailed", reason: "retries_exhausted" })
  for (const unknown of ["../x", crypto.randomUUID()]) {
    expect(yield* Effect.flip(Report.resultOf(unknown))).toMatchObject({ status: 404, reason: "call_not_found" })
  }
})

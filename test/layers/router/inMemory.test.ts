/** The Router over the real core, on fake pods and virtual time, with no socket. */
import { readFileSync } from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Schedule, Stream } from "effect"
import { MetricsLive } from "../../../src/layers/observe/metrics/Metrics.js"
import { RouterLive } from "../../../src/layers/router/Router.js"
import { FakePods } from "../../../src/layers/memory/FakePods.js"
import { Catalog } from "../../../src/services/Catalog.js"
import { CatalogEditor } from "../../../src/services/CatalogEditor.js"
import { Metrics } from "../../../src/services/Metrics.js"
import { Router } from "../../../src/services/Router.js"
import { deploy, fakeCore, pass, runToEnd } from "../../support/core.js"
import { environment, trigger } from "../../support/manifests.js"
import { handledBy } from "./harness.js"

const stack = (handler, settings = {}) =>
  Effect.provide(
    MetricsLive.pipe(
      Layer.provideMerge(RouterLive),
      Layer.provideMerge(handledBy(handler)),
      Layer.provideMerge(fakeCore(settings))
    )
  )
const invoke = (...args) => Effect.flatMap(Router, (router) => router.invoke(...args))
const request = (given) => Effect.flatMap(Router, (router) => router.request(given))
const hello = () => Effect.succeed({ body: "hello" })

describe("invoke", () => {
  it.scoped("calls a function with no trigger, and whatever it answers is a success", () =>
    Effect.gen(function* () {
      yield* deploy("f", {}, { namespace: "team" })
      const given = { path: "/a?b", headers: { "X-A": ["1", "2"] }, body: "é" }
      const answer = yield* runToEnd(invoke({ namespace: "team", name: "f" }, given))
      expect(answer).toMatchObject({ status: 418, text: "POST /a?b 1, 2 team é", headers: { "x-b": "3" } })
    }).pipe(
      stack(({ method, url, headers, body }) =>
        Effect.succeed({
          status: 418,
          headers: { "X-B": "3" },
          body: [method, url, headers["x-a"], headers["x-fission-function-namespace"], body].join(" ")
        })
      )
    )
  )

  it.scoped("fails with typed errors, and holds no slot after them", () =>
    Effect.gen(function* () {
      const f = yield* deploy("f", { functionTimeout: 1 })
      yield* (yield* CatalogEditor).apply(environment("all", { allowedFunctionsPerContainer: "infinite" }))
      yield* deploy("new", { environment: { name: "all" } })
      const failureOf = (...args) => runToEnd(Effect.flip(invoke(...args)), 100)
      expect(yield* failureOf("absent")).toMatchObject({ _tag: "ObjectMissing", name: "absent" })
      expect(yield* failureOf("new")).toMatchObject({ _tag: "NotSupported", feature: "infinite" })
      for (const [given, status, reason] of [
        [{ path: "/dies" }, 502, "function_error"],
        [{ path: "/cut" }, 502, "function_error"],
        [{ path: "/injects" }, 502, "function_error"],
        [{ path: "/hangs" }, 504, "function_timeout"],
        [{ path: "/v2/specialize" }, 404, "reserved_path"],
        [{ path: "/a/../b" }, 400, "bad_request"],
        [{ path: "/ HTTP/1.1\r\n" }, 400, "bad_request"],
        [{ method: "GET /specialize" }, 400, "bad_request"],
        [{ headers: { a: "b\r\nc: d" } }, 400, "bad_request"]
      ]) {
        expect(yield* failureOf("f", given)).toMatchObject({ _tag: "CallFailed", status, reason })
        expect(f.status().activeRequests).toBe(0)
      }
      expect([f.starts(), f.ends()]).toEqual([["FirstCall"], ["TimedOut"]])
    }).pipe(
      stack(
        ({ url }) =>
          ({
            "/dies": Effect.die("boom"),
            "/cut": Effect.succeed({ body: Stream.concat(Stream.make("part"), Stream.fail("boom")) }),
            "/injects": Effect.succeed({ headers: { a: "b\nc" } }),
            "/hangs": Effect.never
          })[url]
      )
    )
  )

  it.scoped("interrupted after any number of yields leaves no slot, and never doubles up on a pod", () => {
    let [running, most] = [0, 0]
    const handler = () =>
      Effect.acquireUseRelease(
        Effect.sync(() => (most = Math.max(most, ++running))),
        () => Effect.as(Effect.repeatN(Effect.yieldNow(), 10), {}),
        () => Effect.sync(() => running--)
      )
    return Effect.gen(function* () {
      const f = yield* deploy("f", { concurrency: 1 })
      for (let yields = 0; yields < 30; yields++) {
        const fiber = yield* Effect.fork(invoke("f"))
        yield* Effect.repeatN(Effect.yieldNow(), yields)
        yield* Fiber.interrupt(fiber)
        expect((yield* runToEnd(invoke("f"))).status).toBe(200)
        expect(f.status()).toMatchObject({ activeRequests: 0, waiting: 0, coldStarts: 1 })
      }
      expect(most).toBe(1)
    }).pipe(stack(handler))
  })

  it.scoped("goes to a new pod when its own has died unseen", () =>
    Effect.gen(function* () {
      const f = yield* deploy("f")
      const pods = yield* FakePods
      yield* runToEnd(invoke("f"))
      pods.script({ watch: () => Effect.never })
      yield* pods.kill(f.pods()[0])
      expect((yield* runToEnd(invoke("f", { body: "once" }))).text).toBe("hello")
      expect([f.starts(), f.status().activeRequests]).toEqual([["FirstCall", "PodLost"], 0])
    }).pipe(stack(hello))
  )
})

describe("spec.streaming", () => {
  /** `/gap/count` sends that many chunks, that many seconds apart, and with `?` then stays silent. */
  const ticking = ({ url }) => {
    const [gap, count] = url.match(/\d+/g).map(Number)
    const ticks = Stream.take(
      Stream.map(Stream.fromSchedule(Schedule.spaced(gap * 1000)), () => "."),
      count
    )
    return count === 0
      ? Effect.never
      : Effect.succeed({ body: url.endsWith("?") ? Stream.concat(ticks, Stream.never) : ticks })
  }
  const cases = [
    [undefined, "/1/20", "function_timeout", 5, ["TimedOut"]],
    [{}, "/50/4", "....", 200, []],
    [{}, "/50/1?", "stream_idle", 110, ["TimedOut"]],
    [{ idleTimeoutSeconds: 3 }, "/2/5?", "stream_idle", 13, ["TimedOut"]],
    [{ idleTimeoutSeconds: 3 }, "/1/0", "stream_idle", 3, ["TimedOut"]],
    [{ maxDurationSeconds: 9 }, "/2/20", "stream_max_duration", 9, []],
    [{ maxDurationSeconds: 9 }, "/1/0", "stream_max_duration", 9, ["TimedOut"]]
  ]
  for (const [streaming, path, result, seconds, ends] of cases) {
    it.scoped(`${JSON.stringify(streaming)} ends ${path} with ${result} at ${seconds} s`, () =>
      Effect.gen(function* () {
        const f = yield* deploy("f", { functionTimeout: 5, ...(streaming && { streaming }) })
        const call = Effect.match(invoke("f", { path }), {
          onSuccess: ({ text }) => text,
          onFailure: ({ reason }) => reason
        })
        const fiber = yield* Effect.fork(call)
        yield* pass(seconds * 1000 - 1, seconds > 20 ? 10_000 : 1000)
        expect([fiber.unsafePoll(), f.status().activeRequests]).toEqual([null, 1])
        yield* pass(1)
        expect([yield* fiber, f.status().activeRequests, f.ends()]).toEqual([result, 0, ends])
      }).pipe(stack(ticking))
    )
  }
})

describe("over a Catalog that has synced", () => {
  it.scoped("the very first request is served", () =>
    Effect.gen(function* () {
      const context = yield* Layer.build(Layer.provideMerge(handledBy(hello), fakeCore()))
      const answer = yield* request({ path: "/readyz" }).pipe(Effect.provide(RouterLive), Effect.provide(context))
      expect(answer.status).toBe(200)
    })
  )
})

describe("before the Catalog's first sync", () => {
  it.scoped("calls get 503, not 404, and only liveness passes", () =>
    Effect.gen(function* () {
      const synced = yield* Deferred.make()
      const late = Layer.effect(
        Catalog,
        Effect.map(Catalog, (catalog) => ({ ...catalog, synced }))
      )
      const statuses = Effect.forEach(["/a", "/readyz", "/router-healthz"], (path) =>
        Effect.map(request({ path }), ({ status }) => status)
      )
      const seen = Effect.all([
        statuses,
        Effect.andThen(Deferred.succeed(synced, undefined), Effect.andThen(pass(0), statuses))
      ])
      const layer = RouterLive.pipe(Layer.provide(late), Layer.provide(handledBy(hello)), Layer.provide(fakeCore()))
      expect(yield* Effect.provide(seen, layer)).toEqual([
        [503, 503, 200],
        [404, 200, 200]
      ])
    })
  )

  it.scoped("with --startup-wait, 1,000 calls wait that long each, and are served once the routes are read", () =>
    Effect.gen(function* () {
      const synced = yield* Deferred.make()
      const late = Layer.effect(
        Catalog,
        Effect.map(Catalog, (catalog) => ({ ...catalog, synced }))
      )
      const core = fakeCore({ EFFISSION_STARTUP_WAIT: "5s" })
      const layer = RouterLive.pipe(Layer.provide(late), Layer.provide(handledBy(hello)), Layer.provideMerge(core))
      yield* Effect.gen(function* () {
        const statusOf = (path) => Effect.map(request({ path }), ({ status }) => status)
        const start = (path) => Effect.fork(statusOf(path))
        yield* deploy("f")
        yield* (yield* CatalogEditor).apply(trigger("f"))
        const early = yield* start("/f")
        yield* pass(3000)
        const [later, left] = [yield* start("/f"), yield* start("/f")]
        const unrouted = yield* Effect.forEach(Array(997).fill("/none"), start)
        yield* pass(0)
        expect([yield* statusOf("/f"), yield* statusOf("/readyz"), early.unsafePoll()]).toEqual([503, 503, null])
        yield* Fiber.interrupt(left)
        yield* pass(2000)
        expect([yield* Fiber.join(early), later.unsafePoll()]).toEqual([503, null])
        yield* Deferred.succeed(synced, undefined)
        expect(yield* runToEnd(Fiber.join(later))).toBe(200)
        expect(new Set(yield* Fiber.joinAll(unrouted))).toEqual(new Set([404]))
      }).pipe(Effect.provide(layer))
    })
  )
})

describe("metrics", () => {
  const lines = Effect.map(
    Effect.flatMap(Metrics, ({ scrape }) => scrape),
    ({ text }) => text.split("\n")
  )
  const F = 'function_namespace="default",function_name="f"'
  const slowStatus = ({ url }) => Effect.as(Effect.sleep(30), { status: Number(url.split("?")[1] ?? 200) })

  it.scoped("have Fission's names and labels, and go when their function does", () =>
    Effect.gen(function* () {
      const editor = yield* CatalogEditor
      yield* deploy("f")
      yield* editor.apply(trigger("f", { relativeurl: '/u/{id:[^"]+}' }))
      for (const path of ["/u/1", "/u/2", "/u/3?500", "/none", "/readyz"]) yield* runToEnd(request({ path }))
      yield* runToEnd(invoke("f"))
      const route = 'path="/u/{id:[^\\"]+}",method="GET"'
      const scraped = yield* lines
      expect(scraped).toEqual(
        expect.arrayContaining([
          `fission_function_calls_total{${F},${route},code="200"} 2`,
          `fission_function_calls_total{${F},path="",method="GET",code="200"} 1`,
          `fission_function_errors_total{${F},${route},code="500"} 1`,
          "# TYPE fission_function_overhead_seconds histogram",
          `fission_function_overhead_seconds_bucket{${F},${route},code="200",le="0.025"} 0`,
          `fission_function_overhead_seconds_bucket{${F},${route},code="200",le="0.05"} 2`,
          `fission_function_overhead_seconds_bucket{${F},${route},code="200",le="+Inf"} 2`,
          `fission_function_overhead_seconds_sum{${F},${route},code="200"} 0.06`,
          `fission_function_cold_starts_total{${F}} 1`,
          `fission_function_cold_start_errors_total{${F}} 0`,
          'fission_invocation_failures_total{component="router",reason="route_not_found"} 1',
          "fission_router_routes 1",
          `http_requests_total{${route},code="500"} 1`,
          'http_requests_total{path="/readyz",method="GET",code="200"} 1',
          `http_requests_duration_seconds_count{${route}} 3`,
          `http_requests_in_flight{${route}} 0`,
          `effission_cold_starts_total{${F},reason="first_call"} 1`,
          `effission_function_warm_hits_total{${F}} 3`,
          `effission_function_slots{${F}} 1`,
          `effission_function_pods{${F},state="ready"} 1`,
          'effission_pool_desired_pods{environment_namespace="default",environment_name="node"} 3'
        ])
      )
      expect(scraped.filter((line) => /\/none|errors_total.*code="200"/.test(line))).toEqual([])

      const late = yield* Effect.fork(request({ path: "/u/1" }))
      yield* pass(10)
      expect(yield* lines).toEqual(
        expect.arrayContaining([`http_requests_in_flight{${route}} 1`, `effission_function_active_requests{${F}} 1`])
      )
      yield* editor.remove({ kind: "Function", namespace: "default", name: "f" })
      expect((yield* runToEnd(Fiber.join(late))).status).toBe(200)
      yield* pass(100)
      expect((yield* lines).filter((line) => /function_name=|\/u\//.test(line))).toEqual([])
    }).pipe(stack(slowStatus))
  )

  it.scoped("need no Router, and two instances share none", () =>
    Effect.gen(function* () {
      const withCalls = (count) =>
        Effect.gen(function* () {
          yield* Effect.replicateEffect(runToEnd((yield* deploy("f")).call()), count)
          return (yield* lines).filter((line) => /^(fission_function_cold_starts|http_)/.test(line))
        }).pipe(Effect.provide(Layer.provideMerge(MetricsLive, fakeCore())))
      for (const count of [1, 2])
        expect(yield* withCalls(count)).toEqual([`fission_function_cold_starts_total{${F}} 1`])
    })
  )

  it.scoped("are all in docs/metrics.md", () =>
    Effect.gen(function* () {
      const names = (yield* lines).flatMap((line) => /^# TYPE (\S+)/.exec(line)?.[1] ?? [])
      const manual = readFileSync("docs/metrics.md", "utf8")
      expect(names.length).toBeGreaterThan(20)
      expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([])
    }).pipe(stack(hello))
  )
})

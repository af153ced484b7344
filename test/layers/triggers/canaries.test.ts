import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer } from "effect"
import { Functions, Router } from "../../../src/index.js"
import { CanariesLive } from "../../../src/layers/triggers/Canaries.js"
import { ObjectWriter, WriteFailed } from "../../../src/services/ObjectWriter.js"
import { RouteCounts } from "../../../src/services/RouteCounts.js"
import { pass, runToEnd, settle } from "../../support/core.js"
import { fissionFunction } from "../../support/manifests.js"
import { apply, condition, held, object, onInstance, onStores, problems, start } from "./support.js"

const route = (functionweights = { v1: 100, v2: 0 }) =>
  object("HTTPTrigger", "r", {
    relativeurl: "/r",
    methods: ["GET"],
    functionref: { type: "function-weights", functionweights }
  })
const canary = (spec = {}, annotations = {}, name = "c") =>
  object(
    "CanaryConfig",
    name,
    { trigger: "r", newfunction: "v2", oldfunction: "v1", weightincrement: 50, duration: "20s", ...spec },
    { annotations }
  )
const weights = Effect.map(held("HTTPTrigger", "r"), ({ spec }) => spec.functionref.functionweights)
/** As `50 pending`. */
const progress = Effect.zipWith(weights, held("CanaryConfig", "c"), ({ v2 }, { status }) => `${v2} ${status.status}`)
const ready = (name = "c") => condition("CanaryConfig", name)
const seconds = (count: number) => pass(count * 1000, count * 1000)

describe("in the library", () => {
  /** Gives the function that sends so many calls, of which the new version answers its share as told. */
  const rollOut = (manifest = canary(), limits = {}) =>
    Effect.gen(function* () {
      const [functions, router] = [yield* Functions, yield* Router]
      let answer
      yield* functions.register({ name: "v1", handler: () => Effect.succeed({}) })
      yield* functions.register({ name: "v2", handler: () => answer(), limits })
      yield* apply(route(), manifest)
      yield* pass(100, 100)
      return (calls: number, status: number | (() => unknown) = 200, concurrency = 1) => {
        answer = typeof status === "number" ? () => Effect.succeed({ status }) : status
        return Effect.replicateEffect(router.request({ path: "/r" }), calls, { concurrency })
      }
    })

  it.scoped("a good version takes over step by step, each on a full sample, and the last is measured too", () =>
    Effect.gen(function* () {
      const send = yield* rollOut()
      expect(yield* progress).toBe("50 pending")
      yield* send(20)
      yield* seconds(30)
      expect([yield* progress, yield* ready()]).toEqual([
        "50 pending",
        "False InProgress: v2 gets 50%; the step waits for 20 calls of it"
      ])
      yield* send(80)
      yield* seconds(6)
      yield* send(20)
      yield* seconds(18)
      expect(yield* progress).toBe("100 pending")
      yield* seconds(2)
      expect([yield* weights, yield* progress, yield* ready(), yield* problems]).toEqual([
        { v1: 0, v2: 100 },
        "100 succeeded",
        "True Succeeded: v2 has taken over; at 100%, 0 of 20 calls failed",
        []
      ])
    }).pipe(onInstance())
  )

  it.scoped("a version that fails only at the last step is rolled back within an interval; an edit tries again", () =>
    Effect.gen(function* () {
      const send = yield* rollOut()
      yield* send(100)
      yield* seconds(21)
      expect(yield* progress).toBe("100 pending")
      yield* send(20, 500)
      yield* seconds(5)
      const message = "rolled back to v1: at 100%, 20 of 20 calls failed, which is over 10%"
      expect([yield* weights, yield* progress, yield* problems]).toEqual([{ v1: 100, v2: 0 }, "0 failed", [message]])
      yield* seconds(30)
      expect(yield* progress).toBe("0 failed")
      yield* apply({ ...(yield* held("CanaryConfig", "c")), spec: canary({ weightincrement: 30 }).spec })
      yield* seconds(6)
      expect(yield* progress).toBe("30 pending")
    }).pipe(onInstance())
  )

  it.scoped.each([
    [{}, {}, "100 pending"],
    [{ "effission/canary-count-4xx": "true" }, {}, "0 failed"],
    [{}, { EFFISSION_CANARY_COUNT_4XX: true }, "0 failed"],
    [{ "effission/canary-min-calls": "51" }, {}, "50 pending"]
  ])("50 answers of 404, with %j and %j, leave it at %s", ([annotations, settings, expected]) =>
    Effect.gen(function* () {
      yield* (yield* rollOut(canary({}, annotations)))(100, 404)
      yield* seconds(21)
      expect(yield* progress).toBe(expected)
    }).pipe(onInstance(settings))
  )

  it.scoped("the router's own 429 counts, and a function's does not", () =>
    Effect.gen(function* () {
      const send = yield* rollOut(canary({ weightincrement: 100 }), { concurrency: 1 })
      yield* send(20, 429)
      yield* seconds(6)
      expect(yield* progress).toBe("100 pending")
      const answers = yield* runToEnd(
        send(20, () => Effect.as(Effect.sleep(100), {}), 20),
        100
      )
      const refused = answers.filter(({ status }) => status === 429).length
      yield* seconds(6)
      expect(yield* ready()).toContain(`rolled back to v1: at 100%, ${refused} of 40 calls failed`)
    }).pipe(onInstance({ EFFISSION_QUEUE_MAX: 2 }))
  )

  it.scoped("callers who give up on a version that hangs do not vouch for it", () =>
    Effect.gen(function* () {
      const send = yield* rollOut(canary(), { requestsPerPod: 100, functionTimeout: 600 })
      const callers = yield* Effect.fork(send(100, () => Effect.as(Effect.sleep(24_000), {}), 100))
      yield* seconds(1)
      yield* Fiber.interrupt(callers)
      yield* seconds(25)
      expect(yield* progress).toBe("50 pending")
    }).pipe(onInstance())
  )

  it.scoped.each([
    [canary({ duration: "2d" }), "Invalid: spec.duration must be 1s or more"],
    [canary({ trigger: "x" }), "HTTPTriggerNotFound: HTTPTrigger default/x does not exist"],
    [canary({ newfunction: "v3" }), "FunctionNotFound: Function default/v3 does not exist"],
    [canary({}, { "effission/canary-min-calls": "few" }), "must be a whole number from 1"]
  ])("one that cannot run moves nothing, and says why (%#)", ([manifest, cause]) =>
    Effect.gen(function* () {
      yield* rollOut(manifest)
      expect([yield* progress, yield* ready(), (yield* problems).length]).toEqual([
        "0 pending",
        expect.stringContaining(cause),
        1
      ])
    }).pipe(onInstance())
  )
})

describe("on executors", () => {
  /** Routers with running totals, as `[calls, failures]`. */
  const cluster = (...more) =>
    Effect.gen(function* () {
      const totals = new Map([["a", [1000, 900]]])
      const of = () =>
        Effect.sync(
          () => new Map([...totals].map(([id, [calls, failures]]) => [id, { calls, failures, clientErrors: 0 }]))
        )
      yield* apply(fissionFunction("v1"), fissionFunction("v2"), route(), canary({ weightincrement: 20 }), ...more)
      const Leader = Layer.provide(CanariesLive, Layer.succeed(RouteCounts, { of }))
      return { totals, Leader }
    })

  it.scoped("counts only what is new, across routers that come, go and start again from 0", () =>
    Effect.gen(function* () {
      const { totals, Leader } = yield* cluster()
      yield* start(Leader)
      yield* seconds(1)
      totals.set("a", [1010, 901]).set("b", [500, 500])
      yield* seconds(5)
      totals.set("a", [7, 0]).set("b", [503, 501])
      yield* seconds(5)
      totals.delete("b")
      yield* seconds(10)
      expect(yield* ready()).toBe("False InProgress: v2 gets 40%; at 20%, 2 of 20 calls failed")
    }).pipe(onStores())
  )

  it.scoped("a rate just over the threshold gets its whole interval", () =>
    Effect.gen(function* () {
      const { totals, Leader } = yield* cluster()
      yield* start(Leader)
      yield* seconds(1)
      totals.set("a", [1020, 903])
      yield* seconds(18)
      expect(yield* progress).toBe("20 pending")
      yield* seconds(2)
      expect(yield* progress).toBe("0 failed")
    }).pipe(onStores())
  )

  it.scoped("a new leader goes on from the weight that it finds, and leaves other functions' weights alone", () =>
    Effect.gen(function* () {
      const { totals, Leader } = yield* cluster(fissionFunction("x"), route({ v1: 10, v2: 0, x: 5 }))
      yield* yield* start(Leader)
      yield* start(Leader)
      yield* seconds(1)
      expect(yield* weights).toEqual({ v1: 8, v2: 2, x: 5 })
      totals.set("a", [1100, 900])
      yield* seconds(20)
      expect(yield* weights).toEqual({ v1: 6, v2: 4, x: 5 })
    }).pipe(onStores())
  )

  it.scoped.each([1, 2])("a rollback whose leader ends after %d of its writes is finished by the next", (writes) =>
    Effect.gen(function* () {
      const { totals, Leader } = yield* cluster()
      const writer = yield* ObjectWriter
      let left = Infinity
      const update = (...args) =>
        left-- > 0 ? writer.update(...args) : new WriteFailed({ message: "no Lease", transient: true })
      const stop = yield* start(Layer.provide(Leader, Layer.succeed(ObjectWriter, { ...writer, update })))
      yield* seconds(1)
      left = writes
      totals.set("a", [1100, 1000])
      yield* seconds(6)
      yield* stop
      expect(yield* progress).toBe(writes === 1 ? "20 pending" : "0 pending")
      yield* start(Leader)
      expect(yield* progress).toBe("0 failed")
    }).pipe(onStores())
  )

  it.scoped("a second canary of a route waits until the first is aborted", () =>
    Effect.gen(function* () {
      const { Leader } = yield* cluster(fissionFunction("v3"), canary({ newfunction: "v3" }, {}, "d"))
      yield* start(Leader)
      expect(yield* ready("d")).toBe("False Queued: CanaryConfig c is moving the same route")
      yield* (yield* ObjectWriter).update("CanaryConfig", { namespace: "default", name: "c" }, () => ({
        status: { status: "aborted" }
      }))
      yield* Effect.zipRight(seconds(2), settle)
      expect([yield* ready(), yield* weights]).toEqual([
        expect.stringMatching(/^False Aborted/),
        { v1: 40, v2: 20, v3: 40 }
      ])
    }).pipe(onStores())
  )
})

import { describe, expect, it } from "@effect/vitest"
import { Clock, ConfigProvider, Effect, Layer, TestClock } from "effect"
import { QueueUnavailable } from "../../../src/domain/calls/call.js"
import { Functions, PoolView } from "../../../src/index.js"
import { TriggersOnWorker } from "../../../src/layers/triggers/OnWorker.js"
import { TimersLive } from "../../../src/layers/triggers/Timers.js"
import { CallQueue } from "../../../src/services/CallQueue.js"
import { CatalogEditor } from "../../../src/services/CatalogEditor.js"
import { FakePods } from "../../../src/testing.js"
import { pass, settle } from "../../support/core.js"
import { fissionFunction } from "../../support/manifests.js"
import { apply, condition, deliver, object, onInstance, onStores, problems, start } from "./support.js"

const MINUTE = 60_000
const timer = (cron: string, spec = {}, metadata = {}) =>
  object("TimeTrigger", "f", { cron, functionref: { name: "f" }, ...spec }, metadata)
const state = (type?) => condition("TimeTrigger", "f", type)
const go = (millis: number) => pass(millis, millis)

describe("in the library", () => {
  const register = (options, answer = () => Effect.succeed({})) =>
    Effect.gen(function* () {
      const runs = []
      const handler = (request) =>
        Effect.flatMap(Clock.currentTimeMillis, (at) => (runs.push({ at, ...request }), answer(runs.length)))
      yield* (yield* Functions).register({ name: "f", handler, ...options })
      yield* settle
      return runs
    })
  const tickOf = ({ headers }) => headers["x-fission-timer-scheduled-time"].slice(11, 19)

  it.scoped("a tick is a call with Fission's headers and its time, and the conditions tell of it", () =>
    Effect.gen(function* () {
      const runs = yield* register({})
      yield* apply(timer("TZ=UTC */5 * * * *", { method: "put", subpath: "/grüße?a=1" }))
      expect([yield* state("Scheduled"), yield* state()]).toEqual(
        Array(2).fill("True CronRegistered: the schedule TZ=UTC */5 * * * * is registered")
      )
      yield* pass(10 * MINUTE, MINUTE)
      expect(runs.map(tickOf)).toEqual(["00:05:00", "00:10:00"])
      expect(runs[0]).toMatchObject({ at: 5 * MINUTE, method: "PUT", url: "/gr%C3%BC%C3%9Fe?a=1" })
      expect(runs[0].headers).toMatchObject({ "x-fission-timer-name": "f", "x-fission-invocation-attempt": "1" })
      expect(yield* state("LastRun")).toBe("True Succeeded: 1970-01-01T00:10:00Z: succeeded with 200")
    }).pipe(onInstance())
  )

  it.scoped("runs neither overlap nor pile up: the latest tick follows a slow run", () =>
    Effect.gen(function* () {
      const slowOnce = (count) => Effect.as(Effect.sleep(count === 1 ? 35_000 : 0), {})
      const runs = yield* register({ schedule: "@every 10s", limits: { requestsPerPod: 5 } }, slowOnce)
      yield* pass(30_000, 5000)
      expect(yield* state("LastRun")).toBe("Unknown Running: 1970-01-01T00:00:10Z: running")
      yield* pass(20_000, 5000)
      expect(runs.map((run) => `${tickOf(run)} at ${run.at / 1000}`)).toEqual([
        "00:00:10 at 10",
        "00:00:40 at 45",
        "00:00:50 at 50"
      ])
    }).pipe(onInstance())
  )

  it.scoped("a failed run is tried again, and is a problem until one succeeds", () =>
    Effect.gen(function* () {
      const runs = yield* register({ schedule: "@every 1m" }, (n) => Effect.succeed({ status: n <= 3 ? 500 : 200 }))
      yield* go(MINUTE)
      yield* pass(10_000, 1000)
      expect(runs.map(tickOf)).toEqual(Array(3).fill("00:01:00"))
      expect(yield* problems).toContain("its last run failed after 3 attempts: status 500")
      yield* go(50_000)
      expect([runs.length, (yield* problems).filter((it) => it.includes("last run"))]).toEqual([4, []])
    }).pipe(onInstance())
  )

  it.scoped.each([{}, { idletimeout: 5 }, { onceOnly: true }])(
    "with %j a tick meets no cold start, and no pod stays between ticks",
    (limits) =>
      Effect.gen(function* () {
        const pods = yield* FakePods
        const view = yield* PoolView
        const reasons = []
        yield* view.subscribe((event) => event._tag === "ColdStart" && reasons.push(event.reason._tag))
        const runs = yield* register({ schedule: "@every 10m", limits })
        for (const tick of [1, 2]) {
          yield* TestClock.setTime((10 * tick - 1) * MINUTE)
          expect(pods.list()).toEqual([])
          yield* pass(50_000, 10_000)
          expect(pods.list()).toHaveLength(1)
          yield* pass(20_000, 5000)
        }
        expect([reasons, runs.map(({ at }) => at / MINUTE)]).toEqual([
          ["TimerDue", "TimerDue"],
          [10, 20]
        ])
        expect(view.functions()[0].coldCalls).toBe(0)
      }).pipe(onInstance())
  )

  it.scoped("says what is wrong with a timer, until it is put right", () =>
    Effect.gen(function* () {
      yield* apply(timer("0 0 * * 7"))
      expect(yield* state("Scheduled")).toMatch(/^False InvalidCron: spec.cron has "7" as its weekday/)
      yield* apply(timer("@hourly"))
      expect([yield* state(), yield* problems]).toEqual([
        "False FunctionNotFound: Function default/f does not exist",
        ["Function default/f does not exist"]
      ])
      yield* register({})
      yield* go(2000)
      expect([yield* state(), yield* problems]).toEqual([expect.stringMatching(/^True/), []])
      const refused = yield* Effect.flip(register({ name: "g", schedule: "daily" }))
      expect(refused.message).toMatch(/^the schedule of g must have five fields/)
    }).pipe(onInstance())
  )

  it.scoped("a timer whose calls could never be run queues none, and says why", () =>
    Effect.gen(function* () {
      yield* register({})
      for (const [spec, cause] of [
        [{ functionref: { name: "default/f" } }, /^False Invalid: spec.functionref.name must be the name of/],
        [{ subpath: "/v2/specialize" }, /^False Invalid: spec.subpath .* take for its own/]
      ]) {
        yield* apply(timer("@every 1s", spec))
        yield* pass(3000, 1000)
        expect(yield* state()).toMatch(cause)
        expect(yield* (yield* CallQueue).list({}, 10)).toEqual([])
      }
    }).pipe(onInstance())
  )

  it.scoped("timers that are off are held, with no pod, and say so", () =>
    Effect.gen(function* () {
      const runs = yield* register({ schedule: "@every 1s" })
      yield* pass(5000, 1000)
      expect([runs, (yield* FakePods).list(), yield* problems]).toEqual([[], [], [expect.stringContaining("held")]])
    }).pipe(onInstance({ EFFISSION_TIMERS: false }))
  )
})

describe("on workers", () => {
  const minutes = Effect.map(deliver, (requests) => requests.map(({ headers }) => Date.parse(headers[3]) / MINUTE))

  /** Other workers get their turn between a read and the write that follows it. */
  const through = (change) =>
    Layer.provide(
      TimersLive,
      Layer.effect(
        CallQueue,
        Effect.map(CallQueue, (queue) => ({ ...queue, ...change(queue) }))
      )
    )
  const Racing = through((queue) => ({
    records: (prefix) => Effect.zipLeft(queue.records(prefix), Effect.repeatN(Effect.yieldNow(), 3)),
    subscribe: () => Effect.void
  }))

  it.scoped("each tick is stored once by three of them, as they come and go", () =>
    Effect.gen(function* () {
      yield* apply(fissionFunction("f"), timer("@every 1m"))
      const stops = yield* Effect.replicateEffect(start(Racing), 3)
      for (let minute = 1; minute <= 4; minute++) {
        yield* go(MINUTE)
        expect(yield* minutes).toEqual([minute])
        yield* stops.shift()
        stops.push(yield* start(Racing))
        expect(yield* minutes).toEqual([])
      }
    }).pipe(onStores())
  )

  it.scoped("after downtime the latest missed tick runs once, even if it is the first", () =>
    Effect.gen(function* () {
      yield* apply(timer("@every 1m"))
      yield* yield* start(TimersLive)
      yield* go(7.5 * MINUTE)
      yield* Effect.replicateEffect(start(Racing), 2)
      expect([yield* minutes, yield* minutes]).toEqual([[7], []])
    }).pipe(onStores())
  )

  it.scoped.each([
    ["is new to us", () => Effect.void],
    ["had another schedule", () => Effect.flatten(Effect.zipRight(apply(timer("@every 1h")), start(TimersLive)))],
    [
      "had a namesake",
      () => Effect.flatten(Effect.zipRight(apply(timer("@every 1m", {}, { uid: "old" })), start(TimersLive)))
    ],
    [
      "was switched off meanwhile",
      () =>
        Effect.gen(function* () {
          yield* apply(timer("@every 1m"))
          yield* yield* start(TimersLive)
          const off = ConfigProvider.fromJson({ EFFISSION_TIMERS: "false" })
          yield* yield* Effect.withConfigProvider(start(TriggersOnWorker), off)
        })
    ]
  ])("a timer that %s replays no tick", ([, before]) =>
    Effect.gen(function* () {
      yield* before()
      yield* apply(timer("@every 1m"))
      yield* go(7.5 * MINUTE)
      yield* start(TimersLive)
      expect(yield* minutes).toEqual([])
      yield* go(MINUTE / 2)
      expect(yield* minutes).toEqual([8])
    }).pipe(onStores())
  )

  it.scoped("a tick waits while the queue is away, and a write whose answer is lost is not made again", () =>
    Effect.gen(function* () {
      let fault
      const down = new QueueUnavailable({ message: "no database" })
      yield* apply(fissionFunction("f"), timer("@every 1m"))
      yield* start(
        through((queue) => ({
          swapRecord: (swap) =>
            fault === "down" ? down : Effect.tap(queue.swapRecord(swap), () => (fault === "deaf" ? down : Effect.void))
        }))
      )
      fault = "down"
      yield* go(MINUTE)
      expect([yield* minutes, yield* state()]).toEqual([[], "False QueueUnavailable: its ticks wait: no database"])
      fault = "deaf"
      yield* go(1000)
      expect(yield* minutes).toEqual([1])
      yield* pass(3000, 1000)
      expect([yield* minutes, yield* problems]).toEqual([[], []])
    }).pipe(onStores())
  )

  it.scoped("a removed timer stops, and its record goes in time", () =>
    Effect.gen(function* () {
      const queue = yield* CallQueue
      yield* apply(timer("@every 1m"))
      yield* start(TimersLive)
      yield* (yield* CatalogEditor).remove({ kind: "TimeTrigger", namespace: "default", name: "f" })
      yield* go(60 * MINUTE)
      expect([yield* minutes, [...(yield* queue.records(""))]]).toEqual([
        [],
        [["TimeTrigger/default/f/", expect.stringMatching(/^{"format":1,"uid":"\w+","cron":"@every 1m","handled":0}$/)]]
      ])
      yield* go(60 * MINUTE)
      expect((yield* queue.records("")).size).toBe(0)
    }).pipe(onStores())
  )
})

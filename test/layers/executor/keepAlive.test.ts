import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { describeReason } from "../../../src/domain/observe/events.js"
import { FakePods } from "../../../src/layers/memory/FakePods.js"
import { CatalogEditor } from "../../../src/services/CatalogEditor.js"
import { Problems } from "../../../src/services/Problems.js"
import { deploy, fakeCore, pass, runToEnd, settle } from "../../support/core.js"
import { environment, fissionFunction, literalPackage } from "../../support/manifests.js"

const SECOND = 1000
const learning = fakeCore({ EFFISSION_IDLE_POLICY: "learned" })
const policy = (name) => ({ annotations: { "effission/idle-policy": name } })
const apply = (...manifests) => Effect.flatMap(CatalogEditor, (editor) => editor.apply(...manifests))
const wait = (seconds) => pass(seconds * SECOND, (seconds * SECOND) / 4)

/** Ends on a call. */
const callEvery = (fn, seconds, times) =>
  Effect.gen(function* () {
    for (yield* fn.call(); times > 1; times--) yield* Effect.zipRight(wait(seconds), fn.call())
  })

describe("the learned idle policy", () => {
  it.scoped("has a pod only around each call of a function that is called every five minutes, and says why", () =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello", { concurrency: 1 })
      yield* callEvery(fn, 300, 3)
      expect([fn.starts(), fn.status().coldCalls]).toEqual([["FirstCall", "AfterIdle", "CallExpected"], 2])
      yield* wait(30)
      expect(fn.pods()).toHaveLength(0)
      yield* wait(270)
      expect(fn.pods()).toHaveLength(1)
      expect(fn.events.slice(-2).map(({ reason }) => describeReason(reason))).toEqual([
        expect.stringMatching(/^idle, and no call is expected for 5 min$/),
        expect.stringMatching(/^expected a call in \d+ s$/)
      ])
      // The calls have stopped. It tries once, and no more.
      yield* pass(3600 * SECOND)
      expect([fn.pods(), fn.starts().length]).toEqual([[], 4])
    }).pipe(Effect.provide(learning))
  )

  it.scoped("starts early enough a pod that takes long to come", () =>
    Effect.gen(function* () {
      const pods = yield* FakePods
      pods.script({
        claim: (_, progress) =>
          Effect.delay(
            Effect.sync(() => progress.timed("waitMs", 50_000)),
            50_000
          )
      })
      const fn = yield* deploy("hello")
      for (let count = 0; count < 3; count++) {
        yield* runToEnd(fn.call(), 1000)
        yield* pass(300 * SECOND, 5000)
      }
      expect([fn.status().pods.length, fn.status().starting]).toEqual([1, 0])
    }).pipe(Effect.provide(learning))
  )

  it.scoped("takes calls that are refused for no gap", () =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello")
      yield* fn.call()
      yield* apply(fissionFunction("hello", { secrets: [{ name: "missing", namespace: "default" }] }))
      for (let count = 0; count < 30; count++) yield* Effect.zipRight(Effect.flip(fn.call()), wait(1))
      yield* apply(fissionFunction("hello"))
      yield* fn.call()
      yield* wait(110)
      expect(fn.pods()).toHaveLength(1)
      yield* wait(12)
      expect(fn.ends().at(-1)).toBe("Idle")
    }).pipe(Effect.provide(learning))
  )

  it.scoped("keeps the last pod past idletimeout for calls that come soon after it, and no other pod", () =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello", { idletimeout: 10 })
      yield* callEvery(fn, 25, 3)
      yield* runToEnd(Effect.all([fn.call(2000), fn.call(2000)], { concurrency: 2 }), 100)
      expect(fn.pods()).toHaveLength(2)
      yield* wait(20)
      expect([fn.pods().length, fn.starts()]).toEqual([1, ["FirstCall", "AfterIdle", "AllPodsBusy"]])
    }).pipe(Effect.provide(learning))
  )

  it.scoped("goes by idletimeout while it has seen no gap, and takes a long call for none", () =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello", { idletimeout: 30, requestsPerPod: 2 })
      const long = yield* Effect.fork(fn.call(50 * SECOND))
      yield* callEvery(fn, 20, 3)
      yield* wait(10)
      yield* Fiber.join(long)
      yield* wait(29)
      expect(fn.ends()).toEqual([])
      yield* wait(2)
      expect(fn.ends()).toEqual(["Idle"])
    }).pipe(Effect.provide(learning))
  )

  it.scoped("gives a pod that only awaits a call to one that waits, and starts none under a full quota", () =>
    Effect.gen(function* () {
      const pods = yield* FakePods
      pods.script({
        claim: (_, progress) =>
          Effect.gen(function* () {
            while (pods.list().length >= 2) yield* Effect.sleep(progress.makeRoom() ? 10 : 500)
          })
      })
      const [periodic, busy] = [yield* deploy("periodic"), yield* deploy("busy")]
      yield* callEvery(periodic, 400, 2)
      yield* wait(399)
      expect(periodic.starts().at(-1)).toBe("CallExpected")
      // A function that is being served takes no other's last pod, unless that one is there on a guess.
      yield* runToEnd(Effect.all([busy.call(3000), busy.call(3000)], { concurrency: 2 }), 250)
      expect([periodic.ends().at(-1), busy.pods().length]).toEqual(["MadeRoom", 2])

      yield* runToEnd(periodic.call(), 250)
      yield* wait(350)
      yield* Effect.fork(Effect.all([busy.call(59_000), busy.call(59_000)], { concurrency: 2 }))
      yield* pass(2000, 250)
      const starts = periodic.starts()
      yield* wait(50)
      expect([busy.status().activeRequests, periodic.status().starting, periodic.starts()]).toEqual([2, 0, starts])
    }).pipe(Effect.provide(learning))
  )

  it.scoped.each([
    [{}, {}, 3],
    [{}, policy("learned"), 2],
    [{ EFFISSION_IDLE_POLICY: "learned" }, policy("fixed"), 3]
  ])("follows the annotation over the setting: %j", ([settings, metadata, coldCalls]) =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello", {}, metadata)
      yield* callEvery(fn, 200, 3)
      expect(fn.status().coldCalls).toBe(coldCalls)
    }).pipe(Effect.provide(fakeCore(settings)))
  )

  it.scoped("starts no pod once the annotation has turned it off, and warns of one that it cannot read", () =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello")
      yield* callEvery(fn, 200, 2)
      yield* wait(30)
      yield* apply(fissionFunction("hello", {}, policy("fixed")))
      yield* wait(200)
      expect(fn.starts()).toHaveLength(2)
      yield* apply(fissionFunction("hello", {}, policy("clever")))
      expect((yield* Problems).list()).toMatchObject([
        { message: expect.stringContaining("neither fixed nor learned") }
      ])
    }).pipe(Effect.provide(learning))
  )
})

it.scoped("a pool's ceiling that cannot be read is a warning until it is mended", () =>
  Effect.gen(function* () {
    const withCeiling = (text) => environment("node", {}, { annotations: { "effission/pool-max": text } })
    yield* apply(withCeiling("many"))
    expect((yield* Problems).list()).toMatchObject([
      { kind: "Environment", severity: "warning", message: expect.stringContaining("pool-max is no whole number") }
    ])
    yield* apply(withCeiling("20"))
    expect((yield* Problems).list()).toEqual([])
  }).pipe(Effect.provide(fakeCore()))
)

describe("a new revision", () => {
  const update = (code) => Effect.zipRight(apply(literalPackage("hello", code)), settle)
  const codes = (fn) => fn.pods().map(({ blueprint }) => atob(blueprint.archive.literal))

  it.scoped("has as many pods at once as were busy, before any call", () =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello")
      const calls = [1, 1, 20, 20, 20].map((seconds) => fn.call(seconds * SECOND))
      yield* Effect.fork(Effect.all(calls, { concurrency: "unbounded" }))
      yield* pass(10 * SECOND, 100)
      expect([fn.pods().length, fn.status().activeRequests]).toEqual([5, 3])
      yield* update("two")
      expect(codes(fn)).toEqual(["one", "one", "one", "two", "two", "two"])
      // The second change of one deploy.
      yield* update("three")
      expect(codes(fn).slice(3)).toEqual(["three", "three", "three"])
      const { coldCalls } = fn.status()
      yield* fn.call()
      expect([fn.status().coldCalls, fn.starts().at(-1)]).toEqual([coldCalls, "NewRevision"])
    }).pipe(Effect.provide(fakeCore()))
  )

  it.scoped("replaces a pod that awaits an expected call", () =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello")
      yield* callEvery(fn, 300, 3)
      yield* wait(299)
      yield* update("two")
      expect(codes(fn)).toEqual(["two"])
      yield* wait(1)
      yield* fn.call()
      expect(fn.status().coldCalls).toBe(2)
    }).pipe(Effect.provide(learning))
  )

  it.scoped.each([
    [30, ["two"]],
    [90, []]
  ])("of a function that was last called this long ago has these pods: %j", ([seconds, expected]) =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello")
      yield* fn.call()
      yield* wait(seconds)
      yield* update("two")
      expect(codes(fn)).toEqual(expected)
    }).pipe(Effect.provide(fakeCore()))
  )
})

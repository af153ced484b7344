import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as TestClock from "effect/TestClock"
import fc from "fast-check"
import { SpecializationFailed } from "../../../src/domain/errors.js"
import { HistoryLog } from "../../../src/domain/observe/history.js"
import { FakePods } from "../../../src/layers/memory/FakePods.js"
import { CatalogEditor } from "../../../src/services/CatalogEditor.js"
import { History } from "../../../src/services/History.js"
import { call, define, Pools } from "../../http/admin/site.js"

const entries = Effect.map(History, (history) => history.newestFirst())

it("keeps the newest entries within both bounds", () => {
  const step = fc.record({ name: fc.constantFrom("a", "b", "c", "d"), forget: fc.integer({ min: 0, max: 9 }) })
  const property = fc.property(fc.array(step, { maxLength: 80, size: "max" }), (steps) => {
    const log = new HistoryLog(3, 7)
    let model = []
    for (const [time, { name, forget }] of steps.entries()) {
      const entry = { namespace: "n", name, time }
      if (forget === 0) log.forget(entry)
      else log.add(entry)
      const own = forget === 0 ? [] : [entry, ...model].filter((it) => it.name === name).slice(0, 3)
      model = [entry, ...model].filter((it) => it.name !== name || own.includes(it)).slice(0, 7)
      expect(log.newestFirst()).toEqual(model)
    }
  })
  fc.assert(property, { seed: 7 })
})

it.effect("tells why each pod came and went", () =>
  Effect.gen(function* () {
    yield* define("hello", { idletimeout: 30 })
    yield* Effect.repeatN(call("hello"), 2)
    yield* TestClock.adjust("1 minute")
    yield* call("hello")
    expect(yield* entries).toMatchObject([
      { event: "coldStart", reason: "AfterIdle", pod: "node-2", time: "1970-01-01T00:01:00.000Z" },
      { event: "podEnded", reason: "Idle", pod: "node-1", calls: 3 },
      { event: "coldStart", why: "first call", pod: "node-1", namespace: "default", name: "hello" }
    ])
  }).pipe(Effect.provide(Pools))
)

it.effect("keeps a failure's cause, short and without secrets", () =>
  Effect.gen(function* () {
    const message = `cannot fetch https://store/a.zip?sig=s3cret ${"x".repeat(100_000)}`
    ;(yield* FakePods).script({ specialize: () => new SpecializationFailed({ message }) })
    yield* define("hello")
    yield* Effect.flip(call("hello"))
    const [{ event, error }] = yield* entries
    expect([event, error.length]).toEqual(["coldStartFailed", 2001])
    expect(error).toContain("cannot fetch https://store/a.zip?<redacted> xxx")
  }).pipe(Effect.provide(Pools))
)

it.effect("forgets a function that is removed, or replaced by another of its name", () =>
  Effect.gen(function* () {
    for (const name of ["removed", "replaced", "kept"]) yield* Effect.zipRight(define(name), call(name))
    yield* (yield* CatalogEditor).remove({ kind: "Function", namespace: "default", name: "removed" })
    yield* define("replaced", {}, { uid: "another" })
    yield* TestClock.adjust("1 second")
    expect((yield* entries).map(({ name, reason }) => `${name} ${reason}`)).toEqual([
      "replaced NewRevision",
      "kept FirstCall"
    ])
  }).pipe(Effect.provide(Pools))
)

import { assert, describe, it } from "@effect/vitest"
import { Effect, Exit, Fiber, Layer, Option, Scope } from "effect"
import { NamespaceUnavailable } from "../../../src/domain/errors.js"
import { DrainOnClose } from "../../../src/layers/executor/shutdown.js"
import { FakePods } from "../../../src/layers/memory/FakePods.js"
import { CatalogEditor } from "../../../src/services/CatalogEditor.js"
import { Executor } from "../../../src/services/Executor.js"
import { Namespaces } from "../../../src/services/Namespaces.js"
import { PodListers } from "../../../src/services/PodListers.js"
import { Problems } from "../../../src/services/Problems.js"
import { WarmPools } from "../../../src/services/WarmPools.js"
import { deploy, fakeCore, pass, runToEnd, settle } from "../../support/core.js"
import { literalPackage } from "../../support/manifests.js"

describe("the reaper", () => {
  it.scoped("a call longer than idletimeout survives, and the idle clock starts at its end", () =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello", { idletimeout: 10 })
      yield* Effect.fork(fn.call(30_000))
      yield* pass(39_000, 1000)
      assert.lengthOf(fn.pods(), 1)
      yield* pass(1000, 1000)
      assert.isEmpty(fn.pods())
      yield* fn.call()
      assert.deepStrictEqual([fn.ends(), fn.starts()], [["Idle"], ["FirstCall", "AfterIdle"]])
    }).pipe(Effect.provide(fakeCore()))
  )

  it.scoped("idletimeout 0 means five seconds, as in Fission", () =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello", { idletimeout: 0 })
      yield* fn.call()
      yield* pass(4000, 1000)
      assert.lengthOf(fn.pods(), 1)
      yield* pass(1000, 1000)
      assert.isEmpty(fn.pods())
    }).pipe(Effect.provide(fakeCore()))
  )

  it.scoped("surplus pods idle out under light traffic, down to retainPods", () =>
    Effect.gen(function* () {
      const fn = yield* deploy("hello", { idletimeout: 10, retainPods: 2 })
      yield* runToEnd(Effect.all(Array(4).fill(fn.call(2000)), { concurrency: 4 }), 50)
      assert.lengthOf(fn.pods(), 4)
      for (let call = 0; call < 12; call++) yield* Effect.zipRight(fn.call(), pass(1000, 1000))
      assert.lengthOf(fn.pods(), 2)
      yield* pass(600_000)
      assert.lengthOf(fn.pods(), 2)
      yield* (yield* CatalogEditor).remove({ kind: "Function", namespace: "default", name: "hello" })
      yield* settle
      assert.isEmpty(fn.pods())
      assert.isUndefined(fn.status())
    }).pipe(Effect.provide(fakeCore()))
  )

  for (const [stream, seconds] of [
    [false, 21],
    [true, 300]
  ] as const) {
    it.scoped(`a drain gives ${stream ? "a stream the ceiling" : "a call its timeout"}, and no more`, () =>
      Effect.gen(function* () {
        const fn = yield* deploy("hello", { functionTimeout: 20 })
        const scope = yield* Scope.make()
        const lease = yield* Scope.extend((yield* Executor).acquire(fn.key), scope)
        yield* (yield* CatalogEditor).apply(literalPackage("hello", "two"))
        if (stream) lease.markStream()
        yield* pass((seconds - 1) * 1000)
        const isThere = () => fn.pods().some(({ uid }) => uid === lease.pod.uid)
        assert.isTrue(isThere())
        yield* pass(1000, 1000)
        assert.isFalse(isThere())
        assert.isFalse(lease.mayConnect())
        yield* Scope.close(scope, Exit.void)
        assert.deepStrictEqual([fn.status().activeRequests, fn.ends().at(-1)], [0, "NewRevision"])
      }).pipe(Effect.provide(fakeCore()))
    )
  }

  it.scoped("shutdown refuses new calls and waits for running ones", () =>
    Effect.gen(function* () {
      const scope = yield* Scope.make()
      yield* Layer.buildWithScope(DrainOnClose, scope)
      const fn = yield* deploy("hello")
      yield* Effect.fork(fn.call(3000))
      yield* settle
      const closing = yield* Effect.fork(Scope.close(scope, Exit.void))
      yield* pass(2000)
      assert.strictEqual((yield* Effect.flip(fn.call()))._tag, "ExecutorUnavailable")
      assert.isNull(closing.unsafePoll())
      yield* pass(1000)
      yield* Fiber.join(closing)
      assert.deepStrictEqual([fn.pods(), fn.ends()], [[], ["Shutdown"]])
    }).pipe(Effect.provide(fakeCore()))
  )
})

describe("namespaces", () => {
  it.scoped("removal drains first, then leaves no pod, pool or lister; adding it again works", () =>
    Effect.gen(function* () {
      const namespaces = yield* Namespaces
      const listers = yield* PodListers
      const stays = yield* deploy("hello")
      const fn = yield* deploy("hello", {}, { namespace: "team" })
      const running = yield* Effect.fork(fn.call(3000))
      yield* settle
      const removal = yield* Effect.fork(namespaces.remove("team"))
      yield* pass(2000)
      assert.strictEqual((yield* Effect.flip(fn.call()))._tag, "NamespaceUnavailable")
      assert.deepInclude(namespaces.list(), { name: "team", state: "draining" })
      assert(Option.isSome(listers.get("team")))
      yield* pass(1000)
      yield* Effect.all([Fiber.join(running), Fiber.join(removal), stays.call()])
      assert.deepStrictEqual([fn.pods(), fn.ends()], [[], ["NamespaceRemoved"]])
      assert(Option.isNone(listers.get("team")))
      assert.deepStrictEqual(
        (yield* WarmPools).status().map((pool) => pool.namespace),
        ["default"]
      )
      yield* namespaces.add("team")
      yield* fn.call()
    }).pipe(Effect.provide(fakeCore()))
  )

  it.scoped("added again while it drains, it serves once the old pods are gone", () =>
    Effect.gen(function* () {
      const namespaces = yield* Namespaces
      const fn = yield* deploy("hello")
      const running = yield* Effect.fork(fn.call(3000))
      yield* settle
      yield* Effect.fork(namespaces.remove("default"))
      yield* settle
      yield* Effect.fork(namespaces.add("default"))
      yield* settle
      assert.notStrictEqual(yield* runToEnd(fn.call(), 500), yield* Fiber.join(running))
      assert.deepStrictEqual(namespaces.list(), [{ name: "default", state: "ready" }])
      assert(Option.isSome((yield* PodListers).get("default")))
    }).pipe(Effect.provide(fakeCore()))
  )

  it.scoped("a call waits for a namespace that is still opening", () =>
    Effect.gen(function* () {
      ;(yield* FakePods).script({ open: () => Effect.sleep(2000) })
      const fn = yield* deploy("hello")
      assert.deepStrictEqual((yield* Namespaces).list(), [{ name: "default", state: "starting" }])
      assert.isString(yield* runToEnd(fn.call(), 500))
    }).pipe(Effect.provide(fakeCore()))
  )

  it.scoped("a forbidden namespace is a problem of its own, and is tried again", () =>
    Effect.gen(function* () {
      const pods = yield* FakePods
      const problems = yield* Problems
      const forbidden = new NamespaceUnavailable({ namespace: "locked", message: "pods is forbidden" })
      pods.script({ open: (namespace) => (namespace === "locked" ? forbidden : Effect.void) })
      const locked = yield* deploy("hello", {}, { namespace: "locked" })
      const open = yield* deploy("hello")
      yield* (yield* Namespaces).synced
      assert.strictEqual(yield* Effect.flip(locked.call()), forbidden)
      assert.deepStrictEqual(problems.list(), [
        { kind: "Namespace", namespace: "", name: "locked", message: "pods is forbidden" }
      ])
      assert(Option.isNone((yield* PodListers).get("locked")))
      yield* open.call()
      pods.script({ open: () => Effect.void })
      yield* pass(1000, 1000)
      yield* locked.call()
      assert.isEmpty(problems.list())
    }).pipe(Effect.provide(fakeCore()))
  )
})

import { assert, describe, it } from "@effect/vitest"
import { Context, Effect, Layer, Logger, Option } from "effect"
import { onTestFinished, vi } from "vitest"
import {
  Catalog,
  CatalogEditor,
  Executor,
  Functions,
  layer,
  PoolView,
  Router,
  serveRouter,
  WarmPools
} from "../../../src/index.js"
import { FakePods, FakeWarmPools, MemoryPodClient, PodHandlers, testLayer } from "../../../src/testing.js"
import { pass, quietly, settle } from "../../support/core.js"
import { tempFolder } from "../../support/folder.js"
import { environment, fissionFunction, literalPackage, trigger } from "../../support/manifests.js"
import { descendantsOf } from "../../support/processes.js"

const invoke = (name) => Effect.flatMap(Router, (router) => Effect.map(router.invoke(name), ({ text }) => text))
const apply = (...manifests) => Effect.flatMap(CatalogEditor, (editor) => editor.apply(...manifests))
const register = (name, more = {}) =>
  Effect.flatMap(Functions, (it) => it.register({ name, handler: () => Effect.succeed({ body: "handler" }), ...more }))
const CODE = 'module.exports = async () => ({ status: 200, body: "process" })'
const objects = [environment("node", { poolsize: 0 }), literalPackage("code", CODE), fissionFunction("code")]
const fakes = Layer.provideMerge(testLayer(), quietly())

describe("layer()", () => {
  it.scopedLive("with only handlers starts no process and needs no temporary folder, until other code comes", () =>
    Effect.gen(function* () {
      const before = descendantsOf(process.pid)
      const tmp = tempFolder()
      vi.stubEnv("TMPDIR", `${tmp}/absent`)
      onTestFinished(() => void vi.unstubAllEnvs())
      yield* Effect.gen(function* () {
        yield* register("f")
        assert.strictEqual(yield* invoke("f"), "handler")
        assert.deepStrictEqual(descendantsOf(process.pid), before)
        yield* apply(...objects)
        assert.match((yield* Effect.flip(invoke("code"))).message, /cannot make a temporary folder.*absent/)
        vi.stubEnv("TMPDIR", tmp)
        yield* apply(fissionFunction("code", { concurrency: 3 }))
        assert.strictEqual(yield* invoke("code"), "process")
      }).pipe(Effect.scoped, Effect.provide(Layer.provide(layer(), quietly())))
      assert.deepStrictEqual(descendantsOf(process.pid), before)
    })
  )

  it.scopedLive("runs all but handlers on the back end that it is given, with the host's services", () => {
    const Word = Context.GenericTag<string>("Word")
    const handlers = Layer.effect(
      PodHandlers,
      Effect.map(Effect.all([Word, Catalog, FakePods]), ([word, catalog, pods]) => ({
        get: () => Option.some(() => Effect.succeed({ body: `${word} ${[...catalog.namespaces()]} ${pods.claimed()}` }))
      }))
    )
    const backend = Layer.merge(Layer.provide(MemoryPodClient, handlers), Layer.effect(WarmPools, WarmPools))
    const host = Layer.mergeAll(FakeWarmPools, Layer.succeed(Word, "mine"), quietly())
    return Effect.gen(function* () {
      yield* Effect.zipRight(register("f"), apply(...objects))
      assert.deepStrictEqual([yield* invoke("f"), yield* invoke("code")], ["handler", "mine default 1"])
    }).pipe(Effect.provide(Layer.provide(layer({ backend }), host)))
  })

  it.scoped("leaves the host its own back end's services, and has that back end record that a pod drains", () => {
    const host = Layer.merge(FakeWarmPools, quietly())
    return Effect.gen(function* () {
      yield* apply(...objects)
      const { metadata } = yield* (yield* Catalog).get("Function", { namespace: "default", name: "code" })
      yield* (yield* Executor).acquire(metadata)
      yield* Effect.zipRight(apply(literalPackage("code", `${CODE};`)), settle)
      assert.deepStrictEqual(
        (yield* FakePods).list().map(({ draining }) => draining),
        [true, undefined]
      )
    }).pipe(
      Effect.scoped,
      Effect.provide(Layer.provideMerge(layer({ backend: Layer.effect(WarmPools, WarmPools) }), host))
    )
  })

  it.scopedLive("says so when a back end is provided to it in vain", () => {
    const lines = []
    const logger = Logger.replace(
      Logger.defaultLogger,
      Logger.make(({ message }) => lines.push(String(message)))
    )
    return Effect.sync(() => assert.match(lines.join(), /not used: pass it as layer\(\{ backend \}\)/)).pipe(
      Effect.provide(layer().pipe(Layer.provide(FakeWarmPools), Layer.provide(logger)))
    )
  })
})

describe("a Router of the host's", () => {
  const listen = (router) =>
    serveRouter({ host: "127.0.0.1", port: 0 }).pipe(
      Effect.provideService(Router, router),
      Effect.map(
        ({ port }) =>
          (path, init?) =>
            Effect.promise(async () => {
              const response = await fetch(`http://127.0.0.1:${port}${path}`, init)
              return [response.status, await response.text()]
            })
      )
    )

  it.scopedLive("gets every request of the listener, and its failures are answers", () =>
    Effect.gen(function* () {
      const real = yield* Router
      const handler = ({ body }) => Effect.succeed({ body })
      yield* register("f", { handler, route: { relativeurl: "/f", methods: ["POST"] } })
      const request = (it) => (it.path === "/die" ? Effect.die("no") : real.request({ ...it, path: it.path.slice(3) }))
      const ask = yield* listen({ ...real, request })
      assert.deepStrictEqual(yield* ask("/v1/f", { method: "POST", body: "echo" }), [200, "echo"])
      assert.strictEqual((yield* ask("/die"))[0], 500)
      assert.strictEqual((yield* ask("/v1/f", { method: "POST", body: "x".repeat(17 * 2 ** 20) }))[0], 413)
    }).pipe(Effect.provide(fakes))
  )
})

describe("listeners", () => {
  it.scoped("of the Catalog see changes in order, though one of them applies another", () =>
    Effect.gen(function* () {
      const [catalog, editor, router] = yield* Effect.all([Catalog, CatalogEditor, Router])
      yield* register("f")
      const at = (relativeurl) => trigger("t", { relativeurl, functionref: { name: "f" } })
      const pathsOf = (changes) => changes.flatMap(({ after }) => after?.spec?.relativeurl ?? [])
      const seen = []
      yield* catalog.subscribe((changes) => pathsOf(changes)[0] === "/old" && Effect.runSync(editor.apply(at("/new"))))
      yield* catalog.subscribe((changes) => seen.push(...pathsOf(changes)))
      yield* editor.apply(at("/old"))
      assert.deepStrictEqual(seen, ["/old", "/new"])
      const statuses = yield* Effect.forEach(["/old", "/new"], (path) => router.request({ path }))
      assert.deepStrictEqual([statuses[0].status, statuses[1].status], [404, 200])
    }).pipe(Effect.provide(fakes))
  )

  it.scoped("of the Catalog cannot answer changes with changes for ever", () =>
    Effect.gen(function* () {
      const [catalog, editor] = yield* Effect.all([Catalog, CatalogEditor])
      let count = 0
      const next = () => editor.apply({ kind: "ConfigMap", metadata: { name: "c" }, data: { count: `${++count}` } })
      yield* catalog.subscribe(() => Effect.runSync(next()))
      assert.strictEqual(count, 10_001)
    }).pipe(Effect.provide(fakes))
  )

  it.scoped("of PoolView run after the ledger's step, and take no slot from a call that waited for it", () =>
    Effect.gen(function* () {
      const [executor, view, pods] = yield* Effect.all([Executor, PoolView, FakePods])
      pods.script({ specialize: () => Effect.sleep(100) })
      const key = yield* register("f", { limits: { concurrency: 1 } })
      const order = []
      const call = (who) => executor.withLease(key, () => Effect.sync(() => order.push(who)))
      yield* view.subscribe(({ _tag }) => _tag === "ColdStart" && Effect.runFork(call("listener")))
      yield* Effect.fork(call("waiter"))
      yield* Effect.zipRight(pass(100), settle)
      assert.deepStrictEqual(order, ["waiter", "listener"])
    }).pipe(Effect.provide(fakes))
  )
})

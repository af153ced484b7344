import { assert, describe, it } from "@effect/vitest"
import { Config, Context, Deferred, Effect, Exit, Fiber, Layer, Scope, Stream } from "effect"
import {
  CatalogEditor,
  Executor,
  Functions,
  layer,
  Namespaces,
  PoolView,
  Router,
  serveRouter
} from "../../../src/index.js"
import { FakePods, testLayer } from "../../../src/testing.js"
import { pass, quietly, settle } from "../../support/core.js"
import { environment, fissionFunction, literalPackage, trigger } from "../../support/manifests.js"

const register = (options) => Effect.flatMap(Functions, (functions) => functions.register(options))
const answering = (body: string, more = {}) => register({ name: "f", handler: () => Effect.succeed({ body }), ...more })
const invoke = (name, request?) => Effect.flatMap(Router, (router) => router.invoke(name, request))
const text = (name) => Effect.map(invoke(name), (answer) => answer.text)
const fakes = (settings?) => Layer.provideMerge(testLayer({ settings }), quietly())

describe("functions from code", () => {
  it.scoped("a handler gets the request and the host's services, and a Scope for each call", () =>
    Effect.gen(function* () {
      const Word = Context.GenericTag<string>("Word")
      let closed = 0
      const handler = (request) =>
        Effect.gen(function* () {
          yield* Effect.addFinalizer(() => Effect.sync(() => closed++))
          return { status: 201, body: `${yield* Word} ${request.method} ${request.url} ${Buffer.from(request.body)}` }
        })
      yield* Effect.provideService(register({ name: "f", namespace: "team", handler }), Word, "hi")
      const answer = yield* invoke({ namespace: "team", name: "f" }, { path: "/a?b", body: "c" })
      assert.deepStrictEqual([answer.status, answer.text, closed], [201, "hi POST /a?b c", 1])
      assert.deepStrictEqual((yield* Namespaces).list(), [{ name: "team", state: "ready" }])
    }).pipe(Effect.provide(fakes()))
  )

  it.scoped("failures are typed, and hold no slot", () =>
    Effect.gen(function* () {
      yield* register({ name: "fails", handler: () => Effect.fail("no") })
      yield* register({ name: "hangs", limits: { functionTimeout: 1 }, handler: () => Effect.never })
      assert.strictEqual((yield* Effect.flip(invoke("absent")))._tag, "ObjectMissing")
      assert.include(yield* Effect.flip(invoke("fails")), { _tag: "CallFailed", status: 502 })
      assert.strictEqual((yield* Effect.flip(invoke("fails", { path: "a" }))).message, "the path must start with /")
      const hanging = yield* Effect.fork(Effect.flip(invoke("hangs")))
      yield* pass(1000, 500)
      assert.include(yield* Fiber.join(hanging), { _tag: "CallFailed", status: 504 })
      assert.deepStrictEqual(
        (yield* PoolView).functions().map((fn) => fn.activeRequests),
        [0, 0]
      )
      assert.include((yield* Effect.flip(answering("", { name: "Not a name" }))).message, "name")
    }).pipe(Effect.provide(fakes()))
  )

  it.scoped("closing a registration waits for its calls, then leaves nothing", () =>
    Effect.gen(function* () {
      const scope = yield* Scope.make()
      const go = yield* Deferred.make()
      const route = { relativeurl: "/f" }
      yield* Scope.extend(register({ name: "f", route, handler: () => Effect.as(go, { body: "late" }) }), scope)
      const router = yield* Router
      const call = yield* Effect.fork(router.request({ path: "/f" }))
      yield* settle
      const closing = yield* Effect.fork(Scope.close(scope, Exit.void))
      yield* settle
      assert.isNull(closing.unsafePoll())
      assert.strictEqual((yield* router.request({ path: "/f" })).status, 404)
      yield* Deferred.succeed(go, undefined)
      assert.strictEqual((yield* Fiber.join(call)).text, "late")
      yield* Effect.zipRight(Fiber.join(closing), settle)
      assert.isEmpty([...(yield* FakePods).list(), ...(yield* Namespaces).list(), ...(yield* PoolView).functions()])
    }).pipe(Effect.provide(fakes()))
  )

  it.scoped("registering again updates, and the earlier registration's end does not undo that", () =>
    Effect.gen(function* () {
      const scope = yield* Scope.make()
      yield* Scope.extend(answering("one"), scope)
      assert.strictEqual(yield* text("f"), "one")
      yield* answering("two")
      yield* Scope.close(scope, Exit.void)
      assert.strictEqual(yield* text("f"), "two")
    }).pipe(Effect.provide(fakes()))
  )

  it.scoped("a call's Scope lasts until its streamed body has ended, or is not wanted", () =>
    Effect.gen(function* () {
      let open = 0
      const resource = Effect.acquireRelease(
        Effect.sync(() => open++),
        () => Effect.sync(() => open--)
      )
      yield* register({ name: "f", handler: () => Effect.as(resource, { body: Stream.sync(() => `${open} open`) }) })
      assert.deepStrictEqual([yield* text("f"), open], ["1 open", 0])
      assert.deepStrictEqual([(yield* invoke("f", { method: "HEAD" })).status, open], [200, 0])
    }).pipe(Effect.provide(fakes()))
  )

  it.scoped("a registration neither replaces nor removes objects that it did not make", () =>
    Effect.gen(function* () {
      const router = yield* Router
      yield* (yield* CatalogEditor).apply(trigger("f"), literalPackage("taken", "code"))
      const refused = (more) => Effect.map(Effect.flip(answering("no", more)), ({ message }) => message)
      assert.match(yield* refused({ name: "taken" }), /^Package default\/taken exists already/)
      assert.match(yield* refused({ route: { relativeurl: "/g" } }), /^HTTPTrigger default\/f exists already/)
      for (const body of ["one", "two"]) {
        const answer = yield* Effect.scoped(Effect.zipRight(answering(body), router.request({ path: "/f" })))
        assert.strictEqual(answer.text, body)
      }
    }).pipe(Effect.provide(fakes()))
  )

  it.scoped("a route is served as written, or refused with the cause and no change", () =>
    Effect.gen(function* () {
      const router = yield* Router
      const statusOf = (method) => Effect.map(router.request({ path: "/f", method }), ({ status }) => status)
      yield* answering("one", { route: { relativeurl: "/f", method: "POST" } })
      assert.match((yield* Effect.flip(answering("", { route: { relativeurl: "/{open" } }))).message, /unclosed {/)
      assert.match((yield* Effect.flip(answering("", { route: { path: "/f" } }))).message, /path is not a known field/)
      assert.deepStrictEqual([yield* statusOf("POST"), yield* statusOf("GET"), yield* text("f")], [200, 405, "one"])
      yield* answering("two")
      assert.strictEqual(yield* statusOf("POST"), 404)
    }).pipe(Effect.provide(fakes()))
  )

  it.scoped("a manifest of another kind is a typed failure", () =>
    Effect.gen(function* () {
      const applied = (yield* CatalogEditor).apply({ kind: "Service", metadata: { name: "t" } } as never)
      assert.match((yield* Effect.flip(applied)).message, /^kind must be one of .*, not "Service"$/)
    }).pipe(Effect.provide(fakes()))
  )

  it.scoped("a lease taken by the host counts against the function's slots", () =>
    Effect.gen(function* () {
      const key = yield* answering("ok", { limits: { concurrency: 1 } })
      const scope = yield* Scope.make()
      yield* Scope.extend((yield* Executor).acquire(key), scope)
      const call = yield* Effect.fork(text("f"))
      yield* settle
      assert.include((yield* PoolView).functions()[0], { activeRequests: 1, waiting: 1 })
      yield* Scope.close(scope, Exit.void)
      assert.strictEqual(yield* Fiber.join(call), "ok")
    }).pipe(Effect.provide(fakes()))
  )

  for (const [when, handler] of [
    ["before its answer", () => Effect.never],
    ["in mid-stream", () => Effect.succeed({ body: Stream.concat(Stream.make("a"), Stream.never) })]
  ]) {
    it.scoped(`a fake pod killed ${when} cuts the call`, () =>
      Effect.gen(function* () {
        const pods = yield* FakePods
        yield* register({ name: "f", handler })
        const call = yield* Effect.fork(Effect.flip(invoke("f")))
        yield* Effect.zipRight(settle, settle)
        yield* pods.kill(pods.list()[0])
        assert.include(yield* Fiber.join(call), { _tag: "CallFailed", status: 502 })
      }).pipe(Effect.provide(fakes()))
    )
  }

  it.scoped("a misspelt setting and an invalid namespace are refused by name", () =>
    Effect.gen(function* () {
      const refusal = yield* Effect.flip(Layer.build(testLayer({ settings: { EFFISSION_QUEUE_MAKS: 1 } })))
      assert.include(
        refusal.message,
        "EFFISSION_QUEUE_MAKS is no setting of the library; did you mean EFFISSION_QUEUE_MAX?"
      )
      const namespaces = yield* Namespaces
      assert.include((yield* Effect.flip(namespaces.add("Team A"))).message, '"Team A" is no valid name')
      assert.isEmpty(namespaces.list())
    }).pipe(Effect.provide(fakes()))
  )

  it.scopedLive("two instances share nothing, and their settings do not reach the host", () =>
    Effect.gen(function* () {
      const one = yield* Layer.build(layer({ settings: { EFFISSION_PUBLIC_FUNCTION_ROUTES: true } }))
      const two = yield* Effect.provide(Layer.build(layer()), one)
      yield* Effect.provide(answering("one"), one)
      assert.strictEqual((yield* Effect.flip(Effect.provide(invoke("f"), two)))._tag, "ObjectMissing")
      yield* Effect.provide(answering("two"), two)
      const byPath = Effect.flatMap(Router, (router) => router.request({ path: "/fission-function/f" }))
      assert.strictEqual((yield* Effect.provide(byPath, one)).text, "one")
      assert.strictEqual((yield* Effect.provide(byPath, two)).status, 404)
      assert.strictEqual(yield* Effect.provide(text("f"), two), "two")
      assert(Exit.isFailure(yield* Effect.exit(Config.string("EFFISSION_PUBLIC_FUNCTION_ROUTES"))))
    }).pipe(Effect.provide(quietly()))
  )

  it.scopedLive("an instance's settings reach its listener", () =>
    Effect.gen(function* () {
      const { port } = yield* serveRouter({ host: "127.0.0.1", port: 0 })
      const headers = { long: "x".repeat(5000) }
      assert.strictEqual((yield* Effect.promise(() => fetch(`http://127.0.0.1:${port}/`, { headers }))).status, 431)
    }).pipe(Effect.provide(fakes({ EFFISSION_HEADERS_MAX: 4096 })))
  )

  it.scopedLive("handlers, applied manifests and a spec folder are served side by side", () =>
    Effect.gen(function* () {
      const metadata = { namespace: "code" }
      yield* answering("handler", { route: { relativeurl: "/handler" } })
      yield* (yield* CatalogEditor).apply(
        environment("node", { poolsize: 0 }, metadata),
        literalPackage("pid", "module.exports = async () => ({ status: 200, body: `${process.ppid}` })", metadata),
        fissionFunction("pid", {}, metadata)
      )
      assert.strictEqual(yield* text({ namespace: "code", name: "pid" }), String(process.pid))
      const { port } = yield* serveRouter({ host: "127.0.0.1", port: 0 })
      const get = (path) => Effect.promise(async () => (await fetch(`http://127.0.0.1:${port}${path}`)).text())
      assert.deepStrictEqual(yield* Effect.forEach(["/handler", "/hello/node"], get), [
        "handler",
        "Hello from Node.js\n"
      ])
    }).pipe(Effect.provide(Layer.provide(layer({ specs: "examples/hello" }), quietly())))
  )
})

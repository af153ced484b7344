import { createServer } from "node:http"
import { join } from "node:path"
import { FetchHttpClient, HttpRouter } from "@effect/platform"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { Effect, Layer, Schema } from "effect"
import { expect, it } from "vitest"
import { layer, RemoteRouter, Router, routerApp, serveRouter, TypedFunction } from "../../../src/index.js"
import { testLayer } from "../../../src/testing.js"
import { quietly } from "../../support/core.js"
import { tempFolder } from "../../support/folder.js"
import { until } from "../../support/until.js"
import { routesTo, startRouter } from "../router/harness.js"

const Shout = TypedFunction.make("shout", { payload: Schema.String, success: Schema.String })
const served = Shout.serve({ route: { relativeurl: "/shout", invocationMode: "async" }, invocation: {} }).pipe(
  Layer.provide(Shout.toLayer((text) => Effect.succeed(text.toUpperCase())))
)
const within = (instance, body) =>
  Effect.gen(body).pipe(
    Effect.scoped,
    Effect.provide(served.pipe(Layer.provideMerge(instance), Layer.provideMerge(quietly()))),
    Effect.runPromise
  )

it.each([
  ["ours", (router) => router],
  ["wrapped", (router) => ({ ...router, request: (request) => router.request(request) })]
])("a mounted router's Location is under its path: %s", (_, wrap) =>
  within(testLayer(), function* () {
    const server = yield* NodeHttpServer.make(createServer, { host: "127.0.0.1", port: 0 })
    const app = Effect.updateService(routerApp, Router, wrap)
    yield* server.serve(HttpRouter.mountApp(HttpRouter.empty, "/fn", app))
    const url = `http://127.0.0.1:${server.address.port}`
    yield* Effect.promise(async () => {
      const location = (await fetch(`${url}/fn/shout`, { method: "POST", body: '"a"' })).headers.get("location")
      expect(location).toMatch(/^\/fn\/_effission\/calls\//)
      const { body } = await until("it has run", async () => (await (await fetch(url + location)).json()).response)
      expect(body).toBe('"A"')
    })
  })
)

it("a remote router takes a typed call, and gives its result only for a token", () => {
  const config = btoa("auth: { enabled: true }")
  const settings = {
    EFFISSION_FEATURE_CONFIG: join(tempFolder({ config }), "config"),
    AUTH_USERNAME: "u",
    AUTH_PASSWORD: "p",
    JWT_SIGNING_KEY: "key",
    EFFISSION_PUBLIC_FUNCTION_ROUTES: true
  }
  return within(testLayer({ settings }), function* () {
    const { port } = yield* serveRouter({ host: "127.0.0.1", port: 0 })
    const login = yield* (yield* Router).request({ path: "/auth/login", body: '{"username":"u","password":"p"}' })
    const headers = { authorization: `Bearer ${JSON.parse(login.text).accesstoken}` }
    const remote = Layer.provide(RemoteRouter({ url: `http://127.0.0.1:${port}` }), FetchHttpClient.layer)
    const elsewhere = (effect) => Effect.promise(() => Effect.runPromise(Effect.provide(effect, remote)))
    const { id, result } = yield* elsewhere(Shout.enqueue("a", { headers }))
    expect(yield* elsewhere(result)).toBe("A")
    expect(yield* elsewhere(Effect.flip(Shout.resultOf(id)))).toMatchObject({ status: 401 })
    expect(yield* Shout.resultOf(id)).toBe("A")
  })
})

it("a queue that cannot open gives 503, while ordinary calls go on", () =>
  within(layer({ queueFolder: join(tempFolder({ file: "" }), "file", "queue") }), function* () {
    const refused = yield* Effect.flip(Shout.enqueue("a"))
    expect(refused).toMatchObject({
      status: 503,
      reason: "queue_unavailable",
      message: expect.stringContaining("ENOTDIR")
    })
    expect(yield* Shout.call("a")).toBe("A")
  }))

it("a router with no queue answers 501, and names the switch", async () => {
  const { send } = await startRouter({ objects: routesTo({ relativeurl: "/a", invocationMode: "async" }) })
  const { status, json } = await send("/a")
  expect([status, json.reason]).toEqual([501, "async_disabled"])
  expect(json.message).toContain("worker.enabled")
})

import { once } from "node:events"
import { createServer, request } from "node:http"
import { text } from "node:stream/consumers"
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { onTestFinished } from "vitest"
import { keysOf, NAMESPACE_HEADER, sign, verify } from "../../src/domain/protocols/hmac.js"
import { passOn } from "../../src/http/relay.js"
import { serveTenants } from "../../src/http/tenant.js"
import { MemoryCallQueue } from "../../src/layers/calls/MemoryCallQueue.js"
import { ReadinessLive } from "../../src/layers/observe/Readiness.js"
import { LocalCallAdmin } from "../../src/layers/worker/LocalCallAdmin.js"
import { request as ask } from "../../src/layers/worker/request.js"
import { CallQueue } from "../../src/services/CallQueue.js"
import { placeCall } from "../layers/worker/support.js"
import { deploy, fakeCore } from "../support/core.js"

const auth = { secret: "master", oldSecret: "" }

const listening = async (server) => {
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

it.scopedLive("shows and calls only the functions of the namespace whose key has signed", () =>
  Effect.gen(function* () {
    for (const [namespace, name] of [
      ["red", "a"],
      ["blue", "b"],
      ["default", "blue"]
    ])
      yield* deploy(name, {}, { namespace })
    const router = createServer(({ method, url: path, headers }, response) =>
      response.end(`${path} ${verify(keysOf(auth, "router-internal"), { method, path }, headers, Date.now())}`)
    )
    const port = yield* serveTenants({ host: "127.0.0.1", port: 0 }, yield* Effect.promise(() => listening(router)))
    const get = (path, namespace, keyOf = namespace) =>
      Effect.promise(async () => {
        const signature = sign(keysOf(auth, "executor", keyOf), { method: "GET", path }, Date.now())
        const outgoing = request({
          host: "127.0.0.1",
          port,
          path,
          agent: false,
          headers: { ...signature, [NAMESPACE_HEADER]: namespace }
        })
        const [response] = await once(outgoing.end(), "response")
        const body = await text(response)
        return response.statusCode === 200 ? body : response.statusCode
      })

    const report = yield* get("/status", "red")
    expect(JSON.parse(report).functions).toMatchObject([{ namespace: "red", name: "a" }])
    expect(report).not.toContain("blue")
    expect(yield* get("/fission-function/red/a/x?y", "red")).toBe("/fission-function/red/a/x?y ok")
    expect(yield* get("/status", "blue", "red")).toBe(401)
    for (const path of ["blue/b", "red/a/../../blue/b", "red/a/%2e%2e/%2e%2e/blue/b"]) {
      expect(yield* get(`/fission-function/${path}`, "red"), path).toBe(404)
    }
    expect(yield* get("/fission-function/blue/b", "default")).toBe(404)
  }).pipe(Effect.provide(Layer.merge(fakeCore({ FISSION_INTERNAL_AUTH_SECRET: auth.secret }), ReadinessLive)))
)

it.scopedLive("shows and changes only the asynchronous calls of that namespace", () =>
  Effect.gen(function* () {
    const [own, other] = [yield* placeCall("red/f", "dead"), yield* placeCall("blue/f", "dead")]
    const url = new URL(`http://127.0.0.1:${yield* serveTenants({ host: "127.0.0.1", port: 0 }, "")}/status`)
    const headersOf = (call) => ({
      ...sign(keysOf(auth, "executor", "red"), call, Date.now()),
      [NAMESPACE_HEADER]: "red"
    })
    const send = (...args) => ask({ name: "it", url, headersFor: (call) => Effect.succeed(headersOf(call)) }, ...args)

    expect(yield* send("list", { filter: {}, limit: 9 })).toMatchObject([{ id: own }])
    expect(yield* send("counts", {})).toMatchObject([{ function: { namespace: "red" } }])
    const report = yield* Effect.promise(async () =>
      (await fetch(url, { headers: headersOf({ method: "GET", path: "/status" }) })).json()
    )
    expect(report.asyncCalls).toMatchObject({ dead: 1, functions: [{ function: { namespace: "red" } }] })
    for (const filter of [{ namespace: "blue" }, { id: other }]) {
      const answers = [send("list", { filter, limit: 9 }), send("retry", filter), send("purge", filter)]
      expect(yield* Effect.all(answers)).toEqual([[], 0, 0])
    }
    expect((yield* send("show", { id: other }))._tag).toBe("None")
    expect((yield* Effect.flip(send("get", { id: other }))).message).toContain("404")
    expect(yield* send("purge", {})).toBe(1)
    expect(yield* (yield* CallQueue).list({}, 9)).toMatchObject([{ id: other, state: "dead" }])
  }).pipe(
    Effect.provide(Layer.merge(fakeCore({ FISSION_INTERNAL_AUTH_SECRET: auth.secret }), ReadinessLive)),
    Effect.provide(Layer.provideMerge(LocalCallAdmin, MemoryCallQueue))
  )
)

it("a fetcher passes a connection on to its named targets alone", async () => {
  const store = await listening(createServer((_, response) => response.end("the store")))
  const fetcher = await listening(
    createServer().on("connect", (asked, socket) => passOn(`store=${store}`, asked, socket))
  )
  const connect = (path) => once(request(fetcher, { method: "CONNECT", path }).end(), "connect")
  const [, socket] = await connect("store")
  socket.write("GET / HTTP/1.0\r\n\r\n")
  expect(await text(socket)).toContain("the store")
  const [refused, other] = await connect(new URL(store).host)
  other.destroy()
  expect(refused.statusCode).toBe(404)
})

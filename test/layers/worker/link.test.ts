/** The link from routers to workers, on real sockets, with the queue in memory. */
import { once } from "node:events"
import { connect, createServer } from "node:net"
import { expect, it } from "@effect/vitest"
import { ConfigProvider, Context, Effect, Exit, Fiber, Layer, Logger, Option, Scope, TestClock } from "effect"
import { onTestFinished } from "vitest"
import { QueueUnavailable } from "../../../src/domain/calls/call.js"
import { serveWorker } from "../../../src/http/worker/serve.js"
import { MemoryCallQueue } from "../../../src/layers/calls/MemoryCallQueue.js"
import { ProblemsLive } from "../../../src/layers/observe/Problems.js"
import { LocalCallAdmin } from "../../../src/layers/worker/LocalCallAdmin.js"
import { makeRecentCounts } from "../../../src/layers/worker/recentCounts.js"
import { RemoteWorker } from "../../../src/layers/worker/RemoteWorker.js"
import { AsyncCalls } from "../../../src/services/AsyncCalls.js"
import { CallAdmin } from "../../../src/services/CallAdmin.js"
import { CallQueue } from "../../../src/services/CallQueue.js"
import { Problems } from "../../../src/services/Problems.js"
import { freePort } from "../../support/ports.js"
import { until } from "../../support/until.js"
import { callOf, placeCall } from "./support.js"

const signed = { FISSION_INTERNAL_AUTH_SECRET: "shared" }
const given = (settings) => Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(settings))))

const startWorker = ({ port = 0, settings = {}, change = {} } = {}) =>
  Effect.gen(function* () {
    const services = yield* Layer.build(Layer.provideMerge(LocalCallAdmin, MemoryCallQueue))
    const queue = Context.get(services, CallQueue)
    const changed = Context.add(services, CallQueue, { ...queue, ...change })
    return { queue, port: yield* Effect.provide(serveWorker({ host: "127.0.0.1", port }), changed) }
  }).pipe(given({ ...signed, ...settings }))

const linkTo = (port: number, settings = signed) =>
  Layer.build(Layer.provideMerge(RemoteWorker, ProblemsLive)).pipe(
    Effect.map((services) => ({
      ...Context.get(services, AsyncCalls),
      admin: Context.get(services, CallAdmin),
      problems: () => Context.get(services, Problems).list()
    })),
    given({ ...settings, EFFISSION_WORKER_URL: `http://127.0.0.1:${port}` }),
    Effect.provide(Logger.remove(Logger.defaultLogger))
  )

/** Stands before a worker. `fault` may do something else with a connection, and then gives true. */
const inFrontOf = (port: number, fault) =>
  Effect.promise(async () => {
    const sockets = []
    const server = createServer((near) => {
      const far = connect({ port, host: "127.0.0.1" })
      sockets.push(...[near, far].map((socket) => socket.on("error", () => {})))
      if (!fault(near, far)) near.pipe(far).pipe(near)
    })
    await once(server.listen(0, "127.0.0.1"), "listening")
    onTestFinished(() => (sockets.forEach((socket) => socket.destroy()), void server.close()))
    return server.address().port
  })

it.scopedLive("carries a call, its result and the queue's refusal whole", () =>
  Effect.gen(function* () {
    const { port, queue } = yield* startWorker({ settings: { EFFISSION_ASYNC_WAITING_MAX: "1" } })
    const link = yield* linkTo(port)
    const body = Uint8Array.from({ length: 2 ** 20 }, (_, at) => at)
    const call = callOf("a/f", { body, headers: ["X-Odd", "é \\"], target: "/x?%ff" })
    expect(yield* link.submit(call)).toEqual({ id: call.id, duplicate: false })
    const stored = Option.getOrThrow(yield* queue.requestOf(call.id))
    expect({ ...stored, body: Buffer.compare(stored.body, body) }).toEqual({ ...call.request, body: 0 })
    expect((yield* Effect.flip(link.submit(callOf("a/f"))))._tag).toBe("QueueFull")
    expect(link.problems()).toEqual([])

    const id = yield* Effect.provideService(placeCall("a/g", "dead"), CallQueue, queue)
    const { state, response } = Option.getOrThrow(yield* link.get(id))
    expect([state, Buffer.from(response.body).toString()]).toEqual(["dead", "out"])
    expect(Option.isNone(yield* link.get("no id"))).toBe(true)
    expect(yield* link.admin.counts).toMatchObject([{ queued: 1 }, { dead: 1 }])
    expect(yield* link.admin.retry({ id })).toBe(1)
    expect(yield* link.admin.counts).toMatchObject([{ queued: 1 }, { queued: 1, dead: 0 }])
  })
)

it.scopedLive("takes calls only with the secret or the old one, and the router's problem names the setting", () =>
  Effect.gen(function* () {
    const { port, queue } = yield* startWorker({ settings: { FISSION_INTERNAL_AUTH_SECRET_OLD: "old" } })
    for (const settings of [{}, { FISSION_INTERNAL_AUTH_SECRET: "other" }]) {
      const link = yield* linkTo(port, settings)
      expect((yield* Effect.flip(link.submit(callOf("a/f"))))._tag).toBe("QueueUnavailable")
      expect(link.problems()[0].message).toMatch(/401.*FISSION_INTERNAL_AUTH_SECRET/)
    }
    expect(yield* queue.counts).toEqual([])
    yield* (yield* linkTo(port, { FISSION_INTERNAL_AUTH_SECRET: "old" })).submit(callOf("a/f"))
  })
)

it.scopedLive("stores a call once when the answer is lost, and sends no purge twice", () =>
  Effect.gen(function* () {
    const { port, queue } = yield* startWorker()
    let toLose = 3
    const loseAnswer = (near, far) => toLose-- > 0 && near.pipe(far).once("data", () => near.destroy())
    const front = yield* inFrontOf(port, loseAnswer)
    const call = callOf("a/f")
    expect((yield* (yield* linkTo(front)).submit(call)).id).toBe(call.id)
    expect(yield* queue.counts).toMatchObject([{ queued: 1 }])
    toLose = 1
    expect((yield* Effect.flip((yield* linkTo(front)).admin.purge({})))._tag).toBe("QueueUnavailable")
  })
)

it.scopedLive("fails while there is no worker, has a problem meanwhile, and finds the next one", () =>
  Effect.gen(function* () {
    const port = yield* Effect.promise(freePort)
    const first = yield* Scope.make()
    yield* Scope.extend(startWorker({ port }), first)
    const link = yield* linkTo(port)
    yield* link.submit(callOf("a/f"))
    yield* Scope.close(first, Exit.void)
    expect((yield* Effect.flip(link.submit(callOf("a/f")))).message).toContain("ECONNREFUSED")
    expect(link.problems()).toMatchObject([{ kind: "Worker" }])
    yield* startWorker({ port })
    yield* link.submit(callOf("a/f"))
    yield* Effect.promise(() => until("the problem is gone", () => link.problems().length === 0))
  })
)

it.scopedLive("passes on why the queue cannot store", () =>
  Effect.gen(function* () {
    const { port } = yield* startWorker({ change: { enqueue: () => new QueueUnavailable({ message: "disk full" }) } })
    const error = yield* Effect.flip((yield* linkTo(port)).submit(callOf("a/f")))
    expect([error._tag, error.message]).toEqual(["QueueUnavailable", "disk full"])
  })
)

it.scoped("lets only the first callers wait for a frozen worker", () =>
  Effect.gen(function* () {
    const { port } = yield* startWorker()
    let [isFrozen, arrived] = [true, 0]
    const link = yield* linkTo(yield* inFrontOf(port, () => (arrived++, isFrozen)))
    const first = yield* Effect.fork(Effect.flip(link.submit(callOf("a/f"))))
    yield* Effect.promise(() => until("it has connected", () => arrived > 0))
    yield* TestClock.adjust("5 seconds")
    expect((yield* Fiber.join(first)).message).toContain("did not answer within 5 s")
    expect((yield* Effect.flip(link.submit(callOf("a/f"))))._tag).toBe("QueueUnavailable")
    expect(arrived).toBe(1)

    isFrozen = false
    yield* TestClock.adjust("250 millis")
    yield* Effect.promise(() => until("the problem is gone", () => link.problems().length === 0))
    yield* link.submit(callOf("a/f"))
  })
)

it.scoped("counts once for many, less often if that is slow, and gives the earlier counts meanwhile", () =>
  Effect.gen(function* () {
    let readings = 0
    const { counts, forget } = yield* makeRecentCounts(
      Effect.delay(
        Effect.sync(() => [++readings]),
        800
      )
    )
    const asked = Effect.gen(function* () {
      const both = yield* Effect.fork(Effect.all([counts, counts], { concurrency: 2 }))
      yield* TestClock.adjust(1000)
      return (yield* Fiber.join(both)).flat()
    })
    expect((yield* Effect.flip(asked)).message).toContain("still being counted")
    yield* TestClock.adjust("10 seconds")
    expect(yield* asked).toEqual([1, 1])
    yield* TestClock.adjust("10 seconds")
    expect([yield* asked, yield* asked]).toEqual([
      [1, 1],
      [2, 2]
    ])
    yield* forget
    expect([yield* asked, yield* asked]).toEqual([
      [2, 2],
      [3, 3]
    ])
  })
)

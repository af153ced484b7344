import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { clientOn, KubeApi } from "../../../src/layers/kubernetes/client/KubeApi.js"
import { QueueConditionsLive } from "../../../src/layers/triggers/QueueConditions.js"
import { Watching } from "../../../src/layers/triggers/watching.js"
import { pass } from "../../support/core.js"
import { fissionFunction } from "../../support/manifests.js"
import { fakeApiServer, refuse } from "../kubernetes/apiServer.js"
import { apply, condition, deliver, object, onInstance, onStores, problems, start } from "./support.js"

const watch = (spec = {}) =>
  object("KubernetesWatchTrigger", "w", {
    type: "service",
    labelselector: { app: "shop" },
    functionref: { name: "f" },
    ...spec
  })
const service = (name, app = "shop", namespace = "default") => ({
  kind: "Service",
  metadata: { namespace, name, labels: { app } }
})
const ready = condition("KubernetesWatchTrigger", "w")
const bodyOf = (request) => JSON.parse(Buffer.from(request.body).toString())
const events = Effect.map(Effect.zipRight(pass(1000, 500), deliver), (requests) =>
  requests.map((it) => `${it.headers[3]} ${bodyOf(it).metadata.name}`)
)
const on = (server, layer) => Layer.provide(layer, Layer.succeed(KubeApi, clientOn(server.transport)))

const cluster = (trigger = watch()) =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(service("old"))
    yield* apply(fissionFunction("f"), trigger)
    return { server, Worker: on(server, Watching) }
  })

it.scoped("events of its own namespace and labels are queued once by two workers, with Fission's headers", () =>
  Effect.gen(function* () {
    const { server, Worker } = yield* cluster()
    yield* Effect.replicateEffect(start(Worker), 2)
    expect([yield* events, yield* ready]).toEqual([[], "True Subscribed: its events are queued"])
    server.put(service("a"), service("other", "blog"), service("elsewhere", "shop", "team"))
    yield* pass(1, 1)
    const [request, ...more] = yield* deliver
    expect([request.method, request.headers.join(" "), bodyOf(request), more]).toMatchObject([
      "POST",
      "Content-Type application/json X-Kubernetes-Event-Type ADDED X-Kubernetes-Object-Type Service",
      { apiVersion: "v1", ...service("a") },
      []
    ])
    server.edit(service("a"), { spec: {} })
    server.remove(service("old"))
    expect(yield* events).toEqual(["MODIFIED a", "DELETED old"])
  }).pipe(onStores())
)

it.scoped.each([
  ["remembers", ["ADDED b", "ADDED brief", "DELETED brief", "MODIFIED a", "DELETED gone"]],
  ["has forgotten", ["DELETED gone", "ADDED b", "MODIFIED a"]]
])("a restart gives only what was missed, when the server %s that", ([memory, expected]) =>
  Effect.gen(function* () {
    const { server, Worker } = yield* cluster()
    const stop = yield* start(Worker)
    server.put(service("a"), service("gone"))
    expect(yield* events).toEqual(["ADDED a", "ADDED gone"])
    yield* stop
    server.put(service("b"), service("brief"))
    server.remove(service("brief"))
    server.edit(service("a"), { spec: {} })
    server.remove(service("gone"))
    server.intercept = ({ query }, proceed) =>
      memory === "has forgotten" && query?.watch && Number(query.resourceVersion) < 8 ? refuse(410) : proceed
    yield* Effect.replicateEffect(start(Worker), 2)
    expect([yield* events, yield* events]).toEqual([expected, []])
    server.put(service("c"))
    expect(yield* events).toEqual(["ADDED c"])
  }).pipe(onStores())
)

it.scoped("a full queue holds the events back, loses none, and shows in the conditions", () =>
  Effect.gen(function* () {
    const { server, Worker } = yield* cluster()
    yield* start(Worker)
    server.put(service("a"), service("b"), service("c"))
    yield* pass(5000, 500)
    expect(yield* ready).toMatch(/^False WatchStartFailed: its events wait: default\/f has 2 /)
    expect(yield* events).toEqual(["ADDED a", "ADDED b"])
    yield* pass(12_000, 1000)
    expect([yield* events, yield* ready, yield* problems]).toEqual([["ADDED c"], expect.stringMatching(/^True/), []])
  }).pipe(onStores({ EFFISSION_ASYNC_WAITING_MAX: "2" }))
)

it.scoped("an edit, or another cluster, starts from the present", () =>
  Effect.gen(function* () {
    const { server, Worker } = yield* cluster()
    const stop = yield* start(Worker)
    server.put(service("before", "blog"))
    yield* apply(watch({ labelselector: { app: "blog" } }))
    server.put(service("after", "blog"), service("a"))
    expect(yield* events).toEqual(["ADDED after"])
    yield* stop
    const another = fakeApiServer()
    yield* start(on(another, Watching))
    another.put(service("first", "blog"))
    expect(yield* events).toEqual(["ADDED first"])
  }).pipe(onStores())
)

it.scoped.each([
  [{ namespace: "team" }, "must be the trigger's own"],
  [{ type: "Secret" }, "must be one of Pod, Service"],
  [{ labelselector: { app: "a,b!=c" } }, "must hold labels"]
])("%j watches nothing", ([spec, cause]) =>
  Effect.gen(function* () {
    const { server, Worker } = yield* cluster(watch(spec))
    yield* start(Worker)
    expect([server.requests, yield* ready]).toEqual([[], expect.stringContaining(cause)])
  }).pipe(onStores())
)

const queue = object("MessageQueueTrigger", "q", { topic: "t", functionref: { name: "f" } }, { uid: "q-uid" })

it.scoped("the library says that it has no cluster to watch, and reads no message queue", () =>
  Effect.gen(function* () {
    yield* apply(fissionFunction("f"), watch(), queue)
    expect((yield* problems).join("\n")).toMatch(/no cluster to watch: give dev --watches.*\n.*reads no message queue/)
  }).pipe(onInstance())
)

it.scoped("a queue trigger is not ready until a connector or Fission's own consumer serves it", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    const state = condition("MessageQueueTrigger", "q")
    const connector = (uid) => ({
      kind: "Deployment",
      metadata: { namespace: "default", name: "q", labels: { app: "q" }, ownerReferences: [{ uid }] }
    })
    server.put(connector("another"))
    yield* apply(queue)
    yield* start(on(server, QueueConditionsLive))
    expect(yield* state).toMatch(/^False NotServed: .*KEDA/)
    server.put(connector("q-uid"))
    yield* pass(30_000, 10_000)
    expect(yield* state).toMatch(/^True ConnectorDeployed/)
    yield* apply({ ...queue, status: { conditions: [{ type: "Ready", status: "True", reason: "Subscribed" }] } })
    yield* pass(30_000, 10_000)
    expect(yield* state).toMatch(/^True Subscribed/)
  }).pipe(onStores({ EFFISSION_CONDITIONS: "true" }))
)

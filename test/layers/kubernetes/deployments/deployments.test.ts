import { expect, it } from "@effect/vitest"
import { Effect, Exit, Fiber } from "effect"
import { statusOf } from "../../../../src/domain/errors.js"
import { pass, runToEnd } from "../../../support/core.js"
import { fakeApiServer, refuse } from "../apiServer.js"
import { functionOf, running, start } from "./rig.js"

it.scoped("scales from zero for a call, which gets the pod when it is ready, and back to zero", () =>
  Effect.gen(function* () {
    const { call, sizes, replicate, server, events } = yield* start()
    expect(sizes()).toEqual([0, 1])
    const first = yield* call()
    expect(sizes()).toEqual([1, 1])
    yield* replicate(running("10.0.0.1", { ready: false }))
    expect(first.unsafePoll()).toBe(null)
    server.edit(server.list("Pod")[0], { status: running("10.0.0.1") })
    expect((yield* runToEnd(Fiber.join(first))).address).toBe("10.0.0.1:80")
    yield* pass(12_000)
    expect(sizes()).toEqual([0, 1])
    expect(events).toEqual(["ColdStart FirstCall", "PodEnded Idle"])
  })
)

it.scoped("adds pods for waiting calls within a second, holds the HPA there, and removes only pods that are idle", () =>
  Effect.gen(function* () {
    const { call, sizes, replicate, server } = yield* start(functionOf({ MinScale: 1 }, 1))
    yield* replicate()
    yield* call(2_000)
    const [long] = [yield* call(40_000), yield* call(2_000)]
    yield* pass(700)
    expect(sizes()).toEqual([3, 3])
    yield* replicate()
    yield* pass(25_000, 500)
    expect(sizes()).toEqual([1, 1])
    yield* replicate()
    const pod = yield* runToEnd(Fiber.join(long), 1_000)
    expect(server.list("Pod").map(({ metadata }) => metadata.uid)).toEqual([pod.uid])
  })
)

it.scoped("uses the pods that the HPA adds, least busy first, and writes nothing against it", () =>
  Effect.gen(function* () {
    const { call, sizes, replicate, server, deployment, events } = yield* start(functionOf({ MinScale: 1 }))
    yield* replicate()
    const scale = (replicas) =>
      Effect.zipRight(
        Effect.sync(() => server.edit(deployment(), { spec: { replicas } })),
        pass(100)
      )
    const written = () => server.writes().filter((line) => !line.includes("/pods/")).length
    const before = written()
    yield* scale(3)
    yield* replicate()
    const calls = [yield* call(15_000), yield* call(15_000), yield* call(15_000)]
    const pods = yield* runToEnd(Fiber.joinAll(calls), 500)
    expect(new Set(pods.map(({ uid }) => uid)).size).toBe(3)
    yield* scale(2)
    yield* replicate()
    yield* pass(2_000)
    expect([sizes(), written()]).toEqual([[2, 1], before])
    expect(events.slice(0, 3)).toEqual(["ColdStart MinScale", "ColdStart Autoscaled", "ColdStart Autoscaled"])
  })
)

it.scoped("the next executor adopts the pods, and changes nothing", () =>
  Effect.gen(function* () {
    const first = yield* start()
    const called = yield* first.call()
    yield* first.replicate()
    const pod = yield* runToEnd(Fiber.join(called))
    const { spec } = first.deployment()
    yield* first.stop
    const { call, deployment, events } = yield* start(undefined, first.server)
    expect(yield* runToEnd(Fiber.join(yield* call()), 500)).toEqual(pod)
    expect([deployment().spec, events]).toEqual([spec, []])
  })
)

it.scoped("takes a container back after its restart, and replaces one whose node is lost", () =>
  Effect.gen(function* () {
    const { call, replicate, server } = yield* start(functionOf({ MinScale: 1 }))
    yield* replicate()
    const [pod] = server.list("Pod")
    server.edit(pod, { status: running(pod.status.podIP, { restartCount: 1 }) })
    yield* pass(1_000)
    expect((yield* runToEnd(Fiber.join(yield* call()), 100)).uid).toBe(pod.metadata.uid)
    server.edit(pod, { status: { conditions: [{ type: "Ready", status: "False" }] } })
    yield* pass(1_000)
    expect(server.list("Pod")).toEqual([])
  })
)

it.scoped("replaces a container whose node is lost, also if it once crashed", () =>
  Effect.gen(function* () {
    const { replicate, server } = yield* start(functionOf({ MinScale: 1 }))
    const recovered = { restartCount: 1, state: { running: {} }, lastState: { terminated: { exitCode: 1 } } }
    yield* replicate(running("10.0.0.1", recovered))
    server.edit(server.list("Pod")[0], { status: { conditions: [{ type: "Ready", status: "False" }] } })
    yield* pass(1_000)
    expect(server.list("Pod")).toEqual([])
  })
)

it.scoped("lets the HPA shrink again after waiting calls have added to its pods", () =>
  Effect.gen(function* () {
    const { call, sizes, replicate, server, deployment } = yield* start(functionOf({ MinScale: 1 }, 1))
    server.edit(deployment(), { spec: { replicas: 3 } })
    yield* pass(100)
    yield* replicate()
    for (const millis of [50_000, 3_000, 3_000, 3_000]) yield* call(millis)
    yield* pass(1_000)
    expect(sizes()).toEqual([4, 4])
    yield* replicate()
    yield* pass(30_000, 500)
    expect(sizes()).toEqual([3, 1])
  })
)

it.scoped("gives up the HPA's pods when they never start and nobody calls", () =>
  Effect.gen(function* () {
    const { sizes, replicate, server, deployment } = yield* start()
    server.edit(deployment(), { spec: { replicas: 3 } })
    yield* pass(100)
    yield* replicate(running("10.0.0.1", { ready: false, state: { waiting: { reason: "ImagePullBackOff" } } }))
    expect(sizes()).toEqual([3, 1])
    yield* pass(60_000, 500)
    expect(sizes()).toEqual([0, 1])
  })
)

it.scoped("serves and scales to zero while its HPA is refused, and says so", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.intercept = ({ method, path }, proceed) =>
      method === "POST" && path.includes("horizontal") ? refuse(422, "no such metric") : proceed
    const { call, replicate, deployment, problems } = yield* start(undefined, server)
    for (let round = 0; round < 2; round++) {
      const called = yield* call()
      yield* replicate()
      yield* runToEnd(Fiber.join(called))
      yield* pass(12_000, 500)
      expect(deployment().spec.replicas).toBe(0)
      yield* replicate()
    }
    expect(problems()).toMatchObject([{ message: "its HPA cannot be written: no such metric" }])
  })
)

it.scoped("makes a deleted Deployment again for a call that comes before the watch's news", () =>
  Effect.gen(function* () {
    const { call, replicate, server, deployment } = yield* start()
    server.intercept = ({ method, path }, proceed) => {
      if (method === "PATCH" && path.includes("/deployments/")) {
        server.intercept = (_, next) => next
        server.remove(deployment())
        return refuse(404)
      }
      return proceed
    }
    const called = yield* call()
    yield* replicate()
    expect(Exit.isSuccess(yield* runToEnd(Fiber.await(called)))).toBe(true)
  })
)

it.scoped("a pod that an earlier executor marked for removal is no longer the first to go once it serves", () =>
  Effect.gen(function* () {
    const { call, replicate, server } = yield* start()
    const called = yield* call()
    yield* replicate(running("10.0.0.1", { ready: false }))
    const annotations = { "controller.kubernetes.io/pod-deletion-cost": "-1000", "effission/draining": "true" }
    server.edit(server.list("Pod")[0], { metadata: { annotations }, status: running("10.0.0.1") })
    yield* runToEnd(Fiber.join(called))
    yield* pass(100)
    expect(Object.keys(server.list("Pod")[0].metadata.annotations)).toEqual(["effission/port", "effission/specialized"])
  })
)

it.scoped("names a full quota and a write that is refused", () =>
  Effect.gen(function* () {
    const { call, server, deployment, problems, editor } = yield* start()
    const waiting = yield* call()
    const conditions = [
      { type: "ReplicaFailure", status: "True", message: 'pods "a" is forbidden: exceeded quota: tight' }
    ]
    server.edit(deployment(), { status: { conditions } })
    yield* pass(3_000)
    expect(problems()).toMatchObject([
      { kind: "Function", name: "f", message: "its pods are refused: exceeded quota: tight" }
    ])
    expect([waiting.unsafePoll(), Object.keys(deployment().metadata.annotations)]).toEqual([null, ["effission/nudged"]])
    server.intercept = ({ method }, proceed) => (method === "PUT" ? refuse(422, "no such field") : proceed)
    yield* editor.apply(functionOf({}, 2))
    expect((yield* runToEnd(Effect.flip(Fiber.join(waiting)), 100)).message).toContain(
      "cannot be written: no such field"
    )
  })
)

it.scoped("while its switch is off, touches nothing and names the switch", () =>
  Effect.gen(function* () {
    const { call, server, problems } = yield* start(undefined, undefined, { EFFISSION_NEWDEPLOY: "true" })
    const error = yield* Effect.flip(Fiber.join(yield* call()))
    expect([statusOf(error), server.writes()]).toEqual([501, []])
    expect(problems()).toMatchObject([{ name: "f", message: expect.stringContaining("container.enabled") }])
  })
)

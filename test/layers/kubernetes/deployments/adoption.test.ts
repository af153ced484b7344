/** Deployments as Fission 1.27 writes them, served by the real core. */
import { once } from "node:events"
import { createServer } from "node:net"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { pass, runToEnd } from "../../../support/core.js"
import { fissionsDeployment } from "../../../support/fissionObjects.js"
import { environment, fissionFunction, literalPackage } from "../../../support/manifests.js"
import { freePort } from "../../../support/ports.js"
import { fakeApiServer } from "../apiServer.js"
import { functionOf, running, start } from "./rig.js"

const newdeploy = (scale = {}, spec = {}, metadata = {}) =>
  fissionFunction(
    "f",
    {
      idletimeout: 10,
      InvokeStrategy: { ExecutionStrategy: { ExecutorType: "newdeploy", MinScale: 1, MaxScale: 4, ...scale } },
      ...spec
    },
    { uid: "f-uid", ...metadata }
  )

const NAME = "newdeploy-f-default-0123"
const settingsOf = (takeover) => ({
  EFFISSION_NEWDEPLOY: "true",
  EFFISSION_CONTAINER: "true",
  EFFISSION_FETCHER_IMAGE: "effission",
  EFFISSION_TAKEOVER: takeover
})

const podOf = ({ metadata: { name }, spec: { template } }, index, status = running(`10.1.0.${index}`)) => ({
  kind: "Pod",
  metadata: {
    ...template.metadata,
    namespace: "default",
    name: `${name}-5d9c-${index}`,
    ownerReferences: [{ kind: "ReplicaSet", name: `${name}-5d9c` }]
  },
  spec: template.spec,
  status
})

const left = (fn, pods, edits = {}) => {
  const server = fakeApiServer()
  const made = fissionsDeployment(fn, pods)
  const beside = ["Service", "HorizontalPodAutoscaler"].map((kind) => ({ kind, metadata: made.metadata }))
  server.put(made, ...beside, ...Array.from({ length: pods }, (_, index) => podOf(made, index + 1)))
  return Object.assign(server, { made: server.edit(made, edits) })
}

const takeOver = (takeover, fn, server, code = "one") =>
  Effect.map(
    start([environment("node", { poolsize: 0 }), literalPackage("f", code), fn], server, settingsOf(takeover)),
    (rig) => {
      const functions = () => server.list("Deployment").filter(({ metadata }) => metadata.labels.functionUid)
      const named = (isFissions) => () =>
        functions().find(({ metadata }) => !metadata.labels["effission/installation"] === isFissions)
      const podName = (millis = 0) => Effect.flatMap(rig.call(millis), (call) => runToEnd(Fiber.join(call), 500))
      return {
        ...rig,
        fissions: named(true),
        ours: named(false),
        podName: () => Effect.map(podName(), ({ name }) => name)
      }
    }
  )

it.scoped.each(["beside", "alone"])("%s, serves from Fission's pod with no load, also after a restart", (takeover) =>
  Effect.gen(function* () {
    const server = left(newdeploy(), 1)
    for (let executors = 0; executors < 2; executors++) {
      const { podName, fissions, ours, stop, problems } = yield* takeOver(takeover, newdeploy(), server)
      expect(yield* podName()).toBe(`${NAME}-5d9c-1`)
      yield* pass(30_000, 1_000)
      expect([fissions().spec, ours(), problems()]).toEqual([server.made.spec, undefined, []])
      yield* stop
    }
    expect(server.writes().filter((line) => /horizontal|services\/|DELETE.*(pods|deployments)/.test(line))).toEqual([])
  })
)

it.scoped("with no takeover, touches nothing of Fission's", () =>
  Effect.gen(function* () {
    const server = left(newdeploy(), 1)
    const { ours } = yield* takeOver("off", newdeploy(), server)
    expect([ours().spec.replicas, server.writes().filter((line) => line.includes(NAME))]).toEqual([1, []])
  })
)

it.scoped.each([
  ["beside", 2],
  ["alone", 0]
])("%s, an idle Deployment ends with %i pods", ([takeover, pods]) =>
  Effect.gen(function* () {
    const fn = newdeploy({ MinScale: 0 })
    const { podName, fissions, server } = yield* takeOver(takeover, fn, left(fn, 2))
    yield* podName()
    yield* pass(40_000, 1_000)
    expect(fissions().spec.replicas).toBe(pods)
    expect(server.writes().filter((line) => /DELETE.*pods/.test(line))).toEqual([])
    if (pods > 0) expect(yield* podName()).toContain(NAME)
  })
)

it.scoped.each(["beside", "alone"])("%s, brings it up from nothing for a call", (takeover) =>
  Effect.gen(function* () {
    const fn = newdeploy({ MinScale: 0 })
    const { call, fissions, server } = yield* takeOver(takeover, fn, left(fn, 0))
    const called = yield* call()
    expect(fissions().spec.replicas).toBe(1)
    server.put(podOf(server.made, 1))
    expect((yield* runToEnd(Fiber.join(called))).address).toBe("10.1.0.1:8888")
  })
)

it.scoped("a change gives the function as many pods of ours, and Fission's go when their calls have ended", () =>
  Effect.gen(function* () {
    const { call, editor, fissions, ours, server } = yield* takeOver("alone", newdeploy(), left(newdeploy(), 3))
    const long = yield* call(5_000)
    yield* editor.apply(literalPackage("f", "two"))
    const next = yield* call()
    expect([ours().spec.replicas, fissions().spec.replicas, next.unsafePoll()]).toEqual([3, 1, null])
    yield* runToEnd(Fiber.join(long), 500)
    yield* pass(1_000)
    const others = [...server.list("Service"), ...server.list("HorizontalPodAutoscaler")]
    expect([fissions(), others.filter(({ metadata }) => metadata.name === NAME)]).toEqual([undefined, []])
  })
)

it.scoped("a change while no executor ran is noticed, and beside Fission's executor nothing is deleted", () =>
  Effect.gen(function* () {
    const server = left(newdeploy(), 1)
    yield* (yield* takeOver("beside", newdeploy(), server)).stop
    const second = yield* takeOver("beside", newdeploy(), server, "two")
    const waiting = yield* second.call()
    yield* pass(5_000)
    expect([waiting.unsafePoll(), second.fissions().spec]).toEqual([null, server.made.spec])
    expect(server.list("Pod").filter(({ metadata }) => metadata.name.startsWith(NAME))).toHaveLength(1)
    yield* second.stop
    const third = yield* takeOver("alone", newdeploy(), server, "two")
    yield* pass(60_000, 1_000)
    expect([third.fissions(), third.ours().spec.replicas]).toEqual([undefined, 1])
  })
)

it.scoped("goes on when Fission's executor, as it starts, wipes the annotation and rolls the pods", () =>
  Effect.gen(function* () {
    const { podName, fissions, ours, server } = yield* takeOver("beside", newdeploy(), left(newdeploy(), 1))
    const { annotations } = fissions().metadata
    const status = { replicas: 2, updatedReplicas: 1 }
    server.edit(server.made, { metadata: { annotations: { "effission/adopted": null } }, status })
    server.put(podOf(server.made, 2))
    server.remove(podOf(server.made, 1))
    yield* pass(1_000)
    expect([yield* podName(), fissions().metadata.annotations, ours()]).toEqual([
      `${NAME}-5d9c-2`,
      annotations,
      undefined
    ])
  })
)

it.scoped.each([
  ["it runs another image", newdeploy(), { spec: { template: { spec: { containers: [{ image: "older" }] } } } }],
  ["it loads other code", newdeploy({}, { package: { packageref: { name: "f" }, functionName: "other" } }), {}],
  ["it is in the middle of an update", newdeploy(), { status: { replicas: 2, updatedReplicas: 1 } }],
  ["`env` and `envFrom`", newdeploy({}, { env: [{ name: "A", value: "b" }] }), {}],
  ["requests-per-pod", newdeploy({}, {}, { annotations: { "effission/requests-per-pod": "1" } }), {}],
  ["no Function that is served", newdeploy({}, {}, { uid: "newer" }), {}]
])("neither uses nor touches one, and says why: %s", ([why, fn, edits]) =>
  Effect.gen(function* () {
    const { ours, problems, server } = yield* takeOver("alone", fn, left(newdeploy(), 1, edits))
    expect([ours().spec.replicas, server.writes().filter((line) => line.includes(NAME))]).toEqual([1, []])
    expect(problems()).toMatchObject([{ kind: "Deployment", name: NAME, message: expect.stringContaining(why) }])
  })
)

it.scoped("a runtime that has restarted gets no call, since it has no code", () =>
  Effect.gen(function* () {
    const server = left(newdeploy(), 1)
    server.put(podOf(server.made, 1, running("10.1.0.1", { name: "node", restartCount: 1 })))
    const { call, ours } = yield* takeOver("beside", newdeploy(), server)
    expect([(yield* call()).unsafePoll(), ours().spec.replicas]).toEqual([null, 1])
  })
)

const probed = (scale) => {
  const fn = functionOf(scale)
  Object.assign(fn.spec.podspec.containers[0], { readinessProbe: { tcpSocket: { port: 80 } } })
  return fn
}

it.scoped("when Fission's can make no more pods, those that it has serve until ours are ready", () =>
  Effect.gen(function* () {
    const fn = probed({ MinScale: 1 })
    const { podName, fissions, ours, server, problems } = yield* takeOver("alone", fn, left(fn, 1))
    const conditions = [{ type: "ReplicaFailure", status: "True", message: 'serviceaccount "a" not found' }]
    server.edit(server.made, { spec: { replicas: 2 }, status: { conditions } })
    yield* pass(2_000)
    expect([yield* podName(), ours().spec.replicas]).toEqual(["container-f-default-0123-5d9c-1", 2])
    server.put(podOf(ours(), 7), podOf(ours(), 8))
    yield* pass(2_000)
    expect([yield* podName(), fissions(), problems()]).toEqual([expect.stringMatching(/^effission-fn/), undefined, []])
  })
)

it.scoped("is kept when a further pod only lacks room", () =>
  Effect.gen(function* () {
    const { ours, server, problems } = yield* takeOver("alone", newdeploy(), left(newdeploy(), 1))
    server.edit(server.made, { spec: { replicas: 2 } })
    server.put(podOf(server.made, 2, { conditions: [{ type: "PodScheduled", status: "False", message: "full" }] }))
    yield* pass(2_000)
    expect([ours(), problems()]).toMatchObject([undefined, [{ message: "its pods cannot be scheduled: full" }]])
  })
)

it.scoped("a Deployment of Fission's that is deleted is replaced by ours", () =>
  Effect.gen(function* () {
    const { ours, server } = yield* takeOver("alone", newdeploy(), left(newdeploy(), 1))
    server.remove(server.made)
    yield* pass(100)
    expect(ours().spec.replicas).toBe(1)
  })
)

it.scoped("a container with no probe gets no call until it listens", () =>
  Effect.gen(function* () {
    const port = yield* Effect.promise(freePort)
    const fn = functionOf()
    fn.spec.podspec.containers[0].ports = [{ containerPort: port }]
    const server = left(fn, 1)
    server.put(podOf(server.made, 1, running("127.0.0.1")))
    const called = yield* (yield* takeOver("alone", fn, server)).call()
    const knock = Effect.zipRight(
      pass(50, 50),
      Effect.promise(() => new Promise(setImmediate))
    )
    yield* Effect.repeatN(knock, 10)
    expect(called.unsafePoll()).toBe(null)
    const listener = createServer((socket) => socket.destroy()).listen(port, "127.0.0.1")
    yield* Effect.addFinalizer(() => Effect.sync(() => listener.close()))
    yield* Effect.promise(() => once(listener, "listening"))
    while (called.unsafePoll() === null) yield* knock
    expect((yield* Fiber.join(called)).address).toBe(`127.0.0.1:${port}`)
  })
)

import { describe, expect, it } from "@effect/vitest"
import { onTestFinished, vi } from "vitest"
import { Context, Effect, Either, Exit, Fiber, Layer, Option, Scope } from "effect"
import { decodeObject } from "../../../../src/domain/objects/decode.js"
import { podViewOf } from "../../../../src/domain/kubernetes/podView.js"
import { functionLabels, specializedAnnotations } from "../../../../src/domain/kubernetes/labels.js"
import { KubernetesPods } from "../../../../src/layers/kubernetes/KubernetesPods.js"
import { MemoryCatalog } from "../../../../src/layers/memory/MemoryCatalog.js"
import { Leadership } from "../../../../src/services/Leadership.js"
import { Problems } from "../../../../src/services/Problems.js"
import { archiveSettings } from "../../../../src/services/settings/archives.js"
import { fetcherSettings } from "../../../../src/services/settings/fetcher.js"
import { read } from "../../../../src/services/settings/Setting.js"
import { WarmPools } from "../../../../src/services/WarmPools.js"
import { pass, quietly, runToEnd, settle } from "../../../support/core.js"
import { environment, fissionFunction } from "../../../support/manifests.js"
import { fakeApiServer, refuse } from "../apiServer.js"

/** The pods' addresses are made up, so their fetchers answer in memory. */
const fetchers = vi.hoisted(() => ({ status: 204, delayMs: 0 }))
vi.mock("../../../../src/layers/util/httpClient.js", async (original) => {
  const { Effect } = await import("effect")
  const answer = Effect.sync(() => ({ status: fetchers.status, text: "" }))
  return { ...(await original()), send: () => (fetchers.delayMs ? Effect.delay(answer, fetchers.delayMs) : answer) }
})

const decoded = (manifest) => Either.getOrThrow(decodeObject(manifest.kind, manifest)).object
const node = (spec = {}, name = "node") =>
  decoded(environment(name, { poolsize: 1, ...spec }, { namespace: "team", uid: name }))
const fn = decoded(fissionFunction("f", {}, { namespace: "team", uid: "f-uid" }))

const running = (podIP, container = {}, at = "2030-01-01T00:00:00Z") => ({
  phase: "Running",
  podIP,
  startTime: at,
  conditions: [{ type: "Ready", status: "True" }],
  containerStatuses: [{ name: "node", image: "node:22", ready: true, restartCount: 0, ...container }]
})
const waitingFor = (reason) => running("", { ready: false, state: { waiting: { reason } } })

/** The pools of the namespace `team`. The test plays the ReplicaSet and the kubelet. */
const start = (environments = [node()], server = fakeApiServer(), settings = {}) =>
  Effect.gen(function* () {
    const leader = Effect.unsafeMakeLatch(true)
    const below = Layer.mergeAll(
      MemoryCatalog,
      Layer.succeed(Leadership, { epoch: 1, confirmed: leader.await, isConfirmed: () => true })
    )
    const layer = KubernetesPods.pipe(Layer.provide(below), Layer.provideMerge(server.layer(settings)))
    const scope = yield* Scope.make()
    yield* Effect.addFinalizer(() => runToEnd(Scope.close(scope, Exit.void), 500).pipe(Effect.interruptible))
    const context = yield* Layer.buildWithScope(layer, scope)
    const pools = Context.get(context, WarmPools)
    const stay = yield* Scope.fork(scope, { _tag: "Sequential" })
    const lister = yield* Scope.extend(pools.open("team"), stay)
    const keep = (...all) => Effect.zipRight(pools.keep("team", all), settle)
    yield* keep(...environments)

    const progress = { cause: "", rooms: 0, timed: () => {}, makeRoom: () => (progress.rooms++, true) }
    progress.blocked = (cause) => (progress.cause = cause)
    let count = 0
    return {
      server,
      pools,
      lister,
      leader,
      keep,
      progress,
      close: runToEnd(Scope.close(stay, Exit.void), 100),
      stop: runToEnd(Scope.close(scope, Exit.void), 100),
      problems: () => Context.get(context, Problems).list(),
      claim: (wanted = environments[0]) =>
        Effect.tap(Effect.fork(pools.claim({ environment: wanted, fn }, progress)), () => settle),
      replica: (status = running(`10.0.0.${count + 1}`), metadata = {}) => {
        const { labels } = server.list("Deployment")[0].spec.template.metadata
        const name = `replica-${++count}`
        return server.put({
          kind: "Pod",
          metadata: { namespace: "team", name, ...metadata, labels: { ...labels, ...metadata.labels } },
          status
        })
      },
      spares: () => server.list("Pod").filter(({ metadata }) => metadata.labels["effission/spare"])
    }
  })

const claimLabels = (metadata) => ({ managed: "false", ...functionLabels(metadata) })
const failureOf = (fiber) => Effect.flip(Fiber.join(fiber))

it.scoped("gives ready pods to waiters in order, and none that is unready, terminating or of another template", () =>
  Effect.gen(function* () {
    const { claim, replica, server } = yield* start([node({ poolsize: 3 })])
    const unready = replica(running("10.0.1.1", { ready: false }))
    replica(undefined, { deletionTimestamp: "2030-01-01T00:00:00Z", deletionGracePeriodSeconds: 1 })
    replica(undefined, { labels: { "effission/template": "old" } })
    const [first, left, last] = [yield* claim(), yield* claim(), yield* claim()]
    expect([first, left, last].map((fiber) => fiber.unsafePoll())).toEqual([null, null, null])
    yield* Fiber.interrupt(left)
    const fresh = replica()
    yield* settle
    server.edit(unready, { status: running("10.0.1.1") })
    expect((yield* Fiber.join(first)).uid).toBe(fresh.metadata.uid)
    expect(yield* Fiber.join(last)).toMatchObject({ uid: unready.metadata.uid, address: "10.0.1.1:8888" })
    yield* pass(200)
    const claimed = server.list("Pod").filter(({ metadata }) => metadata.labels.managed === "false")
    expect(claimed.map(({ metadata }) => metadata.ownerReferences[0].uid)).toEqual(["f-uid", "f-uid"])
  })
)

it.scoped("takes a claimed pod from its ReplicaSet 100 ms later, and gives it to no other function meanwhile", () =>
  Effect.gen(function* () {
    const { claim, replica, server } = yield* start()
    replica()
    yield* settle
    yield* claim()
    const labels = () => server.list("Pod")[0].metadata.labels
    expect(labels()).toMatchObject({ managed: "true", functionUid: "f-uid" })
    expect(podViewOf(server.list("Pod")[0]).generic).toBe(false)
    yield* pass(100)
    expect(labels()).toMatchObject({ managed: "false", functionUid: "f-uid" })
  })
)

it.scoped.each([
  [1000, 1000],
  [9000, 2100]
])("takes a pod that loads for %i ms from its ReplicaSet after %i ms", ([loadMs, detachedMs]) =>
  Effect.gen(function* () {
    fetchers.delayMs = loadMs
    onTestFinished(() => void (fetchers.delayMs = 0))
    const { claim, replica, server, pools, progress } = yield* start()
    replica()
    yield* settle
    const code = { package: fn, archive: { literal: "", url: "" }, secrets: [], configMaps: [] }
    const pod = yield* Fiber.join(yield* claim())
    yield* Effect.fork(pools.specialize(pod, { fn, environment: node(), ...code }, progress))
    const managedAfter = (ms) => Effect.map(pass(ms, 50), () => server.list("Pod")[0].metadata.labels.managed)
    expect([yield* managedAfter(detachedMs - 50), yield* managedAfter(50)]).toEqual(["true", "false"])
  })
)

it.scoped("loses a pod that may not leave its pool, with the cause", () =>
  Effect.gen(function* () {
    const { claim, replica, server, lister } = yield* start()
    replica()
    yield* settle
    const pod = yield* Fiber.join(yield* claim())
    server.intercept = ({ method }, proceed) => (method === "PATCH" ? refuse(403, "owners are fixed") : proceed)
    yield* pass(200)
    expect(lister.lossOf(pod).value.detail).toMatch(/^it cannot leave its pool: .*owners are fixed/)
  })
)

it.scoped("a waiter that is interrupted as its pod comes leaves that pod to the next", () =>
  Effect.gen(function* () {
    for (const interruptFirst of [true, false]) {
      const { claim, replica } = yield* start()
      const [first, second] = [yield* claim(), yield* claim()]
      if (interruptFirst) first.unsafeInterruptAsFork(first.id())
      replica()
      first.unsafeInterruptAsFork(first.id())
      yield* settle
      const winners = [first, second].filter((fiber) => fiber.unsafePoll()?._tag === "Success")
      expect(winners.length).toBe(1)
    }
  })
)

it.scoped("makes spare pods only for what the Deployment will not bring, and deletes those left over", () =>
  Effect.gen(function* () {
    const { claim, spares, server, replica } = yield* start()
    const claims = [yield* claim(), yield* claim(), yield* claim()]
    expect(spares().length).toBe(2)
    replica(running("", { ready: false }))
    yield* pass(5_000)
    expect(spares().length).toBe(2)
    server.edit(spares()[0], { status: running("fd00::7") })
    expect((yield* Fiber.join(claims[0])).address).toBe("[fd00::7]:8888")
    yield* Fiber.interruptAll(claims)
    yield* pass(6_000)
    expect(spares().map(({ metadata }) => metadata.labels.managed)).toEqual(["false"])
  })
)

it.scoped("names a full quota, asks for room once per lag, and takes the room as soon as it is there", () =>
  Effect.gen(function* () {
    const { claim, spares, server, progress, problems } = yield* start([node({ poolsize: 0 })])
    const full = 'pods "x7" is forbidden: exceeded quota: tight, requested: pods=1'
    server.intercept = ({ line }, proceed) => (/^POST .*pods$/.test(line) ? refuse(403, full) : proceed)
    yield* claim()
    yield* pass(600)
    const message = "its pods are refused: exceeded quota: tight, requested: pods=1"
    expect([progress.rooms, progress.cause]).toEqual([1, `Environment team/node: ${message}`])
    expect([problems(), server.list("Event")]).toMatchObject([[{ name: "node", message }], [{ message }]])
    server.intercept = (_, proceed) => proceed
    yield* pass(300)
    expect([spares().length, problems()]).toEqual([1, []])
  })
)

it.scoped("shrinks no other pool for a start that began ahead of its calls, until one waits", () =>
  Effect.gen(function* () {
    const other = { ...node({ poolsize: 1 }), metadata: { ...node().metadata, name: "a" } }
    const wanted = node({ poolsize: 0 })
    const { claim, server, progress, replica } = yield* start([other, wanted])
    replica()
    server.intercept = ({ line }, proceed) => (/^POST .*pods$/.test(line) ? refuse(403, "exceeded quota") : proceed)
    const sizes = () => server.list("Deployment").map(({ spec }) => spec.replicas)
    Object.assign(progress, { isAhead: () => true, makeRoom: () => false })
    yield* claim(wanted)
    yield* pass(2_000)
    expect(sizes()).toEqual([1, 0])
    progress.isAhead = () => false
    yield* pass(2_000)
    expect(sizes()).toEqual([0, 0])
  })
)

it.scoped("ends a start that began ahead of its calls when the quota refuses a pod to another", () =>
  Effect.gen(function* () {
    const environment = node({ poolsize: 0 })
    const { claim, server, progress, pools } = yield* start([environment])
    server.intercept = ({ line }, proceed) => (/^POST .*pods$/.test(line) ? refuse(403, "exceeded quota") : proceed)
    const ahead = { ...progress, isAhead: () => true, makeRoom: vi.fn(() => false) }
    yield* claim()
    yield* Effect.fork(pools.claim({ environment, fn }, ahead))
    yield* pass(2_000)
    expect([ahead.makeRoom.mock.calls.length > 0, progress.rooms > 0]).toEqual([true, true])
  })
)

it.scoped("shrinks no pool while a claimed pod is still its ReplicaSet's", () =>
  Effect.gen(function* () {
    const { claim, server, keep, replica } = yield* start()
    replica()
    yield* claim()
    yield* keep(node({ poolsize: 0 }))
    expect(server.list("Deployment")[0].spec.replicas).toBe(1)
    yield* pass(200)
    expect(server.list("Deployment")[0].spec.replicas).toBe(0)
  })
)

it.scoped("has a refused ReplicaSet try again soon after a pod has gone", () =>
  Effect.gen(function* () {
    const { server, replica } = yield* start()
    const conditions = [{ type: "ReplicaFailure", status: "True", message: "exceeded quota" }]
    server.edit(server.list("Deployment")[0], { status: { conditions } })
    const nudged = () => "effission/nudged" in server.list("Deployment")[0].metadata.annotations
    yield* pass(5_000)
    expect(nudged()).toBe(false)
    server.remove(replica())
    yield* pass(1_000)
    expect(nudged()).toBe(true)
  })
)

it.scoped("waits through a first failed pull, then fails its waiters with the image's name", () =>
  Effect.gen(function* () {
    const { claim, replica, server, spares } = yield* start()
    const pod = replica(waitingFor("ErrImagePull"))
    const claims = [yield* claim(), yield* claim()]
    yield* pass(3_000)
    expect([claims[0].unsafePoll(), spares()]).toEqual([null, []])
    server.edit(pod, { status: waitingFor("ImagePullBackOff") })
    const message = "Environment team/node: the image node:22 cannot be pulled"
    for (const fiber of claims) expect(yield* failureOf(fiber)).toMatchObject({ permanent: true, message })
    yield* settle
    expect(server.list("Event").length).toBe(1)
  })
)

it.scoped("an Environment that we or the API server refuse fails its calls at once, and blocks no other", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.intercept = ({ path }, proceed) => (path.includes("invalid") ? refuse(422, "no such policy") : proceed)
    const all = [node({}, "invalid"), node({ runtime: { image: "x", podspec: { hostPID: true } } }, "greedy"), node()]
    const { claim, problems, keep } = yield* start(all, server)
    expect(server.list("Deployment").map(({ metadata }) => metadata.labels.environmentName)).toEqual(["node"])
    expect((yield* failureOf(yield* claim(all[0]))).message).toContain("no such policy")
    expect((yield* failureOf(yield* claim(all[1]))).message).toContain("hostPID must be allowed by the operator")
    expect(problems().length).toBe(2)
    yield* keep(all[2])
    expect(problems()).toEqual([])
  })
)

it.scoped("reports pods that run for a minute without becoming ready, until one is", () =>
  Effect.gen(function* () {
    const { replica, server, problems } = yield* start()
    const pod = replica(running("10.0.0.1", { ready: false }))
    yield* pass(55_000)
    expect(problems()).toEqual([])
    yield* pass(10_000)
    expect(problems()).toMatchObject([{ name: "node", message: expect.stringContaining("port 8888") }])
    server.edit(pod, { status: running("10.0.0.1") })
    yield* settle
    expect(problems()).toEqual([])
  })
)

it.scoped("keeps a crash loop one problem, with its exit code and log, until the pod has run for a minute", () =>
  Effect.gen(function* () {
    const { replica, server, problems, claim } = yield* start()
    const died = (run) => ({ terminated: { exitCode: 3, message: `run ${run}\nno such module\n` } })
    const pod = replica(running("10.0.0.1", { ready: false, state: died(0) }))
    const message = "its pods crash: container node exited with code 3. Its log ends:\nrun 0\nno such module"
    const show = (container) =>
      Effect.suspend(() => (server.edit(pod, { status: running("10.0.0.1", container) }), pass(40_000)))
    for (const run of [1, 2]) {
      const after = { ready: false, restartCount: run, lastState: died(run) }
      for (const container of [after, { ...after, ready: true }, { ...after, state: died(run) }]) {
        yield* show(container)
        expect(problems()).toMatchObject([{ message }])
      }
    }
    expect(server.list("Event").length).toBe(1)
    expect(yield* failureOf(yield* claim())).toMatchObject({
      permanent: true,
      message: expect.stringContaining(message)
    })
    yield* show({ restartCount: 3, lastState: died(2) })
    yield* pass(30_000)
    expect(problems()).toEqual([])
  })
)

it.scoped.each([
  ['Pod "replica-1" is invalid: metadata.labels: Invalid value', true],
  ["pods \"replica-1\" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no", true],
  ['admission webhook "w" denied the request: no', true],
  ["the server rejected our request due to an error in our request", false]
])("a claim that gets 422 with «%s» is denied: %s", ([message, permanent]) =>
  Effect.gen(function* () {
    const { claim, replica, server, pools, progress } = yield* start([node()], undefined, { FETCHER_IMAGE: "theirs" })
    replica()
    server.intercept = ({ method }, proceed) => (method === "PATCH" ? refuse(422, message) : proceed)
    const error = yield* Effect.flip(pools.specialize(yield* Fiber.join(yield* claim()), { fn }, progress))
    expect(error).toMatchObject({ permanent, message: expect.stringContaining(permanent ? message : "left its pool") })
  })
)

it.scoped("sends another's fetcher nothing before the claim is written, and blames an outage on the API server", () =>
  Effect.gen(function* () {
    const { claim, replica, server, pools, progress } = yield* start([node()], undefined, { FETCHER_IMAGE: "theirs" })
    replica()
    server.intercept = () => refuse(0)
    const pod = yield* Fiber.join(yield* claim())
    // No request can be made from this blueprint, so an attempt would be a defect.
    const error = yield* runToEnd(Effect.flip(pools.specialize(pod, { fn }, progress)), 5_000)
    expect(error).toMatchObject({ permanent: false, message: expect.stringContaining("the API server is away") })
  })
)

it.scoped("tells a waiter whose Environment changed, so that it can start on the new one", () =>
  Effect.gen(function* () {
    const { claim, keep } = yield* start()
    const waiting = yield* claim()
    yield* keep(node({ runtime: { image: "other" } }))
    expect(yield* failureOf(waiting)).toMatchObject({ permanent: false })
    expect(yield* runToEnd(failureOf(yield* claim()), 100)).toMatchObject({ permanent: false })
  })
)

const exited = { terminated: { exitCode: 137, reason: "OOMKilled" } }
it.scoped.each([
  [
    "restarts",
    { status: running("10.0.0.1", { restartCount: 1, lastState: exited }) },
    true,
    "code 137, out of memory"
  ],
  ["exits", { status: running("10.0.0.1", { ready: false, state: exited }) }, true, "container node exited"],
  ["loses its node", { status: { conditions: [{ type: "Ready", status: "False" }] } }, false, "not ready"],
  ["is evicted", { status: { phase: "Failed", reason: "Evicted" } }, false, "Evicted"],
  ["gets a new address", { status: running("10.0.0.9") }, false, "address changed"],
  ["is terminating", { metadata: { deletionTimestamp: "2030-01-01T00:00:00Z" } }, false, "being deleted"]
])("a claimed pod that %s is lost, once and for good", ([_name, change, crashed, detail]) =>
  Effect.gen(function* () {
    const { claim, replica, server, lister } = yield* start()
    const object = replica()
    const pod = yield* Fiber.join(yield* claim())
    const events = []
    yield* lister.subscribe((event) => events.push(event))
    expect(lister.lossOf(pod)).toEqual(Option.none())
    server.edit(object, change)
    server.edit(object, { status: object.status })
    yield* settle
    expect(events).toEqual([{ uid: pod.uid, loss: { crashed, detail: expect.stringContaining(detail) } }])
    expect(lister.lossOf(pod)).toEqual(Option.some(events[0].loss))
  })
)

it.scoped("a pod whose address a later pod has is neither used nor claimed", () =>
  Effect.gen(function* () {
    const { claim, replica, lister } = yield* start()
    replica(running("10.0.0.1"))
    const pod = yield* Fiber.join(yield* claim())
    replica(running("10.0.0.1", {}, "2030-01-02T00:00:00Z"))
    yield* settle
    expect(Option.getOrThrow(lister.lossOf(pod)).detail).toContain("belongs to another")
    const latest = replica(running("10.0.0.1", {}, "2030-01-03T00:00:00Z"))
    yield* settle
    expect((yield* Fiber.join(yield* claim())).uid).toBe(latest.metadata.uid)
  })
)

it.scoped("adopts fit pods, deletes the half-specialized and the restarted, and rewrites nothing", () =>
  Effect.gen(function* () {
    const before = yield* start()
    yield* before.stop
    const { server, replica } = before
    const revision = { id: "r1", parts: {} }
    const marked = { labels: claimLabels(fn.metadata), annotations: specializedAnnotations(fn.metadata, revision, 0) }
    const fit = replica(undefined, marked)
    replica(undefined, { labels: marked.labels })
    replica(running("10.0.2.1", { restartCount: 1 }), marked)
    replica(undefined, { labels: { ...marked.labels, "effission/installation": "another" } })
    server.requests.length = 0

    const { lister } = yield* start([node()], server)
    expect(lister.adopted).toMatchObject([
      { pod: { uid: fit.metadata.uid }, fn: { uid: "f-uid", name: "f" }, revision }
    ])
    const pods = "DELETE /api/v1/namespaces/team/pods"
    expect(server.writes()).toEqual([`${pods}/replica-2`, `${pods}/replica-3`])
  })
)

it.scoped("records through an outage that a pod drains, and the next executor adopts it as draining", () =>
  Effect.gen(function* () {
    const { server, replica, claim, pools, stop } = yield* start()
    replica(undefined, { annotations: specializedAnnotations(fn.metadata, { id: "r1", parts: {} }, 0) })
    const pod = yield* Fiber.join(yield* claim())
    let outage = 2
    server.intercept = ({ method }, proceed) => (method === "PATCH" && outage-- > 0 ? refuse(503) : proceed)
    yield* pools.recordDraining(pod)
    yield* stop
    expect((yield* start([node()], server)).lister.adopted).toMatchObject([{ pod, draining: true }])
  })
)

it.scoped("deletes no pod of another executor type, and no Deployment of another installation", () =>
  Effect.gen(function* () {
    const { server, replica } = yield* start()
    const labels = claimLabels(fn.metadata)
    const others = [replica(undefined, { labels: { ...labels, executorType: "newdeploy" } })]
    const theirs = { executorType: "poolmgr", "effission/installation": "another" }
    server.put({ kind: "Deployment", metadata: { namespace: "team", name: "another-node", labels: theirs } })
    replica(undefined, { labels })
    yield* pass(1_000)
    expect([server.list("Pod"), server.list("Deployment").length]).toEqual([others, 2])
  })
)

it.scoped("writes nothing while the Lease is in doubt", () =>
  Effect.gen(function* () {
    const { server, leader, keep, claim, replica, pools } = yield* start()
    replica()
    leader.unsafeClose()
    server.requests.length = 0
    yield* keep(node({ poolsize: 2 }))
    const pod = yield* Fiber.join(yield* claim())
    yield* claim()
    const deleting = yield* Effect.fork(pools.delete(pod))
    yield* pass(10_000)
    expect(server.writes()).toEqual([])
    leader.unsafeOpen()
    yield* Fiber.join(deleting)
    yield* settle
    expect(server.list("Deployment")[0].spec.replicas).toBe(2)
  })
)

it.scoped("keeps a claim whose answer was lost, and deletes it through an outage with a grace of one second", () =>
  Effect.gen(function* () {
    const { server, claim, replica, pools } = yield* start()
    const object = replica()
    let outage = 1
    server.intercept = ({ method }, proceed) =>
      method !== "GET" && outage-- > 0
        ? Effect.zipRight(method === "PATCH" ? proceed : Effect.void, refuse(0))
        : proceed
    const pod = yield* Fiber.join(yield* claim())
    yield* pass(1_000)
    outage = 3
    yield* runToEnd(pools.delete(pod), 100)
    expect(server.list("Pod")).toEqual([])
    expect(server.requests.at(-1).body).toMatchObject({
      gracePeriodSeconds: 1,
      preconditions: { uid: object.metadata.uid }
    })
  })
)

const deletedByAnother = { metadata: { deletionTimestamp: "2030-01-01T00:06:00Z", deletionGracePeriodSeconds: 360 } }
const graces = (server) =>
  server.requests.filter(({ method }) => method === "DELETE").map(({ body }) => body.gracePeriodSeconds)

it.scoped("ends a generic pod at once when someone else deletes it with a long grace", () =>
  Effect.gen(function* () {
    const { server, replica } = yield* start()
    server.edit(replica(), deletedByAnother)
    yield* settle
    expect(graces(server)).toEqual([0])
  })
)

it.scoped.each([
  ["before", [0]],
  ["as", [1, 0]]
])("ends a claimed pod that someone else deletes %s it has drained, and no sooner", ([when, expected]) =>
  Effect.gen(function* () {
    const { server, claim, replica, pools } = yield* start()
    const object = replica()
    const pod = yield* Fiber.join(yield* claim())
    const deleteIt = Effect.sync(() => server.edit(object, deletedByAnother))
    if (when === "before") yield* deleteIt
    else server.intercept = ({ body }, proceed) => (body?.gracePeriodSeconds === 1 ? deleteIt : proceed)
    yield* pass(1_000)
    expect(graces(server)).toEqual([])
    yield* runToEnd(pools.delete(pod), 100)
    yield* settle
    expect([graces(server), server.list("Pod")]).toEqual([expected, []])
  })
)

it.scoped("keeps a drained pod, and records that it drains, while its fetcher says that work goes on", () =>
  Effect.gen(function* () {
    const { server, claim, replica, pools } = yield* start()
    replica()
    const pod = yield* Fiber.join(yield* claim())
    fetchers.status = 202
    onTestFinished(() => void (fetchers.status = 204))
    const deleting = yield* Effect.fork(pools.delete(pod))
    yield* pass(20_000)
    expect([graces(server), server.list("Pod")[0].metadata.annotations]).toEqual([[], { "effission/draining": "true" }])
    fetchers.status = 204
    yield* runToEnd(Fiber.join(deleting), 100)
    expect(graces(server)).toEqual([1])
  })
)

it.scoped("leaves alone a pod that another executor claimed first", () =>
  Effect.gen(function* () {
    const { server, claim, replica, pools } = yield* start()
    const object = replica()
    const rival = Effect.sync(() => server.edit(object, { metadata: { labels: { managed: "false" } } }))
    server.intercept = ({ method }, proceed) => (method === "PATCH" ? Effect.zipRight(rival, proceed) : proceed)
    yield* pools.delete(yield* Fiber.join(yield* claim()))
    expect(server.list("Pod").map(({ metadata }) => metadata.labels.functionName)).toEqual([undefined])
  })
)

it.scoped("restores a Deployment that is scaled or deleted, and reports one of Fission's without touching it", () =>
  Effect.gen(function* () {
    const { server, problems } = yield* start()
    const [ours] = server.list("Deployment")
    for (const meddle of [() => server.edit(ours, { spec: { replicas: 7 } }), () => server.remove(ours)]) {
      meddle()
      yield* settle
      expect(server.list("Deployment")).toMatchObject([{ spec: ours.spec }])
    }
    const metadata = { namespace: "team", name: "poolmgr-node", labels: { executorType: "poolmgr" } }
    const theirs = server.put({ kind: "Deployment", metadata })
    yield* settle
    expect(problems()).toMatchObject([{ kind: "Deployment", name: "poolmgr-node", severity: "warning" }])
    server.remove(theirs)
    yield* settle
    expect(problems()).toEqual([])
  })
)

const cluster = { EFFISSION_SCOPE: "cluster", FISSION_INTERNAL_AUTH_SECRET: "master" }
const ours = (server) => ["ServiceAccount", "RoleBinding", "Secret", "Deployment"].flatMap(server.list)

it.scoped("provisions a namespace with its first pool, and takes all away with its last", () =>
  Effect.gen(function* () {
    const { server, keep, close } = yield* start([], fakeApiServer(), cluster)
    expect(ours(server)).toEqual([])
    yield* keep(node())
    const [, binding, keys] = ours(server)
    expect(binding.roleRef).toMatchObject({ kind: "ClusterRole", name: "effission-fetcher" })
    expect(Object.values(keys.data).map(atob)).toEqual(Array(3).fill(expect.stringMatching(/^[0-9a-f]{64}$/)))
    yield* keep()
    yield* close
    expect(ours(server)).toEqual([])
  })
)

it.scoped("writes the NetworkPolicy before any pod, and follows its setting without replacing one", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    const templates = new Set()
    for (const spec of [{ policyTypes: ["Ingress"] }, { ingress: [] }, {}]) {
      const { stop } = yield* start([node()], server, { ...cluster, EFFISSION_NETWORK_POLICY: JSON.stringify(spec) })
      yield* pass(100)
      expect(server.list("NetworkPolicy")).toMatchObject(Object.keys(spec).length > 0 ? [{ spec }] : [])
      templates.add(JSON.stringify(server.list("Deployment")[0].spec.template))
      yield* stop
    }
    expect([server.writes()[0], templates.size]).toEqual([expect.stringContaining("networkpolicies"), 1])
  })
)

it.scoped("deletes nothing when it stops, and later clears a namespace that is no longer served", () =>
  Effect.gen(function* () {
    const { server, close, replica } = yield* start([node()], fakeApiServer(), cluster)
    replica()
    yield* pass(40_000)
    yield* close
    expect(ours(server).length).toBe(4)
    yield* pass(40_000)
    expect([ours(server), server.list("Pod")]).toEqual([[], []])
  })
)

it.scoped("fails to open a forbidden namespace with the server's words, and leaves no watch", () =>
  Effect.gen(function* () {
    const { server, pools } = yield* start()
    server.intercept = ({ path }, proceed) =>
      path.endsWith("/other/pods") ? refuse(403, "pods is forbidden") : proceed
    const error = yield* runToEnd(Effect.flip(Effect.scoped(pools.open("other"))), 100)
    expect([error._tag, error.message, server.watches()]).toEqual(["NamespaceUnavailable", "pods is forbidden", 2])
  })
)

it.scoped("gives the fetcher the executor's archive limits, and ports that no Service's variables can replace", () =>
  Effect.gen(function* () {
    const { server } = yield* start([node()], undefined, { EFFISSION_ARCHIVE_MAX: "3GiB" })
    const [, { env }] = server.list("Deployment")[0].spec.template.spec.containers
    const links = { EFFISSION_FETCHER_PORT: "tcp://10.0.0.1:80", EFFISSION_RUNTIME_PORT: "tcp://10.0.0.2:80" }
    const inPod = quietly({ ...links, ...Object.fromEntries(env.map(({ name, value }) => [name, value])) })
    expect(yield* Effect.provide(read({ ...archiveSettings, ...fetcherSettings }), inPod)).toMatchObject({
      archiveBytesMax: 3 * 2 ** 30,
      unpackedBytesMax: 2 * 2 ** 30,
      entriesMax: 200_000,
      port: 8000,
      runtimePort: 8888
    })
  })
)

describe("a pool with a ceiling", () => {
  const sized = (annotations) =>
    decoded(environment("node", { poolsize: 2 }, { namespace: "team", uid: "node", annotations }))
  const replicasOf = (server) => server.list("Deployment")[0].spec.replicas

  it.scoped.each([
    [{}, {}, 2],
    [{ EFFISSION_POOL_MAX: "20" }, {}, 6],
    [{ EFFISSION_POOL_MAX: "20" }, { "effission/pool-max": "4" }, 4],
    [{ EFFISSION_POOL_MAX: "20" }, { "effission/pool-max": "0" }, 2],
    [{}, { "effission/pool-max": " 30 " }, 6]
  ])("grows to a wave's size once that is served, and shrinks again: %j", ([settings, annotations, size]) =>
    Effect.gen(function* () {
      const { claim, replica, server, pools } = yield* start([sized(annotations)], fakeApiServer(), settings)
      for (let count = 0; count < 6; count++) yield* claim()
      expect(replicasOf(server)).toBe(2)
      for (let count = 0; count < 6; count++) replica()
      yield* settle
      expect([replicasOf(server), pools.status()[0].desired]).toEqual([size, size])
      yield* pass(20 * 60_000, 10 * 60_000)
      expect(replicasOf(server)).toBe(size)
      yield* pass(61_000, 61_000)
      expect(replicasOf(server)).toBe(2)
    })
  )

  it.scoped.each([
    [1000, 2],
    [9000, 5]
  ])("has as many pods as are claimed while one is replaced: %j", ([replacementMs, size]) =>
    Effect.gen(function* () {
      const { claim, replica, server } = yield* start([sized({ "effission/pool-max": "20" })])
      const starting = replica(waitingFor("ContainerCreating"))
      yield* pass(replacementMs, replacementMs)
      server.put({ ...starting, status: running("10.0.9.9") })
      for (let count = 0; count < 8; count++) {
        replica()
        yield* claim()
        yield* pass(2000, 2000)
      }
      expect(replicasOf(server)).toBe(size)
    })
  )
})

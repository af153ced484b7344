import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { inputsOf } from "../../../src/domain/builds/inputs.js"
import { buildlogOf } from "../../../src/domain/builds/state.js"
import { readinessOf } from "../../../src/domain/conditions/readiness.js"
import { PodUnavailable, SpecializationFailed } from "../../../src/domain/errors.js"
import { decodeObject } from "../../../src/domain/objects/decode.js"
import { environment, fissionFunction, literalPackage } from "../../support/manifests.js"
import { cluster, wait } from "./support.js"

const secret = (password) => ({ kind: "Secret", metadata: { name: "db" }, data: { password: btoa(password) } })
const failing = (message) => ({ specialize: () => new SpecializationFailed({ message: message() }) })

const deployed = (spec = {}, ...more) =>
  Effect.gen(function* () {
    const site = yield* cluster
    site.apply(environment(), literalPackage("f", "one"), fissionFunction("f", spec), ...more)
    const executor = yield* site.start()
    const readiness = (...written) => readinessOf(site.find("Function", "f"), written)
    return { ...site, executor, readiness, ready: () => site.state("Function", "f") }
  })

it.scoped("is ready once its code has loaded, stays so when idle, and calls write nothing more", () =>
  Effect.gen(function* () {
    const { executor, ready, readiness, state, server, pods, events } = yield* deployed()
    expect([ready(), state("Function", "f", "PackageReady")]).toEqual(["Unknown NotLoaded", "True PackageReady"])
    expect(readiness()._tag).toBe("Waiting")
    yield* executor.call("f")
    expect([ready(), readiness()]).toEqual(["True Available", { _tag: "Loaded" }])

    const requests = server.requests.length
    yield* executor.call("f")
    yield* wait(200_000)
    expect(pods.list()).toEqual([])
    yield* executor.call("f")
    expect([ready(), pods.claimed(), events()]).toEqual(["True Available", 2, []])
    expect(server.requests.slice(requests).filter(({ query }) => !query?.watch && !query?.limit)).toEqual([])
  })
)

it.scoped("names a load error once, however its text varies, and forgets it with the code", () =>
  Effect.gen(function* () {
    const { executor, ready, readiness, pods, events, patches, apply, find } = yield* deployed()
    let tries = 0
    pods.script(failing(() => `index.js:3: SyntaxError in try ${++tries}`))
    for (let round = 0; round < 3; round++) yield* Effect.zipRight(executor.call("f"), wait(31_000))
    const failed = {
      _tag: "Failed",
      reason: "LoadFailed",
      message: "index.js:3: SyntaxError in try 1",
      retrying: false
    }
    expect([tries, readiness(), events()]).toEqual([3, failed, ["Function f LoadFailed"]])
    expect(patches("Function")).toHaveLength(2)

    pods.script({ specialize: () => Effect.void })
    apply(literalPackage("f", "two"))
    expect(readiness(find("Package", "f"))._tag).toBe("Waiting")
    yield* wait(2_500)
    expect(ready()).toBe("Unknown NotLoaded")
    yield* executor.call("f")
    expect(readiness(find("Package", "f"), find("Environment", "node"))).toEqual({ _tag: "Loaded" })
  })
)

it.scoped.each([
  ["mounted", { secrets: [{ name: "db" }] }],
  ["a variable", { env: [{ name: "KEY", valueFrom: { secretKeyRef: { name: "db", key: "password" } } }] }]
])("keeps a Secret that is %s out of the condition and the Event", ([, spec]) =>
  Effect.gen(function* () {
    const { executor, readiness, pods, server } = yield* deployed(spec, secret("correct-horse-battery"))
    pods.script(failing(() => `index.js:1: Unexpected token, "correct-ho"... is not valid JSON`))
    yield* executor.call("f")
    const message = `index.js:1: Unexpected token, "<redacted>"... is not valid JSON`
    expect([readiness().message, server.list("Event")[0].message]).toEqual([message, message])
  })
)

it.scoped("gives only the place of a load error if the pod has Secrets that we never read", () =>
  Effect.gen(function* () {
    const runtime = { image: "node", container: { envFrom: [{ secretRef: { name: "db" } }] } }
    const { executor, readiness, pods } = yield* deployed({}, environment("node", { runtime }))
    pods.script(failing(() => "lib/db.js:7: TypeError: bad password hunter2"))
    yield* executor.call("f")
    expect(readiness().message).toMatch(/^lib\/db.js:7: TypeError \(the rest is in the executor's log[\w ,]+\)$/)
  })
)

it.scoped("a start for effission/min-pods makes it ready, with no call", () =>
  Effect.gen(function* () {
    const { apply, ready } = yield* deployed()
    apply(fissionFunction("f", {}, { annotations: { "effission/min-pods": "1" } }))
    yield* wait(100)
    expect(ready()).toBe("True Available")
  })
)

it.scoped("names a missing Secret, unless it comes within a moment", () =>
  Effect.gen(function* () {
    const { ready, readiness, apply, events, server, find } = yield* deployed({ secrets: [{ name: "db" }] })
    apply(secret("one"))
    yield* wait(2000)
    expect([ready(), events()]).toEqual(["Unknown NotLoaded", []])
    server.remove(find("Secret", "db"))
    yield* wait(2000)
    expect(readiness()).toMatchObject({ reason: "SecretNotFound", message: "Secret default/db does not exist" })
    expect(events()).toEqual(["Function f SecretNotFound"])
  })
)

it.scoped("names a quota while the start still waits, but not one that is relieved at once", () =>
  Effect.gen(function* () {
    const { executor, ready, readiness, pods, events, apply } = yield* deployed()
    const cause = "Environment default/node: its pods are refused: exceeded quota: tight"
    const blockFor = (millis) =>
      pods.script({ claim: (_, progress) => Effect.suspend(() => (progress.blocked(cause), Effect.sleep(millis))) })
    blockFor(1000)
    yield* executor.call("f")
    yield* wait(5000)
    expect([ready(), events()]).toEqual(["True Available", []])

    apply(literalPackage("f", "two"))
    blockFor(20_000)
    yield* wait(100)
    yield* executor.begin("f")
    yield* wait(5000)
    expect(readiness()).toEqual({ _tag: "Failed", reason: "QuotaExceeded", message: cause, retrying: true })
    yield* wait(20_000)
    expect([ready(), events()]).toEqual(["True Available", ["Function f QuotaExceeded"]])
  })
)

it.scoped.each([
  [2, "True Available", []],
  [3, "False PodUnavailable", ["Function f PodUnavailable"]]
])("after %i transient failures it is %s", ([failures, expected, recorded]) =>
  Effect.gen(function* () {
    const { executor, ready, pods, events } = yield* deployed()
    const lost = new PodUnavailable({ permanent: false, message: "the pod was lost" })
    pods.script({ specialize: () => (pods.claimed() <= failures ? lost : Effect.void) })
    yield* executor.call("f")
    expect([ready(), events()]).toEqual([expected, recorded])
  })
)

it.scoped("follows its Package's builds, and stays ready while the last good code serves", () =>
  Effect.gen(function* () {
    const source = { source: { literal: btoa("source") }, environment: { name: "node" } }
    const pkg = { ...literalPackage("f", ""), spec: source }
    const { executor, state, server, find, readiness } = yield* deployed({}, pkg)
    const after = (patch) =>
      Effect.map(
        Effect.zipRight(
          Effect.sync(() => server.edit(find("Package", "f"), patch)),
          wait(100)
        ),
        () => [
          state("Package", "f", "BuildSucceeded"),
          state("Package", "f"),
          state("Function", "f", "PackageReady"),
          state("Function", "f")
        ]
      )
    const [pending, failed, buildFailed] = ["Unknown BuildPending", "False BuildFailed", "False PackageBuildFailed"]
    expect(yield* after({})).toEqual([pending, "False BuildPending", pending, pending])
    const running = ["Unknown BuildRunning", "False BuildRunning", pending, pending]
    expect(yield* after({ status: { buildstatus: "running" } })).toEqual(running)
    const failure = { status: { buildstatus: "failed", buildlog: "token=hunter2" } }
    expect(yield* after(failure)).toEqual([failed, failed, buildFailed, buildFailed])
    expect(JSON.stringify([find("Function", "f"), server.list("Event")])).not.toContain("hunter2")

    const built = { spec: { deployment: { literal: btoa("code") } }, status: { buildstatus: "succeeded" } }
    const [succeeded, packageReady] = ["True BuildSucceeded", "True PackageReady"]
    expect(yield* after(built)).toEqual([succeeded, succeeded, packageReady, packageReady])
    expect(readiness()._tag).toBe("Waiting")
    yield* executor.call("f")
    expect(yield* after(failure)).toEqual([failed, failed, buildFailed, "True Available"])
  })
)

it.scoped("gives the cause of our own build's failure, and takes it for stale once the source changes", () =>
  Effect.gen(function* () {
    const pkg = {
      ...literalPackage("f", ""),
      spec: { source: { literal: btoa("one") }, environment: { name: "node" } }
    }
    const { server, find, readiness, state, events } = yield* deployed({}, pkg)
    const inputs = inputsOf(decodeObject("Package", pkg).right.object, undefined)
    const buildlog = buildlogOf({ state: "failed", ...inputs }, "npm error 404\nthe command exited with code 1\n")
    server.edit(find("Package", "f"), { status: { buildstatus: "failed", buildlog } })
    yield* wait(100)
    expect(readiness().message).toBe("Package default/f: its build failed: the command exited with code 1")
    expect(events()).toEqual(["Function f PackageBuildFailed"])
    server.edit(find("Package", "f"), { spec: { source: { literal: btoa("two") } } })
    yield* wait(2_500)
    expect([state("Package", "f"), readiness()._tag]).toEqual(["False BuildPending", "Waiting"])
  })
)

it.scoped("says why an object cannot be read, on it and on the Functions that use it", () =>
  Effect.gen(function* () {
    const { apply, readiness, condition, ready } = yield* deployed()
    apply(environment("node", { version: 9 }))
    yield* wait(3000)
    const { reason, message } = condition("Environment", "node")
    expect([reason, message]).toEqual(["Invalid", expect.stringContaining("1, 2 or 3")])
    expect(readiness()).toMatchObject({
      reason: "EnvironmentNotFound",
      message: `Environment default/node: ${message}`
    })

    apply(environment())
    for (const observedGeneration of [2, 3]) {
      apply(fissionFunction("f", { requestsPerPod: -1 }))
      yield* wait(3000)
      expect(condition("Function", "f")).toMatchObject({ status: "False", reason: "Invalid", observedGeneration })
    }
    apply(fissionFunction("f"))
    yield* wait(100)
    expect(ready()).toBe("Unknown NotLoaded")
  })
)

it.scoped("keeps others' conditions, and the Ready of Fission's executor beside us", () =>
  Effect.gen(function* () {
    const { server, find, executor, condition } = yield* deployed()
    const since = { observedGeneration: 1, lastTransitionTime: "2020-01-01T00:00:00Z" }
    const foreign = { type: "ToolExposed", status: "True", reason: "ToolExposed", message: "", ...since }
    const theirs = { type: "Ready", status: "True", reason: "Available", message: "function is ready", ...since }
    server.edit(find("Function", "f"), { status: { conditions: [foreign, theirs] } })
    yield* wait(100)
    expect(find("Function", "f").status.conditions).toEqual([foreign, theirs])
    yield* executor.call("f")
    expect(condition("Function", "f", "ToolExposed")).toEqual(foreign)
    expect(condition("Function", "f")).toMatchObject({ ...since, message: expect.stringContaining("[revision ") })
  })
)

it.scoped("leaves a Function alone while `fission spec apply` goes from its Package to it", () =>
  Effect.gen(function* () {
    const { executor, ready, apply, find } = yield* deployed()
    yield* executor.call("f")
    const { resourceVersion } = find("Function", "f").metadata
    apply(literalPackage("f", "two"))
    yield* wait(1_500)
    expect(find("Function", "f").metadata.resourceVersion).toBe(resourceVersion)
    yield* wait(1_000)
    expect(find("Function", "f").metadata.resourceVersion).not.toBe(resourceVersion)
    expect(ready()).toMatch(/^True /)
  })
)

it.scoped.each([
  ["is written before a first call, so that no update after it meets the write", "poolmgr", 300, "True Available"],
  ["is written before a newdeploy function's too", "newdeploy", 300, "True Available"],
  ["holds that call up for only a second", "poolmgr", 60_000, "Unknown NotLoaded"]
])("Ready %s", ([, ExecutorType, delayMs, expected]) =>
  Effect.gen(function* () {
    const { executor, ready, server } = yield* deployed({ InvokeStrategy: { ExecutionStrategy: { ExecutorType } } })
    server.intercept = ({ method }, proceed) => (method === "PATCH" ? Effect.delay(proceed, delayMs) : proceed)
    expect(yield* yield* executor.call("f", Effect.sync(ready))).toBe(expected)
  })
)

it.scoped("an Environment whose first pod a call waits for is Ready before that call", () =>
  Effect.gen(function* () {
    const { executor, state, apply, pools } = yield* deployed()
    pools.readyPods = 0
    apply(environment("node", { runtime: { image: "another" } }))
    yield* wait(3_000)
    const ready = () => state("Environment", "node")
    expect(ready()).toBe("Unknown Starting")
    expect(yield* yield* executor.call("f", Effect.sync(ready))).toBe("True Available")
  })
)

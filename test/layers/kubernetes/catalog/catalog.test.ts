import { expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, Option } from "effect"
import { ExecutorCatalog, RouterCatalog } from "../../../../src/layers/kubernetes/catalog/KubernetesCatalog.js"
import { Catalog } from "../../../../src/services/Catalog.js"
import { Problems } from "../../../../src/services/Problems.js"
import { pass, settle } from "../../../support/core.js"
import { environment, fissionFunction, literalPackage, trigger } from "../../../support/manifests.js"
import { fakeApiServer, refuse } from "../apiServer.js"

const namespace = (name, enabled = true) => ({
  kind: "Namespace",
  metadata: { name, labels: enabled ? { "fission.io/enabled": "true" } : {} }
})
const secret = (name, password = "one", more = {}) => ({
  kind: "Secret",
  metadata: { namespace: "default", name },
  data: { password: btoa(password) },
  ...more
})
const using = (...names) => fissionFunction("f", { secrets: names.map((name) => ({ name })) }, { namespace: "default" })
const everything = (namespace) =>
  [environment("node", {}, { namespace }), literalPackage("f", "", { namespace })].concat(
    fissionFunction("f", {}, { namespace }),
    trigger("f", {}, { namespace })
  )

const start = (server, settings = {}, layer = ExecutorCatalog) =>
  Effect.gen(function* () {
    const context = yield* Layer.build(Layer.provideMerge(layer, server.layer(settings)))
    const catalog = Context.get(context, Catalog)
    const batches = []
    yield* catalog.subscribe((changes) => {
      const names = changes.map(({ ref, after }) => `${after ? "+" : "-"}${ref.kind} ${ref.name}`)
      batches.push({ names: names.sort(), namespaces: [...catalog.namespaces()] })
    })
    const syncing = yield* Effect.fork(catalog.synced)
    yield* settle
    return {
      catalog,
      batches,
      syncing,
      isSynced: () => syncing.unsafePoll() !== null,
      problems: () => Context.get(context, Problems).list(),
      secret: (name) => Option.getOrUndefined(catalog.get("Secret", { namespace: "default", name }))
    }
  })

const cluster = { EFFISSION_SCOPE: "cluster" }

it.scoped("a namespace comes and goes in one batch with its objects, on the same watches", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(namespace("team", false), ...everything("team"))
    const { batches, isSynced, catalog } = yield* start(server, cluster)
    expect([isSynced(), [...catalog.list("Function")], server.watches()]).toEqual([true, [], 11])

    server.put(namespace("team"))
    yield* settle
    const names = ["Environment node", "Function f", "HTTPTrigger f", "Package f"]
    expect(batches.at(-1)).toEqual({ names: names.map((name) => `+${name}`), namespaces: ["default", "team"] })
    server.edit(namespace("team"), { metadata: { deletionTimestamp: "2030-01-01T00:00:00Z" } })
    yield* settle
    expect(batches.at(-1)).toEqual({ names: names.map((name) => `-${name}`), namespaces: ["default"] })
    yield* settle
    expect(server.watches()).toBe(11)
  })
)

it.scoped("warns of a namespace that has functions and is not served, until it is or has none", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(namespace("team", false), ...everything("team"), environment("node", {}, { namespace: "idle" }))
    const { problems } = yield* start(server, cluster, RouterCatalog)
    const message = expect.stringContaining("label it to match fission.io/enabled=true")
    expect(problems()).toEqual([{ kind: "Namespace", namespace: "", name: "team", message, severity: "warning" }])
    const late = server.put(trigger("f", {}, { namespace: "late" }))
    server.put(namespace("team"))
    yield* settle
    expect(problems().map(({ name }) => name)).toEqual(["late"])
    server.remove(late)
    yield* settle
    expect(problems()).toEqual([])
  })
)

it.scoped.each(["namespaces", "functions", "secrets"])("is not synced while the list of %s is out", (plural) =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    const gate = Effect.unsafeMakeLatch()
    server.put(namespace("team"), ...everything("team"))
    server.intercept = ({ path }, proceed) => (path.endsWith(plural) ? gate.whenOpen(proceed) : proceed)
    const { isSynced, catalog, syncing } = yield* start(server, cluster)
    expect([isSynced(), catalog.namespaces().size]).toEqual([false, 0])
    gate.unsafeOpen()
    yield* Fiber.join(syncing)
    expect([[...catalog.namespaces()].sort(), [...catalog.list("Function")].length]).toEqual([["default", "team"], 1])
  })
)

it.scoped("syncs in cluster scope when no namespace at all is served", () =>
  Effect.gen(function* () {
    const { isSynced, problems } = yield* start(fakeApiServer(), { ...cluster, POD_NAMESPACE: "default" })
    expect([isSynced(), problems()]).toMatchObject([true, [{ kind: "Namespace", name: "default" }]])
  })
)

it.scoped("never serves its own namespace, even when it is labelled", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(namespace("effission"), ...everything("effission"))
    expect([...(yield* start(server, cluster)).catalog.namespaces()]).toEqual(["default"])
  })
)

it.scoped("a router watches only Functions and HTTPTriggers, and reads no Secret", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(...everything("default"), secret("db"), using("db"))
    const { batches } = yield* start(server, {}, RouterCatalog)
    expect(batches.at(-1).names).toEqual(["+Function f", "+HTTPTrigger f"])
    expect(new Set(server.requests.map(({ path }) => path.split("/").at(-1)))).toEqual(
      new Set(["functions", "httptriggers"])
    )
  })
)

it.scoped("reads only the Secrets referred to, before the Function, and follows them", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(secret("db"), secret("private"))
    const view = yield* start(server)
    server.put(using("db", "late"))
    yield* settle
    expect(view.batches.at(-1).names).toEqual(["+Function f", "+Secret db"])

    server.put(secret("db", "two"), secret("late"), secret("private", "two"))
    yield* settle
    expect([view.secret("db").data.password, view.secret("late").data.password]).toEqual([btoa("two"), btoa("one")])
    server.remove(secret("late"))
    yield* settle
    expect(view.batches.at(-1).names).toEqual(["-Secret late"])
    server.put(using())
    yield* settle
    expect(view.batches.at(-1).names).toEqual(["+Function f", "-Secret db"])

    const whole = server.requests.filter(({ path, accept }) => path.includes("secrets") && !accept?.includes("Partial"))
    expect(new Set(whole.map(({ path }) => path.split("/").at(-1)))).toEqual(new Set(["db", "late"]))
  })
)

it.scoped("reads a Secret again that changed while it was being read", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(secret("db"), using("db"))
    const gate = Effect.unsafeMakeLatch()
    server.intercept = ({ path }, proceed) => (path.endsWith("/db") ? Effect.zipLeft(proceed, gate.await) : proceed)
    const view = yield* start(server)
    expect(view.isSynced()).toBe(false)
    server.put(secret("db", "two"))
    gate.unsafeOpen()
    yield* settle
    expect([view.isSynced(), view.secret("db").data.password]).toEqual([true, btoa("two")])
  })
)

it.scoped("keeps from Functions our keys, tokens and another namespace's Secrets", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    const token = secret("token", "x", { type: "kubernetes.io/service-account-token" })
    const foreign = { secrets: [{ namespace: "other", name: "db" }] }
    server.put(secret("effission-keys"), token, using("effission-keys", "token"))
    server.put(fissionFunction("g", foreign, { namespace: "default" }))
    const { catalog, problems } = yield* start(server)
    expect([[...catalog.list("Secret")], problems().map(({ name }) => name)]).toEqual([[], ["effission-keys", "token"]])
    expect(server.requests.filter(({ path }) => path.includes("other"))).toEqual([])
  })
)

it.scoped("a Secret that cannot be read is reported, holds nothing up for long, and is tried again", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(secret("db"), using("db"))
    server.intercept = ({ path }, proceed) => (path.endsWith("/db") ? refuse(500, "storage is down") : proceed)
    const view = yield* start(server)
    yield* pass(1_000)
    expect([view.isSynced(), view.problems()]).toMatchObject([true, [{ message: "cannot be read: storage is down" }]])
    server.intercept = (_, proceed) => proceed
    yield* pass(6_000)
    expect([view.secret("db").data.password, view.problems()]).toEqual([btoa("one"), []])
  })
)

it.scoped.each([
  ["is read at last", (server) => (server.intercept = (_, proceed) => proceed), btoa("two")],
  ["is no longer used", (server) => server.put(using()), undefined]
])("a rotated Secret that cannot be read again is kept, and reported until it %s", ([_name, mend, password]) =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(secret("db"), using("db"))
    const view = yield* start(server)
    server.intercept = ({ path }, proceed) => (path.endsWith("/db") ? refuse(500, "storage is down") : proceed)
    server.put(secret("db", "two"))
    yield* pass(1_000)
    const problem = { kind: "Secret", name: "db", message: expect.stringMatching(/earlier version: storage is down/) }
    expect([view.secret("db").data.password, view.problems()]).toMatchObject([btoa("one"), [problem]])
    mend(server)
    yield* pass(6_000)
    expect([view.secret("db")?.data.password, view.problems()]).toEqual([password, []])
  })
)

it.scoped("an object that does not decode is a problem until it is mended, and harms no other", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    const bad = (spec) => fissionFunction("bad", spec, { namespace: "default" })
    server.put(...everything("default"), bad({ functionTimeout: "soon" }))
    const { catalog, problems } = yield* start(server)
    expect([...catalog.list("Function")].map(({ metadata }) => metadata.name)).toEqual(["f"])
    expect(problems()).toMatchObject([{ name: "bad", message: expect.stringContaining("functionTimeout") }])
    server.put(bad({}))
    yield* settle
    expect([[...catalog.list("Function")].length, problems()]).toEqual([2, []])
  })
)

it.scoped("a forbidden namespace is reported, holds up no other, and is served once it is allowed", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(...everything("a"), ...everything("b"))
    server.intercept = ({ path }, proceed) => (path.endsWith("/b/environments") ? refuse(403, "forbidden") : proceed)
    const { catalog, isSynced, problems } = yield* start(server, { FISSION_RESOURCE_NAMESPACES: "a,b" })
    yield* pass(1_000)
    expect([isSynced(), [...catalog.namespaces()], [...catalog.list("Function", "b")]]).toEqual([true, ["a"], []])
    expect(problems()).toMatchObject([
      { kind: "Namespace", name: "b", message: "cannot watch environments: forbidden" }
    ])
    server.intercept = (_, proceed) => proceed
    yield* pass(11_000)
    expect([[...catalog.namespaces()], problems()]).toEqual([["a", "b"], []])
  })
)

it.scoped.each([
  [404, "to use CanaryConfigs, run kubectl apply -f deploy/chart/crds"],
  [403, "to use CanaryConfigs, upgrade the chart's roles"]
])("serves all else while an optional kind is answered with %s, and takes it up later", ([status, advice]) =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    const metadata = { namespace: "default", name: "c" }
    server.put(...everything("default"), { kind: "CanaryConfig", metadata })
    server.intercept = ({ path }, proceed) => (path.includes("canaryconfigs") ? Effect.fail(refuse(status)) : proceed)
    const { catalog, isSynced, problems } = yield* start(server)
    expect([isSynced(), [...catalog.list("Function")].length]).toEqual([true, 1])
    yield* pass(30_000)
    expect(problems()).toMatchObject([{ severity: "warning", message: expect.stringContaining(advice) }])

    server.intercept = (_, proceed) => proceed
    yield* pass(30_000)
    expect([problems(), Option.isSome(catalog.get("CanaryConfig", metadata))]).toEqual([[], true])
  })
)

import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { RouterCatalog } from "../../../../src/layers/kubernetes/catalog/KubernetesCatalog.js"
import { ExternalRoutes } from "../../../../src/layers/kubernetes/routes/ExternalRoutes.js"
import { Problems } from "../../../../src/services/Problems.js"
import { pass } from "../../../support/core.js"
import { trigger } from "../../../support/manifests.js"
import { fakeApiServer, refuse } from "../apiServer.js"

it.scoped("reports a leftover Ingress for as long as it cannot be deleted", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    const labels = { "effission/installation": "effission", triggerName: "gone" }
    server.put({ kind: "Ingress", metadata: { namespace: "effission", name: "left", labels } })
    server.intercept = ({ method }, proceed) => (method === "DELETE" ? refuse(403, "forbidden") : proceed)
    const layer = ExternalRoutes.pipe(Layer.provide(RouterCatalog), Layer.provideMerge(server.layer()))
    const problems = Context.get(yield* Layer.build(layer), Problems)
    yield* pass(1_000)
    expect(problems.list()).toMatchObject([
      { name: "left", message: "has no trigger, but cannot be deleted: forbidden" }
    ])
    server.intercept = (_, proceed) => proceed
    yield* pass(5_000)
    expect([problems.list(), server.list("Ingress")]).toEqual([[], []])
  })
)

const gateway = { parentRefs: [{ name: "public", namespace: "infra" }] }
const exposed = (spec, config = {}) =>
  trigger("web", { methods: ["GET"], ...spec, routeConfig: { provider: "gateway", gateway, ...config } })

const start = (object, env = { GATEWAY_API_ENABLED: "true" }) =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    const put = (manifest) => server.put({ ...manifest, metadata: { namespace: "default", ...manifest.metadata } })
    put(object)
    const layer = ExternalRoutes.pipe(Layer.provide(RouterCatalog), Layer.provideMerge(server.layer(env)))
    const problems = Context.get(yield* Layer.build(layer), Problems)
    yield* pass(1_000)
    const specs = (kind) => server.list(kind).map(({ spec }) => spec)
    return { server, put, specs, messages: () => problems.list().map(({ message }) => message) }
  })

const rewrite = (path) => [{ type: "URLRewrite", urlRewrite: { path } }]

it.scoped.each([
  [{ relativeurl: "/é b" }, "", "Exact", "/%C3%A9%20b"],
  [{ relativeurl: "/a/b" }, "/", "Exact", "/a/b"],
  [{ prefix: "/api" }, "/api", "PathPrefix", "/api"],
  [{ prefix: "/api" }, "/api/open", "PathPrefix", "/api/open"],
  [{ prefix: "/api" }, "/ap", "PathPrefix", "/ap", rewrite({ type: "ReplacePrefixMatch", replacePrefixMatch: "/api" })],
  [{ relativeurl: "/a" }, "/v2", "Exact", "/v2", rewrite({ type: "ReplaceFullPath", replaceFullPath: "/a" })],
  [{ relativeurl: "/u/{id:a|b}.{ext}" }, "/u", "RegularExpression", "^/u/(?:a|b)\\.(?:[^/]+)$"],
  [{ prefix: "/v/{v}" }, "/v/{v}", "RegularExpression", "^/v/(?:[^/]+)(?:/.*)?$"]
])("lets in only the trigger's paths: %j", ([spec, path, type, value, filters]) =>
  Effect.gen(function* () {
    const { specs, messages } = yield* start(exposed(spec, { path }))
    const backendRefs = [{ name: "effission-router", port: 80 }]
    const rules = [{ matches: [{ path: { type, value }, method: "GET" }], filters, backendRefs }]
    expect([specs("HTTPRoute"), messages()]).toEqual([[{ ...gateway, rules }], []])
  })
)

it.scoped.each([
  ["{team}.Example.com", [], ["*.example.com"]],
  ["api.{a}.{b:[a-z]{2}}-eu.example.com:8443", [], ["*.example.com"]],
  ["a.example:8080", [], ["a.example"]],
  ["example.{tld}", [], undefined],
  ["10.0.0.1", [], undefined],
  ["", ["a.example", "*"], undefined]
])("lets in as few hosts as a Gateway can: %j", ([host, hostnames, expected]) =>
  Effect.gen(function* () {
    const { specs } = yield* start(exposed({ host }, { hostnames }))
    expect(specs("HTTPRoute").map((spec) => spec.hostnames)).toEqual([expected])
  })
)

it.scoped("says that the earlier HTTPRoute stands when a change to it is refused", () =>
  Effect.gen(function* () {
    const { server, put, messages } = yield* start(exposed({}))
    server.intercept = ({ method }, proceed) => (method === "PATCH" ? refuse(422, "invalid") : proceed)
    put(exposed({}, { hostnames: ["Bad"] }))
    yield* pass(1_000)
    expect(messages()).toEqual(["still has its earlier HTTPRoute: invalid"])
  })
)

it.scoped.each([
  [{}, { gateway: {} }, "names no Gateway"],
  [{ methods: [] }, {}, "it has no method"],
  [{ methods: ["PROPFIND"] }, {}, "cannot match the method PROPFIND"],
  [{ relativeurl: "/u/{id}" }, { path: "/v2" }, "cannot stand for /u/{id}"]
])("makes no HTTPRoute, and says why: %j", ([spec, config, cause]) =>
  Effect.gen(function* () {
    const { specs, messages } = yield* start(exposed(spec, config))
    expect([specs("HTTPRoute"), messages()]).toEqual([[], [expect.stringContaining(cause)]])
  })
)

it.scoped("follows a trigger from the default Gateway to an Ingress, and passes on the Gateway's refusal", () =>
  Effect.gen(function* () {
    const spec = { host: "a.example", createingress: true, corsConfig: { allowOrigins: ["*"] } }
    const env = { GATEWAY_API_ENABLED: "true", GATEWAY_DEFAULT_PARENTREF: "infra/main" }
    const { server, put, specs, messages } = yield* start(exposed(spec, { gateway: null }), env)
    const [route] = server.list("HTTPRoute")
    expect(route.spec).toMatchObject({ parentRefs: [{ namespace: "infra", name: "main" }], hostnames: ["a.example"] })
    expect([route.spec.rules.map(({ matches }) => matches[0].method), specs("Ingress")]).toEqual([
      ["GET", "OPTIONS"],
      []
    ])

    const conditions = [{ type: "Accepted", status: "False", reason: "NotAllowedByListeners", message: "no" }]
    put({ ...route, status: { parents: [{ parentRef: { name: "main" }, conditions }] } })
    yield* pass(1_000)
    expect(messages()).toEqual(["Gateway main refuses its HTTPRoute (NotAllowedByListeners): no"])

    put(exposed(spec, { provider: "ingress", hostnames: ["b.example", "c.example"], tls: "cert" }))
    yield* pass(1_000)
    const hosts = ["b.example", "c.example"]
    expect([specs("HTTPRoute"), messages()]).toEqual([[], []])
    expect(specs("Ingress")).toMatchObject([{ rules: hosts.map((host) => ({ host })), tls: [{ hosts }] }])
  })
)

it.scoped("names the switch while it is off, and leaves the trigger its Ingress", () =>
  Effect.gen(function* () {
    const { specs, messages } = yield* start(exposed({ createingress: true }), {})
    expect([specs("HTTPRoute").length, specs("Ingress").length]).toEqual([0, 1])
    expect(messages()).toEqual(["has no HTTPRoute: the chart's gateway.enabled is off"])
  })
)

/** What the chart renders, and what it refuses. */
import { expect, it } from "vitest"
import { parseAllDocuments } from "yaml"
import { run } from "./support/kubectl.js"

const template = (values = {}, ...args) =>
  run("helm", ["template", "prod", "deploy/chart", "-n", "effission", "--set-json", JSON.stringify(values), ...args])
const render = async (...args) =>
  parseAllDocuments(await template(...args)).flatMap((document) => document.toJS() ?? [])
const ofKind = (objects, ...kinds) => objects.filter(({ kind }) => kinds.includes(kind))
const envOf = (objects, component) => {
  const { spec } = ofKind(objects, "Deployment").find(({ metadata }) => metadata.name.endsWith(component))
  return Object.fromEntries(spec.template.spec.containers[0].env.map((it) => [it.name, it.value ?? it.valueFrom]))
}

it("passes helm lint", async () => {
  expect(await run("helm", ["lint", "--strict", "-n", "effission", "deploy/chart"])).toContain("0 chart(s) failed")
})

it.each(["namespaced", "cluster"])("grants nothing broad in %s scope", async (scope) => {
  const objects = await render({ scope })
  const rules = ofKind(objects, "Role", "ClusterRole").flatMap(({ rules }) => rules)
  expect(JSON.stringify(rules)).not.toMatch(/"(\*|escalate|impersonate|deletecollection)"/)
  const writes = rules.filter(({ verbs }) => verbs.some((verb) => !["get", "list", "watch"].includes(verb)))
  const unnamed = writes.filter(({ resourceNames }) => !resourceNames).flatMap(({ resources }) => resources)
  expect([...new Set(unnamed)].sort()).toEqual(["deployments", "events", "ingresses", "leases", "pods"])
  const bound = ofKind(objects, "ClusterRoleBinding").map(({ roleRef }) => roleRef.name)
  expect(bound.sort()).toEqual(scope === "cluster" ? ["prod-effission-executor", "prod-effission-router"] : [])
  const routers = ofKind(objects, "Role", "ClusterRole").filter(({ metadata }) => metadata.name.endsWith("router"))
  expect(JSON.stringify(routers)).not.toContain("secrets")
})

it("shows the fission CLI one Service, with a numeric port, and pods to match", async () => {
  const objects = await render()
  const found = (labels) => labels.application === "fission-router"
  const services = ofKind(objects, "Service").filter(({ metadata }) => found(metadata.labels))
  expect(services.map(({ spec }) => spec.ports.at(-1).targetPort)).toEqual([8888])
  expect(ofKind(objects, "Deployment").filter(({ spec }) => found(spec.template.metadata.labels))).toHaveLength(1)
})

it("probes a router's readiness on the port that its Service targets, where load balancers look", async () => {
  const objects = await render()
  const named = (kind) => ofKind(objects, kind).find(({ metadata }) => metadata.name.endsWith("-router")).spec
  const [{ ports, readinessProbe }] = named("Deployment").template.spec.containers
  const { containerPort } = ports.find(({ name }) => name === readinessProbe.httpGet.port)
  expect([readinessProbe.httpGet.path, containerPort]).toEqual(["/readyz", named("Service").ports[0].targetPort])
})

it("signs by default, and with the values for Fission 1.22 keeps only the revision key", async () => {
  expect(envOf(await render(), "router")).toHaveProperty("FISSION_INTERNAL_AUTH_SECRET")
  const objects = await render({}, "-f", "deploy/chart/values-fission-1.22.yaml")
  expect(JSON.stringify(objects)).not.toMatch(/FISSION_INTERNAL_AUTH_SECRET|"fission-router"/)
  expect(envOf(objects, "router").EFFISSION_PUBLIC_FUNCTION_ROUTES).toBe("true")
  expect(envOf(objects, "executor").EFFISSION_REVISION_KEY.secretKeyRef.name).toBe("prod-effission-internal")
})

it("shares Fission's secret and admits its triggers with the values for Fission 1.23", async () => {
  const objects = await render({}, "-f", "deploy/chart/values-fission-1.23.yaml")
  expect(envOf(objects, "router").FISSION_INTERNAL_AUTH_SECRET.secretKeyRef.name).toBe("fission-internal-auth")
  const { spec } = ofKind(objects, "NetworkPolicy").find(({ metadata }) => metadata.name.endsWith("router"))
  expect(JSON.stringify(spec.ingress.find(({ ports }) => ports[0].port === 8889))).toContain(`name":"fission"`)
})

it("gives the executor the listed namespaces' policy for the labelled ones, unless policies are off", async () => {
  const objects = await render({ scope: "cluster", networkPolicy: { functionPodsFrom: [{ podSelector: {} }] } })
  const { spec } = ofKind(objects, "NetworkPolicy").find(({ metadata }) => metadata.namespace === "default")
  expect([JSON.parse(envOf(objects, "executor").EFFISSION_NETWORK_POLICY), spec.ingress[0].from.length]).toEqual([
    spec,
    2
  ])
  const off = await render({ scope: "cluster", networkPolicy: { functionPods: false } })
  expect(envOf(off, "executor")).not.toHaveProperty("EFFISSION_NETWORK_POLICY")
})

it("lets the executor write Packages and Services only with builds, and passes their settings on", async () => {
  const writes = (objects) =>
    ofKind(objects, "Role").flatMap(({ rules }) =>
      rules.flatMap((it) => (it.verbs.includes("patch") ? it.resources : []))
    )
  const store = { enabled: true }
  const on = await render({ store, builds: { enabled: true, concurrency: 2, podSpec: { nodeSelector: { a: "b" } } } })
  const off = writes(await render({ store }))
  expect(writes(on).filter((it) => !off.includes(it))).toEqual(["packages", "packages/status", "services"])
  expect(envOf(on, "executor")).toMatchObject({
    EFFISSION_BUILD_TIMEOUT: "10m",
    EFFISSION_BUILDS_MAX: "2",
    EFFISSION_BUILDER_PODSPEC: '{"nodeSelector":{"a":"b"}}'
  })
})

it("adds nosniff with standalone, unless told otherwise", async () => {
  const given = [{}, { standalone: true }, { standalone: true, router: { nosniff: false } }]
  const set = await Promise.all(given.map(async (values) => envOf(await render(values), "router").EFFISSION_NOSNIFF))
  expect(set).toEqual([undefined, "true", undefined])
})

it("has the Deployments and Services that `fission check` looks for, with fissionNames", async () => {
  const objects = await render({ standalone: true, fissionNames: true })
  const named = (kind, name) => ofKind(objects, kind).find(({ metadata }) => metadata.name === name)
  for (const name of ["router", "executor", "storagesvc"]) {
    const { "effission/leader": leader, ...selector } = named("Service", name).spec.selector
    expect(named("Deployment", name).spec.template.metadata.labels).toMatchObject({ ...selector, svc: name })
    expect(leader).toBe(name === "executor" ? "true" : undefined)
  }
  const found = ofKind(objects, "Service").flatMap(({ metadata }) => metadata.labels.application ?? [])
  expect(found.sort()).toEqual(["fission-router", "fission-storage"])
})

it("runs a worker on a volume, or several on PostgreSQL, and tells routers and the executor of it", async () => {
  const workerOf = (objects, kind) => ofKind(objects, kind).find(({ metadata }) => metadata.name.endsWith("worker"))
  const alone = await render({ standalone: true })
  expect(workerOf(alone, "Deployment").spec.strategy).toEqual({ type: "Recreate" })
  expect(workerOf(alone, "PersistentVolumeClaim").metadata.annotations).toEqual({ "helm.sh/resource-policy": "keep" })
  expect(workerOf(alone, "NetworkPolicy").spec.ingress.map(({ from }) => from.length)).toEqual([1, 1, 1])
  expect(JSON.stringify(workerOf(alone, "Role"))).not.toContain("secrets")
  for (const component of ["router", "executor"]) {
    expect(envOf(alone, component).EFFISSION_WORKER_URL).toBe("http://prod-effission-worker.effission")
  }
  const shared = await render({
    worker: { enabled: true, replicas: 3, postgres: { existingSecret: "db", key: "uri" } }
  })
  expect(envOf(shared, "worker").EFFISSION_QUEUE_URL).toEqual({ secretKeyRef: { name: "db", key: "uri" } })
  expect(JSON.stringify(shared)).not.toMatch(/PersistentVolumeClaim|EFFISSION_QUEUE_DIR/i)
  expect(await template({ standalone: true, worker: { enabled: false } })).not.toMatch(/effission-worker/)
})

it("renders the same twice when it is given its Secrets", async () => {
  const values = { internalAuth: { existingSecret: "mine" }, revisionKey: { existingSecret: "mine" } }
  expect(await template(values)).toBe(await template(values))
})

it("passes variables on as they were written", async () => {
  const podSpec = { nodeSelector: { note: `"quoted": {{ text }}` } }
  const objects = await render({
    env: { BIG: 1000000, OFF: false, ODD: "a: b\n#c", EFFISSION_SCOPE: "cluster" },
    executor: { env: { BIG: { secretKeyRef: { name: "s", key: "k" } } } },
    fetcher: { resources: { limits: { cpu: 0.5 } } },
    pods: { podSpec }
  })
  expect(envOf(objects, "router")).toMatchObject({
    BIG: "1000000",
    OFF: "false",
    ODD: "a: b\n#c",
    EFFISSION_SCOPE: "cluster"
  })
  const executor = envOf(objects, "executor")
  expect(executor).toMatchObject({ BIG: { secretKeyRef: { name: "s", key: "k" } }, FETCHER_MAXCPU: "0.5" })
  expect(JSON.parse(executor.EFFISSION_RUNTIME_PODSPEC)).toEqual(podSpec)
})

it("keeps the longest release name and a numeric namespace usable", async () => {
  const args = ["template", "r".repeat(53), "deploy/chart", "-n", "123", "--set-json", `{"namespaces":["456"]}`]
  const objects = parseAllDocuments(await run("helm", args)).flatMap((document) => document.toJS() ?? [])
  expect(Math.max(...objects.map(({ metadata }) => metadata.name.length))).toBeLessThanOrEqual(63)
  expect(new Set(objects.map(({ metadata }) => metadata.namespace))).toEqual(new Set(["123", "456"]))
})

it.each([
  [{ namespaces: ["effission"] }, "effission cannot be served"],
  [{ namespaces: [] }, "must list at least one"],
  [{ executor: { enabled: false } }, "router.executorUrl"],
  [{ router: { auth: { enabled: true } } }, "router.auth.existingSecret"],
  [{ builds: { enabled: true } }, "builds need the store"],
  [{ worker: { enabled: true, replicas: 2 } }, "needs worker.postgres"],
  [{ worker: { postgres: { existingSecret: "db" }, volume: { existingClaim: "c" } }, standalone: true }, "either"],
  [{ scope: "world" }, "scope"],
  [{ router: { replica: 3 } }, "replica"],
  [{ pods: { allow: ["everything"] } }, "allow"]
])("refuses %j", (values, cause) => expect(template(values)).rejects.toThrow(new RegExp(`Error:[^]*${cause}`)))

it("narrows the alert rules to the job that its ServiceMonitor makes", async () => {
  const objects = await render({ monitoring: { serviceMonitor: true, alerts: true, labels: { release: "prom" } } })
  const [[monitor], [alerts]] = [ofKind(objects, "ServiceMonitor"), ofKind(objects, "PrometheusRule")]
  const wanted = Object.entries(monitor.spec.selector.matchLabels)
  const services = ofKind(objects, "Service").filter(({ metadata }) =>
    wanted.every(([k, v]) => metadata.labels[k] === v)
  )
  expect(services.map(({ spec }) => spec.ports[0].name)).toEqual([monitor.spec.endpoints[0].port])
  const jobs = alerts.spec.groups[0].rules.flatMap(({ expr }) => expr.match(/job="[^"]*"/g))
  expect(new Set(jobs)).toEqual(new Set([`job="${services[0].metadata.name}"`]))
  expect([monitor, alerts].map(({ metadata }) => metadata.labels.release)).toEqual(["prom", "prom"])
})

it("leaves Fission its controllers while beside it, and stores nothing that names our Services", async () => {
  const at = (takeover) => render({ takeover }, "-f", "deploy/chart/values-takeover.yaml")
  const [beside, alone] = [await at("beside"), await at("alone")]
  const { EFFISSION_BUILDS, EFFISSION_STORE_URL, EFFISSION_NEWDEPLOY } = envOf(beside, "executor")
  expect([EFFISSION_BUILDS, EFFISSION_STORE_URL, EFFISSION_NEWDEPLOY]).toEqual([
    undefined,
    "http://storagesvc.effission",
    "true"
  ])
  expect(envOf(alone, "executor")).toMatchObject({ EFFISSION_BUILDS: "true", EFFISSION_TAKEOVER: "alone" })
  expect(JSON.stringify(ofKind(alone, "Service"))).not.toContain("fission-storage")
  // A cold start would fail while the store restarts.
  const store = (objects) => ofKind(objects, "Deployment").find(({ metadata }) => metadata.name.endsWith("store"))
  expect(store(alone)).toEqual(store(beside))
  await expect(template({ takeover: "alone", fissionNames: true })).rejects.toThrow("cannot go with fissionNames")
})

it("runs timers, watches and canaries only when told to, and grants their rights only then", async () => {
  const switchesOf = async (values) => {
    const objects = await render(values)
    const { EFFISSION_TIMERS, EFFISSION_WATCHES, EFFISSION_CANARIES } = envOf(objects, "executor")
    const rights = JSON.stringify(ofKind(objects, "Role")).match(/timetriggers\/status|"jobs"|canaryconfigs\/status/g)
    return [[EFFISSION_TIMERS, EFFISSION_WATCHES, EFFISSION_CANARIES].map(Boolean), rights?.length ?? 0]
  }
  const given = [{ worker: { enabled: true } }, { standalone: true }, { standalone: true, worker: { enabled: false } }]
  expect(await Promise.all(given.map(switchesOf))).toEqual([
    [[false, false, false], 0],
    [[true, true, true], 3],
    [[false, false, true], 1]
  ])
  await expect(template({ timers: { enabled: true } })).rejects.toThrow("timers run in the worker")
})

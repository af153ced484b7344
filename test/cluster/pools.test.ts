import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { hostnameIn } from "./support/functions.js"
import { useInstallation, useTenant } from "./support/hooks.js"
import { eventually, get, images, isReady, namesOf } from "./support/kubectl.js"
import { call } from "./support/network.js"

const site = useInstallation("pools")

const problemOf = (team, name, pattern) =>
  eventually(`${name} has a problem like ${pattern}`, async () =>
    (await team.problems()).find((problem) => problem.name === name && pattern.test(problem.message))
  )

it("gives two pools to two 63-character names that differ in the last letter", async () => {
  const team = await useTenant(site, "names")
  const names = { a: `${"n".repeat(62)}a`, b: `${"n".repeat(62)}b` }
  const code = `module.exports = async () => ({ status: 200, body: process.env.LETTER })`
  for (const [letter, name] of Object.entries(names)) {
    const runtime = { image: images.node, container: { env: [{ name: "LETTER", value: letter }] } }
    await team.apply(team.environment("node", { runtime }, name), team.fn(letter, code, {}, name))
  }
  await team.warm(2)
  expect(await team.get("deployments")).toHaveLength(2)
  expect([(await team.call("a")).body, (await team.call("b")).body]).toEqual(["a", "b"])
})

it("names each Environment that cannot run, and serves the others", async () => {
  const team = await useTenant(site, "broken")
  const withRuntime = (name, runtime) => team.environment("node", { runtime: { image: images.node, ...runtime } }, name)
  await team.apply(
    team.environment("node", { resources: { requests: { memory: "2Gi" }, limits: { memory: "1Gi" } } }, "a-refused"),
    withRuntime("b-no-image", { image: "localhost/absent:dev", container: { imagePullPolicy: "Never" } }),
    withRuntime("c-no-node", { podspec: { nodeSelector: { planet: "mars" } } }),
    withRuntime("d-host", { podspec: { hostNetwork: true } }),
    team.environment(),
    team.fn("refused", hostnameIn.node, {}, "a-refused"),
    team.fn("fine", hostnameIn.node)
  )
  await team.warm()
  expect((await team.call("fine")).status).toBe(200)
  await problemOf(team, "a-refused", /must be less than or equal to memory limit/)
  await problemOf(team, "b-no-image", /localhost\/absent:dev/)
  await problemOf(team, "c-no-node", /selector/)
  await problemOf(team, "d-host", /hostNetwork/)
  expect((await team.call("refused")).status).toBe(503)
  expect((await team.get("pods")).filter(({ spec }) => spec.hostNetwork)).toEqual([])

  await team.apply(team.environment("node", {}, "a-refused"))
  await eventually("the mended one serves", async () => (await team.call("refused")).status === 200)
  await eventually("its problem is gone", async () => (await team.problems()).every(({ name }) => name !== "a-refused"))
})

it("fails code that does not load at once, and leaves no pod of it", async () => {
  const team = await useTenant(site, "syntax")
  await team.apply(team.environment(), team.fn("bad", "module.exports = ("))
  await team.warm()
  const { status, body } = await team.call("bad")
  expect([status, JSON.parse(body).reason]).toEqual([500, "specialization_failed"])
  expect(JSON.stringify(await site.status())).toContain("SyntaxError")
  await eventually("its pod is gone", async () => (await team.specialized("bad")).length === 0)
})

it("reaps an idle pod, and deletes a pool with its Environment", async () => {
  const team = await useTenant(site, "idle")
  await team.apply(team.environment(), team.fn("brief", hostnameIn.node, { idletimeout: 1 }))
  await team.warm()
  expect((await team.call("brief")).status).toBe(200)
  await eventually("the pod is reaped", async () => (await team.specialized("brief")).length === 0)
  await team.kubectl("delete", "environment", "node")
  await eventually("nothing is left", async () => (await team.get("pods,deployments")).length === 0)
})

it("keeps an Ingress for a trigger that asks for one", async () => {
  const team = await useTenant(site, "ingress")
  const [pkg, fn, route] = team.fn("web", hostnameIn.node)
  await team.apply(pkg, fn, { ...route, spec: { ...route.spec, createingress: true } })
  const ingress = await eventually("it is there", async () => (await get("ingresses", "-n", site.name))[0])
  const { service } = ingress.spec.rules[0].http.paths[0].backend
  expect((await get("service", service.name, "-n", site.name)).spec.ports).toMatchObject([service.port])
  await team.kubectl("delete", "httptrigger", "web")
  await eventually("it is gone", async () => (await get("ingresses", "-n", site.name)).length === 0)
})

it("gives user code no token and no key, and takes no unsigned command", async () => {
  const team = await useTenant(site, "tenant")
  const code = `module.exports = async () => ({ status: 200, body: {
    token: require("node:fs").existsSync("/var/run/secrets/kubernetes.io/serviceaccount/token"),
    keys: Object.keys(process.env).filter((name) => /_KEY|AUTH/.test(name)),
    root: process.getuid() === 0 } })`
  await team.apply(team.environment(), team.fn("look", code))
  await team.warm()
  const [generic] = await team.get("pods")
  const unsigned = { method: "POST", body: "{}" }
  expect((await call(`http://${generic.status.podIP}:8000/specialize`, unsigned)).status).toBe(401)
  expect((await call(`${site.urls.executor}/v2/getServiceForFunction`, unsigned)).status).toBe(401)
  expect((await call(`${site.urls.internal}/fission-function/${team.name}/look`)).status).toBe(401)
  expect((await site.call(`/fission-function/${team.name}/look`)).status).toBe(404)
  expect(JSON.parse((await team.call("look")).body)).toEqual({ token: false, keys: [], root: false })
})

it("reports a pool that Fission left, and neither takes its pods nor offers Fission ours", async () => {
  const team = await useTenant(site, "beside")
  await team.apply(team.environment(), team.fn("hello", hostnameIn.node))
  const { uid } = (await team.get("environment", "node")).metadata
  const labels = {
    executorType: "poolmgr",
    environmentName: "node",
    environmentNamespace: team.name,
    environmentUid: uid,
    managed: "true"
  }
  const spec = { containers: [{ name: "node", image: images.node }] }
  await team.apply({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "poolmgr-node-old", labels },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } }
  })
  const selector = Object.entries(labels)
    .map((pair) => pair.join("="))
    .join()
  const fissions = () => team.get("pods", "-l", selector)
  await eventually("Fission's pod is ready", async () => (await fissions()).some(isReady))
  await team.warm()
  const before = namesOf(await fissions())
  expect(before).toEqual([expect.stringMatching(/^poolmgr-node-old-/)])
  expect((await team.call("hello")).status).toBe(200)
  expect(namesOf(await fissions())).toEqual(before)
  await eventually("it is reported", async () => JSON.stringify(await team.problems()).includes("poolmgr-node-old"))
})

it("serves the live page, and every series that the alert rules use", async () => {
  const team = await useTenant(site, "metrics")
  await team.apply(team.environment(), team.fn("hello", hostnameIn.node))
  await team.warm()
  await team.call("hello")
  expect(await call(site.urls.admin)).toMatchObject({ status: 200, body: expect.stringContaining("<html") })
  const scrapes = await Promise.all([site.urls.admin, site.urls.routerAdmin].map((url) => call(`${url}/metrics`)))
  const served = scrapes.flatMap(({ body }) => body.match(/(?<=^# TYPE )\w+/gm))
  const used = readFileSync("deploy/chart/alerts.yaml", "utf8").match(/\w+(?=\{job=)/g)
  // It has no worker.
  expect(served).toEqual(expect.arrayContaining(used.filter((name) => !name.startsWith("effission_async_"))))
})

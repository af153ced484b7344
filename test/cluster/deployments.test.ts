/** `newdeploy` and `container` functions, through the chart with two routers. */
import { afterAll, beforeAll, expect, it } from "vitest"
import { fissionsDeployment } from "../support/fissionObjects.js"
import { ociPackage } from "../support/manifests.js"
import { LOGIN, pullSecret, startRegistry } from "../support/registry.js"
import { NODE_IP } from "./support/fission.js"
import { secret, witness } from "./support/functions.js"
import { useInstallation } from "./support/hooks.js"
import { eventually, images, ownCluster, unique } from "./support/kubectl.js"
import { steadyCalls } from "./support/steady.js"
import { tenant } from "./support/tenant.js"

const on = { enabled: true }
const registry = ownCluster ? await startRegistry(NODE_IP) : undefined
const site = useInstallation("deployments", {
  router: { replicas: 2 },
  newdeploy: on,
  container: on,
  conditions: on,
  takeover: "alone",
  fetcher: { insecureRegistries: registry ? [registry.host] : [] }
})
const team = tenant(site, unique("e2e-deployments-team"))

beforeAll(async () => {
  await team.create()
  await team.enable()
  await team.apply(team.environment("node", { poolsize: 0 }), secret("old"))
})
afterAll(() => Promise.all([team.remove(), registry?.stop()]))

const specOf = (ExecutorType, scale = {}) => ({
  secrets: [{ namespace: team.name, name: "db" }],
  InvokeStrategy: { ExecutionStrategy: { ExecutorType, MaxScale: 1, ...scale } }
})

/** Answers as `witness` does. It ends at once on SIGTERM, as many images do. */
const server = (version, port) => ({
  name: "server",
  image: images.node,
  ports: [{ containerPort: port }],
  command: [
    "node",
    "-e",
    `process.on("SIGTERM", () => process.exit())
     require("http").createServer((request, response) => {
       const body = { version: "${version}", secret: process.env.password, pod: require("os").hostname(), running: 1 }
       setTimeout(() => response.end(JSON.stringify(body)), new URL(request.url, "http://a").searchParams.get("ms") ?? 10)
     }).listen(${port})`
  ]
})
const container = (name, main, scale = {}) =>
  team.fn(name, "", { ...specOf("container", scale), functionTimeout: 10, podspec: { containers: [main] } }).slice(1)

const ofFunction = (kind, name) => team.get(kind, "-l", `functionName=${name},functionNamespace=${team.name}`)
const replicasOf = async (name) => (await ofFunction("deployments", name))[0]?.spec.replicas
const readyOf = async (name) =>
  (await team.get("function", name)).status?.conditions?.find(({ type }) => type === "Ready") ?? {}
const routed = (name) =>
  eventually(`${name} has a route`, async () => {
    const answers = await Promise.all(Array.from({ length: 8 }, () => team.call(name, { method: "PUT", reset: true })))
    return answers.every(({ status }) => status === 405)
  })

it.concurrent("adds pods for waiting calls, scales to zero when idle, and puts its Deployment right", async () => {
  const [pkg, fn, route] = team.fn("scaled", witness("one"), {
    ...specOf("newdeploy", { MaxScale: 3 }),
    idletimeout: 5
  })
  await team.apply(
    pkg,
    { ...fn, metadata: { ...fn.metadata, annotations: { "effission/requests-per-pod": "1" } } },
    route
  )
  await routed("scaled")
  await eventually("it has a Deployment with no pod", async () => (await replicasOf("scaled")) === 0)

  const answers = await Promise.all([1, 2, 3].map(() => team.call("scaled?ms=6000", { reset: true })))
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 200])
  expect(answers.map(({ body }) => JSON.parse(body).running)).toEqual([1, 1, 1])
  expect(new Set(answers.map(({ body }) => JSON.parse(body).pod)).size).toBeGreaterThan(1)
  await eventually("it has no pod again", async () => (await team.specialized("scaled")).length === 0)
  expect(await replicasOf("scaled")).toBe(0)
  expect((await ofFunction("hpa", "scaled")).map(({ spec }) => [spec.minReplicas, spec.maxReplicas])).toEqual([[1, 3]])

  const [{ metadata }] = await ofFunction("deployments", "scaled")
  await team.kubectl("set", "env", `deployment/${metadata.name}`, "STRAY=1")
  await eventually(
    "the edit is undone",
    async () => !JSON.stringify(await ofFunction("deployments", "scaled")).includes('"STRAY"')
  )
  await team.kubectl("delete", "deployment,hpa", metadata.name, "--ignore-not-found")
  await eventually("both are back", async () => {
    const [[deployment], [hpa]] = await Promise.all([ofFunction("deployments", "scaled"), ofFunction("hpa", "scaled")])
    return (
      deployment &&
      deployment.metadata.uid !== metadata.uid &&
      hpa?.metadata.ownerReferences[0].uid === deployment.metadata.uid
    )
  })
  expect((await team.call("scaled")).status).toBe(200)
  await team.kubectl("scale", `deployment/${metadata.name}`, "--replicas=2")
  await eventually("the ledger has both pods", async () => {
    await team.call("scaled")
    return (await team.status("scaled")).pods.filter(({ state }) => state === "ready").length === 2
  })
})

it("fails no call through an update, an eviction, a new port and each change of executor type", async () => {
  await team.apply(team.fn("moving", witness("one"), specOf("newdeploy", { MinScale: 1 })))
  await routed("moving")
  const calls = await steadyCalls(team, "moving")
  const slow = []
  const step = async (version, change) => {
    const pod = calls.pod()
    slow.push(team.call("moving?ms=2500", { method: "POST" }))
    await change(pod)
    await calls.settled((call) => call.version === version && call.pod !== pod, 5)
  }
  await step("two", () => team.apply(team.fn("moving", witness("two"), specOf("newdeploy", { MinScale: 1 }))))
  await step("two", (pod) => team.kubectl("delete", "pod", pod, "--wait=false"))
  await step("three", () => team.apply(container("moving", server("three", 3000))))
  await step("three", (pod) => team.kubectl("delete", "pod", pod, "--wait=false"))
  await step("four", () => team.apply(container("moving", server("four", 3001))))
  expect(await ofFunction("deployments", "moving")).toHaveLength(1)
  await step("two", () => team.apply(team.fn("moving", witness("two"), specOf("poolmgr"))))
  const { failures, history } = await calls.stop()
  expect(failures).toEqual([])
  expect(history("secret")).toEqual(["old"])
  expect((await Promise.all(slow)).map(({ status }) => status)).toEqual(Array(6).fill(200))
  await eventually("its Deployment has gone", async () => (await replicasOf("moving")) === undefined)
})

it.concurrent("names why a start fails, and keeps the pod", async () => {
  await team.apply(
    team.fn("broken", "module.exports = (", specOf("newdeploy")),
    container("absent", { ...server("one", 80), image: "localhost/absent:1", imagePullPolicy: "Never" }),
    container("privileged", { ...server("one", 80), securityContext: { privileged: true } })
  )
  const causes = {
    broken: ["SyntaxError", "LoadFailed", 1],
    absent: ["localhost/absent:1 cannot be pulled", "ImagePullFailed", 1],
    privileged: ["privileged must be allowed by the operator", "PodUnavailable", 0]
  }
  for (const [name, [cause, reason, pods]] of Object.entries(causes)) {
    await routed(name)
    expect((await team.call(name)).status).toBeGreaterThanOrEqual(500)
    const ready = await eventually(
      `${name} is not ready`,
      async () => (await readyOf(name)).status === "False" && readyOf(name)
    )
    expect(ready).toMatchObject({ reason, message: expect.stringContaining(cause) })
    expect(await team.specialized(name)).toHaveLength(pods)
  }
})

it.runIf(ownCluster)("pulls an OCI package by digest, with a pull Secret, for poolmgr and newdeploy", async () => {
  const { digest } = await registry.push("code:1", { "app/index.js": `module.exports = () => ({ body: "pulled" })` })
  const oci = { image: `${registry.host}/code`, digest, subPath: "app", imagePullSecrets: [{ name: "pull" }] }
  const code = { package: { packageref: { namespace: team.name, name: "oci" }, functionName: "index" } }
  const types = ["poolmgr", "newdeploy"]
  await team.apply(
    pullSecret("pull", { [registry.host]: LOGIN }),
    ociPackage("oci", oci, { namespace: team.name }),
    ...types.map((type) => team.fn(`oci-${type}`, "", { ...specOf(type), ...code }).slice(1))
  )
  const answers = await Promise.all(types.map((type) => team.call(`oci-${type}`)))
  expect(answers.map(({ body }) => body)).toEqual(["pulled", "pulled"])
})

it.concurrent(
  "serves from a Deployment that Fission left until the function changes, and frees its deletion",
  async ({ onTestFinished }) => {
    const old = tenant(site, unique("e2e-left"))
    onTestFinished(old.remove)
    const version = (name) =>
      old
        .fn("left", "", {
          ...specOf("container", { MinScale: 1 }),
          secrets: [],
          podspec: { containers: [server(name, 8080)] }
        })
        .slice(1)
    const answer = async () => JSON.parse((await old.call("left")).body)
    const fissions = () => old.get("deployments,services", "-l", "functionName=left,!effission/installation")
    await old.create()
    await old.apply(version("one"))
    await old.kubectl(
      "patch",
      "function",
      "left",
      "--type=merge",
      `-p={"metadata":{"finalizers":["fission.io/function-cleanup"]}}`
    )
    const { status: _, ...made } = fissionsDeployment(await old.get("function", "left"))
    await old.apply(made, {
      apiVersion: "v1",
      kind: "Service",
      metadata: made.metadata,
      spec: { ports: [{ port: 80 }] }
    })
    await old.kubectl("rollout", "status", "deployment", made.metadata.name)
    await old.enable()
    expect(await eventually("it answers", async () => (await answer()).pod)).toContain("container-left-")

    await old.apply(version("two"))
    await eventually("the new version answers", async () => (await answer()).version === "two")
    await eventually("Fission's objects are gone", async () => (await fissions()).length === 0)
    await old.kubectl("delete", "function", "left", "--timeout=20s")
  }
)

// Starts an executor and a router in cluster scope against a real API server with no, a tenth of, and all the
// namespaces, and prints what each start costs. Every namespace has an Environment of no warm pods, and ten Functions,
// each with a Package and a route; one refers to a Secret. It leaves them behind, so it needs a cluster of its own.
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { hostname } from "node:os"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { Pool, request } from "undici"
import { parse } from "yaml"
import { atMost, inRounds, median, report, show, size as sized } from "./support/results.js"

const NAMESPACES = sized(1000, 20)
const FUNCTIONS_EACH = 10
const NAME = "scale"

if (!process.env.E2E_HOME || hostname() !== "e2e") throw new Error("Run this through test/cluster/scripts/in.sh")
const fromRoot = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url))
const { clusters, users } = parse(readFileSync(process.env.KUBECONFIG, "utf8"))
const server = new Pool(clusters[0].cluster.server, {
  connections: 8,
  connect: { ca: readFileSync(clusters[0].cluster["certificate-authority"]) }
})

const api = async (path, object, method = object ? "POST" : "GET") => {
  const type = method === "PATCH" ? "application/merge-patch+json" : "application/json"
  const headers = { authorization: `Bearer ${users[0].user.token}`, "content-type": type }
  const reply = await server.request({ path, headers, method, body: JSON.stringify(object) })
  const text = await reply.body.text()
  if (reply.statusCode >= 300 && reply.statusCode !== 409) throw new Error(`${path}: ${text}`)
  return text
}

/** The seconds from `since` until `check` holds. */
const until = async (what, check, since = performance.now(), pauseMs = 20) => {
  while (!(await check().catch(() => false))) {
    if (performance.now() - since > 600_000) throw new Error(`gave up waiting until ${what}`)
    await sleep(pauseMs)
  }
  return (performance.now() - since) / 1000
}

const fission = (namespace, kind, name, spec, more) =>
  api(`/apis/fission.io/v1/namespaces/${namespace}/${kind.toLowerCase()}s`, {
    ...{ apiVersion: "fission.io/v1", kind, metadata: { name }, spec },
    ...more
  })

const route = (namespace, name) =>
  fission(namespace, "HTTPTrigger", name, {
    relativeurl: `/${namespace}/${name}`,
    methods: ["GET"],
    functionref: { type: "name", name }
  })

const populate = async (namespace) => {
  await api("/api/v1/namespaces", { metadata: { name: namespace, labels: { "bench/scale": "true" } } })
  await api(`/api/v1/namespaces/${namespace}/secrets`, { metadata: { name: "db" }, stringData: { password: "x" } })
  await fission(namespace, "Environment", "node", { version: 3, poolsize: 0, runtime: { image: "none" } })
  const environment = { namespace, name: "node" }
  const deployment = { type: "literal", literal: btoa("module.exports = async () => ({ status: 200 })".padEnd(1024)) }
  for (let index = 0; index < FUNCTIONS_EACH; index++) {
    const name = `f${index}`
    await fission(namespace, "Package", name, { environment, deployment }, { status: { buildstatus: "succeeded" } })
    await fission(namespace, "Function", name, {
      environment,
      package: { packageref: { namespace, name } },
      secrets: index === 0 ? [{ namespace, name: "db" }] : [],
      InvokeStrategy: { StrategyType: "execution", ExecutionStrategy: { ExecutorType: "poolmgr" } }
    })
    await route(namespace, name)
  }
}

const count = async (path) => {
  const { items, metadata } = JSON.parse(await api(`${path}?limit=1`))
  return items.length + (metadata.remainingItemCount ?? 0)
}

const watches = async () =>
  (await api("/metrics"))
    .split("\n")
    .filter((line) => /^apiserver_longrunning_requests.*verb="WATCH"/.test(line))
    .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0)

/** The cluster's network is ours alone. A port that the kernel chose could be chosen again before its process listens. */
let lastPort = 20_000
const freePort = () => ++lastPort

const children = new Set()
process.on("exit", () => children.forEach((child) => child.kill("SIGKILL")))

const start = (command, ...args) => {
  const [port, adminPort] = [freePort(), freePort()]
  const flags = ["--host", "127.0.0.1", "--port", port, "--admin-port", adminPort, ...args]
  const env = {
    ...process.env,
    EFFISSION_INSTALLATION: NAME,
    EFFISSION_SCOPE: "cluster",
    EFFISSION_NAMESPACE_SELECTOR: "bench/scale=true",
    FISSION_INTERNAL_AUTH_SECRET: NAME,
    POD_NAMESPACE: NAME
  }
  const child = spawn(process.execPath, [fromRoot("dist/bin/effission.js"), command, ...flags], {
    env,
    stdio: ["ignore", "ignore", "ignore"]
  })
  children.add(child)
  const proc = (file) => readFileSync(`/proc/${child.pid}/${file}`, "utf8")
  const megabytes = (field) => Math.round(Number(new RegExp(`${field}:\\s+(\\d+)`).exec(proc("status"))[1]) * 0.001024)
  return {
    url: `http://127.0.0.1:${port}`,
    admin: `http://127.0.0.1:${adminPort}`,
    cpu: () => {
      const [user, system] = proc("stat").split(") ")[1].split(" ").slice(11, 13)
      return (Number(user) + Number(system)) / 100
    },
    megabytes,
    stop: async () => {
      child.kill()
      await once(child, "exit")
      children.delete(child)
    }
  }
}

const statusAt = async (url, method = "GET") => {
  const { statusCode, body } = await request(url, { method })
  await body.dump()
  return statusCode
}

/** A route that exists refuses DELETE with 405, and starts no pod. */
const routed = async (router, path) => (await statusAt(`${router.url}/${path}`, "DELETE")) === 405

/** Moves one route twenty times, while another is called without pause. */
const moveRoute = async (router) => {
  const [fromSend, calls] = [[], []]
  let going = true
  const traffic = async () => {
    while (going) {
      const began = performance.now()
      if (!(await routed(router, `${NAME}-0/f1`))) throw new Error("a route went missing")
      calls.push(performance.now() - began)
    }
  }
  const moves = async () => {
    await sleep(1000)
    calls.length = 0
    for (let move = 0; move < 20; move++) {
      const sent = performance.now()
      const spec = { relativeurl: `/moved/${move}` }
      await api(`/apis/fission.io/v1/namespaces/${NAME}-0/httptriggers/f0`, { spec }, "PATCH")
      await until("the route moves", () => routed(router, `moved/${move}`), undefined, 1)
      fromSend.push(performance.now() - sent)
      await sleep(100)
    }
    going = false
  }
  await Promise.all([traffic(), moves()])
  return [
    atMost("route moved, from the patch, p50 ms", median(fromSend), 50),
    atMost("route moved, from the patch, slowest ms", Math.max(...fromSend), 50),
    atMost("slowest other call meanwhile, ms", Math.max(...calls), 50)
  ]
}

let routeChange

const measure = async (size, round) => {
  const before = await watches()
  const began = performance.now()
  const executor = start("executor")
  const router = start("router", "--executor-url", executor.url, "--internal-port", freePort())
  const last = `${NAME}-${size - 1}`
  const routerServes = async () =>
    (await statusAt(`${router.admin}/readyz`)) === 200 && (size === 0 || (await routed(router, `${last}/f9`)))
  const [routerReady, executorReady] = await Promise.all([
    until("the router is ready", routerServes, began),
    // Its port opens when it leads and every namespace is served.
    until("the executor serves", async () => (await statusAt(`${executor.url}/healthz`)) === 200, began)
  ])
  const cpu = [router.cpu(), executor.cpu()]
  const written = async () => (await count("/apis/apps/v1/deployments")) >= deploymentsBefore + size
  const pools = await until("every pool is written", written, began, 250)

  const { namespaces, problems, process: who } = await (await request(`${executor.admin}/status`)).body.json()
  const served = namespaces.filter(({ name, state }) => name.startsWith(NAME) && state === "ready").length
  if (served !== size || problems.length > 0)
    throw new Error(
      `The ${who.role} serves ${served} of ${size}, on start ${round + 1}: ${JSON.stringify(problems[0] ?? namespaces[1])}`
    )
  await sleep(5_000)
  const row = {
    "router ready, s": routerReady,
    "executor ready, s": executorReady,
    "pools written, s": pools,
    "router CPU, s": cpu[0],
    "executor CPU, s": cpu[1],
    "router MB": router.megabytes("VmRSS"),
    "its peak": router.megabytes("VmHWM"),
    "executor MB": executor.megabytes("VmRSS"),
    watches: (await watches()) - before
  }
  if (size === NAMESPACES && round === 1) routeChange = await moveRoute(router)
  await Promise.all([router.stop(), executor.stop()])
  return row
}

if (!(await api("/apis")).includes("fission.io"))
  execFileSync("kubectl", ["create", "-f", fromRoot("deploy/chart/crds")])
execFileSync("kubectl", ["wait", "--for=condition=Established", "crd", "--all"])
await api("/api/v1/namespaces", { metadata: { name: NAME } })
await api("/apis/rbac.authorization.k8s.io/v1/clusterroles", { metadata: { name: `${NAME}-fetcher` } })
const deploymentsBefore = await count("/apis/apps/v1/deployments")
// The controllers take a while to notice new kinds, and their watches would be counted as ours.
await sleep(35_000)

const rows = {}
let made = 0
for (const namespaces of [0, NAMESPACES / 10, NAMESPACES]) {
  const worker = async () => {
    while (made < namespaces) await populate(`${NAME}-${made++}`)
  }
  await Promise.all(Array.from({ length: 8 }, worker))
  // The first start writes the pools, and the second finds them there.
  const starts = await inRounds([{ name: `${show(namespaces)} namespaces` }], 2, (_, round) =>
    sleep(3_000).then(() => measure(namespaces, round))
  )
  Object.assign(rows, starts)
}
await server.close()

const [none, tenth, all] = Object.values(rows)
const cpuOf = (row) => median(row["router CPU, s"]) + median(row["executor CPU, s"])
const targets = [
  atMost("both ready, slowest start, s", Math.max(...all["router ready, s"], ...all["executor ready, s"]), 30),
  atMost("router's peak RSS, MB", Math.max(...all["its peak"]), 250),
  atMost("more watches than with none", Math.max(...all.watches) - Math.max(...none.watches), 0),
  atMost("added CPU, all ÷ a tenth", (cpuOf(all) - cpuOf(none)) / (cpuOf(tenth) - cpuOf(none)), 10),
  ...routeChange
]
report({ rows, targets })

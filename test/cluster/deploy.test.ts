import { randomBytes } from "node:crypto"
import { appendFileSync, chmodSync, cpSync, readFileSync, symlinkSync } from "node:fs"
import { join, resolve } from "node:path"
import { expect, it } from "vitest"
import { startCommand } from "../support/command.js"
import { tempFolder, writeFiles } from "../support/folder.js"
import { environment, packedFunction, trigger } from "../support/manifests.js"
import { loadBuilders } from "./support/builders.js"
import { useInstallation, useTenant } from "./support/hooks.js"
import { eventually, isReady, kubectl } from "./support/kubectl.js"
import { call } from "./support/network.js"

const site = useInstallation("deploy", { standalone: true })

/** A kubeconfig with the chart's role in one namespace, and no other right. */
const deployerOf = async (team) => {
  await team.kubectl("create", "serviceaccount", "me")
  await team.kubectl(
    "create",
    "rolebinding",
    "me",
    `--clusterrole=${site.name}-deployer`,
    `--serviceaccount=${team.name}:me`
  )
  const config = JSON.parse(await kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
  config.users[0].user = { token: (await team.kubectl("create", "token", "me")).trim() }
  return join(tempFolder({ config: JSON.stringify(config) }), "config")
}

it("fires a timer, passes on a watched event, and rolls a failing canary back", async () => {
  const team = await useTenant(site, "triggers")
  const object = (kind, spec) => ({ apiVersion: "fission.io/v1", kind, metadata: { name: "t" }, spec })
  const functionref = { type: "name", name: "note" }
  const note = `const seen = []
    module.exports = async ({ request: { headers, body } }) => {
      const event = headers["x-kubernetes-event-type"]
      seen.push(event ? event + " " + body.metadata.name : headers["x-fission-timer-scheduled-time"])
      return { body: seen.filter(Boolean).join() }
    }`
  const weighted = { type: "function-weights", name: "", functionweights: { note: 100, bad: 0 } }
  await team.apply(
    team.environment("node", { poolsize: 2 }),
    team.fn("note", note, { concurrency: 1 }),
    team.fn("bad", "module.exports = async () => ({ status: 500 })", { concurrency: 1 }),
    trigger("split", { relativeurl: `/${team.name}/split`, functionref: weighted }),
    object("TimeTrigger", { cron: "* * * * * *", functionref }),
    object("KubernetesWatchTrigger", { type: "Service", labelselector: { app: "seen" }, functionref }),
    object("CanaryConfig", {
      trigger: "split",
      oldfunction: "note",
      newfunction: "bad",
      weightincrement: 50,
      duration: "2s"
    })
  )
  await team.kubectl("wait", "--for=condition=Ready", "kuberneteswatchtrigger/t", "timetrigger/t")
  for (const name of ["unseen", "seen"]) await team.kubectl("create", "service", "clusterip", name, "--clusterip=None")

  await eventually("the canary has failed", async () => {
    await Promise.all(Array.from({ length: 10 }, () => team.call("split")))
    return (await team.get("canaryconfig", "t")).status?.status === "failed"
  })
  expect((await team.get("httptrigger", "split")).spec.functionref.functionweights).toEqual({ note: 100, bad: 0 })

  await team.kubectl("wait", "--for=condition=LastRun", "timetrigger/t")
  const seen = await eventually("the event has come", async () =>
    [(await team.call("note")).body.split(",")].find((all) => all.includes("ADDED seen") && all.length > 2)
  )
  expect(seen.filter((it) => !/^\d{4}-.*Z$/.test(it))).toEqual(["ADDED seen"])
  expect(seen).toEqual([...new Set(seen)])
  expect((await site.status()).triggers).toContainEqual(
    expect.objectContaining({ kind: "TimeTrigger", namespace: team.name, next: expect.any(String) })
  )
})

const big = (word) => `import { statSync } from "node:fs"
console.log("loading ${word}")
export default () => ({ body: "${word} " + statSync(new URL("blob", import.meta.url)).size })`

it("serves the example after one install and one deploy, and changes it under traffic", async () => {
  const team = await useTenant(site, "deploy")
  const cwd = tempFolder({ "big.js": big("one"), blob: randomBytes(20 * 2 ** 20) })
  cpSync("examples/shop", cwd, { recursive: true })
  symlinkSync(resolve("node_modules"), join(cwd, "node_modules"))
  appendFileSync(join(cwd, "effission.yaml"), "  big: { handler: big.js, include: [blob], requestsPerPod: 10 }\n")
  const env = { KUBECONFIG: await deployerOf(team) }
  const start = (...args) => startCommand([...args, "-n", team.name], { cwd, env })
  const effission = async (...args) => {
    const { code, both } = await start(...args).ended
    expect(code, both).toBe(0)
    return both
  }
  const pods = async () =>
    (await team.get("pods", "-l", "functionName in (api,big,hook,restock)")).map((it) => it.metadata.uid)

  expect(await effission("deploy", "--secrets-from", ".env")).toContain("Package big: uploaded 20.0 MiB")
  expect((await site.call("/big")).body).toBe("one 20971520")
  expect(JSON.parse((await site.call("/api/products/tea/quote")).body)).toMatchObject({ currency: "EUR" })
  expect((await site.call("/jobs/restock", { method: "POST" })).status).toBe(200)
  expect((await site.call("/hooks/bank", { method: "POST" })).status).toBe(415)

  const stored = async () =>
    (await team.get("functions,packages,httptriggers")).map((it) => it.metadata.resourceVersion)
  const before = [await stored(), await pods()]
  expect(await effission("deploy")).toContain("Nothing has changed.")
  expect([await stored(), await pods()]).toEqual(before)

  const log = start("logs", "big", "-f")
  await log.printed(/loading one/)
  const answers = new Set()
  let isCalling = true
  const traffic = ["/big", "/api/products/none/quote"].map(async (path) => {
    while (isCalling) {
      const { status, body } = await site.call(path).catch((error) => ({ status: 0, body: error.message }))
      answers.add(`${status} ${body}`)
      await new Promise((resolve) => setTimeout(resolve, 10))
    }
  })
  const api = readFileSync(join(cwd, "api/index.ts"), "utf8")
  try {
    writeFiles(cwd, { "api/index.ts": `throw new Error("boom")\n${api}` })
    const failed = await start("deploy").ended
    expect([failed.code, failed.stderr]).toEqual([1, expect.stringMatching(/^api\/index\.ts:1: error: .*boom/)])

    writeFiles(cwd, { "big.js": big("two"), "api/index.ts": api.replace("no such product", "none") })
    await effission("deploy")
    await eventually("the new code has answered", () => answers.size >= 4, 10_000)
  } finally {
    isCalling = false
    await Promise.all(traffic)
  }
  expect([...answers].sort()).toEqual([
    "200 one 20971520",
    "200 two 20971520",
    '404 {"error":"no such product"}',
    '404 {"error":"none"}'
  ])

  await log.printed(/loading two/)
  expect(await effission("invoke", "big")).toBe("two 20971520")
  const { namespaces, functions } = JSON.parse(await effission("status", "--json"))
  expect(namespaces.map(({ name }) => name)).toEqual([team.name])
  expect(functions.map(({ name }) => name)).toEqual(expect.arrayContaining(["api", "big", "hook", "restock"]))

  await effission("destroy")
  expect(await team.get("functions,packages,httptriggers,environments")).toEqual([])
})

it("follows a build's log, builds once, and keeps the old code when a build fails", async () => {
  const [team] = await Promise.all([useTenant(site, "source"), loadBuilders("node")])
  const cwd = tempFolder({
    "specs/all.yaml": [
      environment("node", { poolsize: 2, builder: { image: "effission-node-builder" } }),
      ...packedFunction("app", "node", "main", "source", { buildcmd: "./build.sh" })
    ],
    "app/main.js": 'module.exports = async () => ({ body: require("node:fs").readFileSync(`${__dirname}/id`, "utf8") })'
  })
  const env = { KUBECONFIG: await deployerOf(team) }
  const deploy = (script) => {
    writeFiles(cwd, { "app/build.sh": `#!/bin/sh\n${script}\ncp -r "$SRC_PKG" "$DEPLOY_PKG"\n` })
    chmodSync(join(cwd, "app/build.sh"), 0o755)
    return startCommand(["deploy", "-n", team.name], { cwd, env }).ended
  }
  const first = await deploy('echo "build-$(cat /proc/sys/kernel/random/uuid)" | tee id')
  expect(first.code, first.both).toBe(0)
  const id = /^app \| (build-.*\n)/m.exec(first.stdout)[1]
  expect((await site.call("/app")).body).toBe(id)

  const second = await deploy('echo "no compiler"; exit 3')
  expect([second.code, second.both]).toEqual([
    1,
    expect.stringMatching(/app \| no compiler[^]*all\.yaml:\d+: error: .*the build failed/)
  ])
  expect((await site.call("/app")).body).toBe(id)
  expect(await team.get("packages")).toMatchObject([{ status: { buildstatus: "succeeded" } }])
})

it("keeps an accepted call over a killed worker, and shows a tenant its own calls", async () => {
  const team = await useTenant(site, "async")
  const code = `let isMended = false
module.exports = async ({ request: { query } }) => ({ status: (isMended ||= "mend" in query) ? 200 : 400, body: "seen" })`
  const [pkg, fn, route] = team.fn("job", code, { concurrency: 1, invocation: {} })
  const env = { KUBECONFIG: await deployerOf(team) }
  const calls = async (...args) => (await startCommand(["calls", ...args, "-n", team.name], { env }).ended).both
  // With no Environment yet, the call must wait in the queue.
  await team.apply(pkg, fn, route)
  const { headers } = await eventually("a call is accepted", async () => {
    const answer = await team.call("job", { headers: { "x-fission-invoke-mode": "async" } })
    return answer.status === 202 && answer
  })
  const [{ metadata }] = await site.pods("worker")
  await kubectl("-n", site.name, "delete", "pod", metadata.name, "--grace-period=0", "--force")
  await team.apply(team.environment())
  const isIn = (state) => async () => JSON.parse((await site.call(headers.location)).body).state === state
  await eventually("it is dead", isIn("dead"))

  expect(await calls("list")).toMatch(
    new RegExp(`${headers["x-fission-invocation-id"]} +${team.name}/job +dead .*http_400`)
  )
  const [{ status }] = (await site.pods("worker")).filter(isReady)
  const served = (await call(`http://${status.podIP}:8080/metrics`)).body.match(/(?<=^# TYPE )\w+/gm)
  const alertedOn = readFileSync("deploy/chart/alerts.yaml", "utf8").match(/effission_async_\w+/g)
  expect(served).toEqual(expect.arrayContaining(alertedOn))
  expect((await team.call("job?mend")).status).toBe(200)
  expect(await calls("retry", "job")).toBe("Queued 1 dead call again.\n")
  await eventually("it has succeeded", isIn("succeeded"))
})

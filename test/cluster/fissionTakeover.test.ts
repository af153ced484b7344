/** Runs the commands of docs/takeover.md against Fission, installed from its own chart. */
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { readFileSync, symlinkSync } from "node:fs"
import { createServer } from "node:http"
import { join, resolve } from "node:path"
import { json } from "node:stream/consumers"
import { expect, it, onTestFinished } from "vitest"
import { runCommand } from "../support/command.js"
import { tempFolder, writeFiles } from "../support/folder.js"
import { fissionFunction } from "../support/manifests.js"
import { zipOf } from "../support/zip.js"
import { fissionCli, imageOf, NODE_IP } from "./support/fission.js"
import { chartBuild, installFission, uninstallFission, whyNoChart } from "./support/fissionChart.js"
import { apply, createNamespace, eventually, get, images, kubeconfig, kubectl, run, unique } from "./support/kubectl.js"
import { call } from "./support/network.js"
import { steadyCalls } from "./support/steady.js"
import { tenant } from "./support/tenant.js"
import { provideVolume } from "./support/volumes.js"

const [INSTALL, CALLS, CONTROLLERS, REMOVE, BACK] = Array.from(
  readFileSync("docs/takeover.md", "utf8").matchAll(/^```sh\n([^]*?)^```/gm),
  ([, commands]) => commands
)

const TYPES = ["poolmgr", "newdeploy", "container"]
const TICK_SECONDS = 3
/** The CLI splits a container's arguments at spaces. */
const ANSWER = `JSON.stringify({pod:require("os").hostname()})`
const SERVER = `require("http").createServer((_,response)=>response.end(${ANSWER})).listen(8888)`
const SOURCE = {
  "main.js": `module.exports = async () => ({ status: 200, body: ${ANSWER} })`,
  "build.sh": `#!/bin/sh\ncp -r "$SRC_PKG" "$DEPLOY_PKG"`,
  // Too large for a literal.
  filler: randomBytes(300_000).toString("hex")
}

/** Gives the code of a function that reports each of its calls here, and the ticks that those were for. */
const tickLog = async () => {
  const ticks = []
  const server = createServer(async (request, response) => {
    const { scheduled, at } = await json(request)
    const tick = Math.floor((scheduled ? Date.parse(scheduled) : at) / 1000 / TICK_SECONDS)
    // Fission does not say which tick a call is for, and two that a cold start delays seem to be for one.
    if (scheduled || ticks.at(-1)?.by !== "fission" || ticks.at(-1).tick < tick) {
      ticks.push({ by: scheduled ? "effission" : "fission", tick })
    }
    response.end()
  })
  await once(server.listen(0, NODE_IP), "listening")
  onTestFinished(() => void server.close())
  const code = `module.exports = async ({ request }) => {
    const body = JSON.stringify({ scheduled: request.headers["x-fission-timer-scheduled-time"], at: Date.now() })
    await fetch("http://${NODE_IP}:${server.address().port}", { method: "POST", body })
    return { status: 200 }
  }`
  const comeFrom = (by: string) =>
    eventually(`${by} fires the timer`, () => ticks.length > 1 && ticks.slice(-2).every((it) => it.by === by))
  return { code, ticks, comeFrom }
}

it.skipIf(whyNoChart)("takes over from Fission, goes back, and takes over for good", { timeout: 900_000 }, async () => {
  let router = ""
  const site = { name: "effission", call: (path, options) => call(router + path, options) }
  const team = tenant(site, unique("e2e-takeover"))
  const unserved = unique("e2e-unserved")
  const explain = async () => {
    const logs = (namespace) =>
      kubectl("-n", namespace, "logs", "-l", "!none", "--all-containers", "--prefix", "--tail=15", "--ignore-errors")
    const objects = [
      kubectl("get", "pods,deployments,services", "-A"),
      team.kubectl("describe", "packages"),
      team.kubectl("events")
    ]
    for (const text of [...objects, logs("fission"), logs(team.name)].map((it) => it.catch(String)))
      console.log(await text)
  }
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") await explain()
    await uninstallFission()
    await Promise.all([team.remove(), kubectl("delete", "namespace", unserved, "--wait=false")])
  }, 120_000)
  await Promise.all([team.create(), createNamespace(unserved)])
  await installFission(team.name)
  router = `http://${(await get("service", "router", "-n", "fission")).spec.clusterIP}`

  const folder = tempFolder()
  const timer = await tickLog()
  const [repository, tag] = images.effission.split(":")
  const values = { image: { repository, tag }, namespaces: [team.name] }
  writeFiles(folder, { "my-values.yaml": JSON.stringify(values), "src.zip": zipOf(SOURCE), "tick.js": timer.code })
  symlinkSync(resolve("deploy"), join(folder, "deploy"))
  const follow = (commands: string) => run("env", ["-C", folder, "bash", "-ec", commands])
  const cli = fissionCli(chartBuild, "fission", folder)
  const fission = (line: string, ...more) => cli(...line.split(" "), ...more, "--namespace", team.name)
  const route = (name) =>
    fission(`route create --name ${name} --function ${name} --method POST --url /${team.name}/${name}`)
  const post = async (name) => (await team.call(name, { method: "POST" })).status
  const answers = (name) => eventually(`${name} answers`, async () => (await post(name)) === 200, 180_000)
  const build = async (name) => {
    await fission(`package create --name ${name} --env node --src src.zip --buildcmd ./build.sh`)
    await eventually(
      `${name} is built`,
      async () => (await team.get("package", name)).status.buildstatus === "succeeded"
    )
  }
  const check = async () => {
    const args = ["check", "--cluster", "--namespaces", team.name]
    const { stdout } = await runCommand(args, { env: { KUBECONFIG: kubeconfig } })
    return stdout.split("\n").filter((line) => /fission\/|e2e-(takeover|unserved)/.test(line))
  }

  const builder = await imageOf(chartBuild, "builder")
  await eventually("the webhook admits an Environment", () =>
    fission(
      `env create --name node --image ${images.node} --builder ${builder} --version 3 --poolsize 1 --graceperiod 5`
    )
  )
  await build("app")
  for (const [name, type] of [
    ["poolmgr", "poolmgr"],
    ["newdeploy", "newdeploy"],
    ["cold", "poolmgr"]
  ]) {
    await fission(`function create --name ${name} --pkg app --entrypoint main --executortype ${type}`)
  }
  await fission(`function run-container --name container --image ${images.node} --command node --args`, `-e ${SERVER}`)
  await fission("function create --name tick --env node --code tick.js")
  await fission("timer create --name tick --function tick --cron", `*/${TICK_SECONDS} * * * * *`)
  for (const name of [...TYPES, "cold"]) await route(name)
  await apply([
    fissionFunction(
      "stray",
      { InvokeStrategy: undefined, ...(await team.get("function", "container")).spec },
      { namespace: unserved }
    )
  ])
  await Promise.all([...TYPES.map(answers), timer.comeFrom("fission")])
  expect(await check()).toEqual([expect.stringMatching(`Namespace ${unserved}: is not served`)])
  await kubectl("delete", "function", "stray", "-n", unserved)

  const kept = async () => ({
    archives: (await team.get("package", "app")).spec,
    deployments: (await team.get("deployments", "-l", "functionUid")).map(({ metadata, spec }) => [metadata.uid, spec])
  })
  const before = await kept()
  const traffic = await Promise.all(TYPES.map((name) => steadyCalls(team, name)))
  const [pooled, ...deployed] = traffic
  const settled = () => Promise.all(traffic.map(({ settled }) => settled()))
  const pods = deployed.map(({ pod }) => pod())
  const takeOver = async () => {
    await provideVolume("fission", "effission-worker", unique("worker"))
    for (const step of [INSTALL, CALLS, CONTROLLERS]) {
      await follow(step)
      await settled()
    }
    await timer.comeFrom("effission")
    expect([pooled.pod(), await check()]).toEqual([expect.stringMatching(/^effission-node-/), []])
  }

  await takeOver()
  expect([await kept(), deployed.map(({ pod }) => pod())]).toEqual([before, pods])
  expect(await post("cold")).toBe(200)
  await team.kubectl("delete", "function/cold", "httptrigger/cold", "--timeout=20s")
  writeFiles(folder, { "src.zip": zipOf({ ...SOURCE, more: "" }) })
  await build("later")
  await fission("function create --name later --pkg later --entrypoint main")
  await route("later")

  await follow(BACK)
  await Promise.all([settled(), timer.comeFrom("fission"), answers("later")])
  expect(pooled.pod()).toMatch(/^poolmgr-node-/)
  const after = await kept()
  expect([after.archives, after.deployments.map(([uid]) => uid)]).toEqual([
    before.archives,
    before.deployments.map(([uid]) => uid)
  ])

  await takeOver()
  await follow(REMOVE)
  await settled()
  expect(await post("later")).toBe(200)
  // With Fission's account gone, its Deployment cannot make this pod again.
  await team.kubectl("delete", "pod", deployed[0].pod(), "--wait=false")
  await deployed[0].settled(({ pod }) => pod.startsWith("effission-fn-newdeploy-"))
  await eventually(
    "Fission's Deployment is gone",
    async () => (await team.get("deployments,hpa,services", "-l", "executorType=newdeploy,environmentUid")).length === 0
  )
  expect(await check()).toEqual([])

  const results = await Promise.all(traffic.map(({ stop }) => stop()))
  expect(results.map(({ failures }) => failures)).toEqual([[], [], []])
  const ticks = timer.ticks.map(({ tick }) => tick)
  expect(ticks).toEqual([...new Set(ticks)])
})

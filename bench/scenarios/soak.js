// A router and an executor apart, under full load, while everything that they keep state for comes and goes.
import { once } from "node:events"
import { rmSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fissionFunction, literalPackage, trigger } from "../../test/support/manifests.js"
import { until } from "../../test/support/until.js"
import { fastEnvironment, ONE_POD, served, split, writeSpecs } from "../support/contenders.js"
import { call, routed, scriptFor, wrk } from "../support/load.js"
import { tempFolder } from "../support/processes.js"
import { atMost, show, size } from "../support/results.js"

const NAMESPACES = 4
const FUNCTIONS = ["a", "b", "c"]
const HEAP_GROWTH_MAX_MB = 2

const specsOf = (namespace, code) => [
  fastEnvironment({ namespace }),
  ...FUNCTIONS.flatMap((name) => [
    literalPackage(name, code, { namespace }),
    fissionFunction(name, { requestsPerPod: 2, concurrency: 2 }, { namespace }),
    trigger(name, { relativeurl: `/${namespace}/${name}` }, { namespace })
  ])
]

export default async () => {
  const folder = writeSpecs(tempFolder(), "base", [fastEnvironment(), ...served("steady", ONE_POD)])
  const node = ["--expose-gc", "--no-warnings", "--import", "./bench/support/probe.js"]
  const { origin, router, executor, status } = await split(["--local", folder], { node, ipc: true })
  const totals = { calls: 0, "to churned functions": 0, namespaces: 0, "pods killed": 0, "calls failed": 0 }

  /** New namespaces take two seconds of load, in which all code changes and a pod of each dies. Then they go. */
  const cycle = async () => {
    const namespaces = Array.from({ length: NAMESPACES }, () => `team-${totals.namespaces++}`)
    const write = (code) =>
      writeSpecs(
        folder,
        "teams",
        namespaces.flatMap((namespace) => specsOf(namespace, code))
      )
    const paths = namespaces.flatMap((namespace) => FUNCTIONS.map((name) => `/${namespace}/${name}`))
    write("one")
    await routed(origin + paths[0])
    // Calls to the churned functions wait for cold starts much of the time, so a steady one has a load of its own.
    const loads = Promise.all([wrk({ url: origin, script: scriptFor(paths) }, 2), wrk({ url: `${origin}/steady` }, 2)])
    await sleep(700)
    for (const namespace of namespaces) await call(`${origin}/${namespace}/a?exit`, { method: "GET" })
    totals["pods killed"] += NAMESPACES
    write("two")
    const [churned, steady] = await loads
    if (steady.failed > 0) throw new Error(`${steady.failed} calls to the steady function failed`)
    totals.calls += churned.requests + steady.requests
    totals["to churned functions"] += churned.requests
    totals["calls failed"] += churned.failed
  }

  const rest = async () => {
    rmSync(join(folder, "teams.yaml"))
    await until("the namespaces are gone", async () => (await status()).namespaces.length === 1, 60_000)
    // Longer than the probe's own connections stay open.
    await sleep(6_000)
    const probe = async ({ child }) => (child.send("probe"), (await once(child, "message"))[0])
    return { router: await probe(router), executor: await probe(executor) }
  }

  const churn = async (calls) => {
    for (const name of Object.keys(totals)) if (name !== "namespaces") totals[name] = 0
    while (totals.calls < calls) await cycle()
    return rest()
  }

  // The base is taken after the same churn, when the code is compiled and the bounded history is full.
  const base = await churn(size(1_000_000, 10_000))
  const from = totals.namespaces
  const end = await churn(size(1_000_000, 30_000))

  const samples = (values) => Object.fromEntries(Object.entries(values).map(([key, value]) => [key, [value]]))
  const rows = {}
  const targets = ["router", "executor"].flatMap((name) => {
    rows[`${name}, before`] = samples(base[name])
    rows[`${name}, after`] = samples(end[name])
    const limits = { "heap MB": HEAP_GROWTH_MAX_MB, sockets: 0, timers: 0 }
    return Object.entries(limits).map(([key, most]) =>
      atMost(`${name}, more ${key}`, end[name][key] - base[name][key], most)
    )
  })
  const done = Object.entries({ ...totals, namespaces: totals.namespaces - from })
  return { rows, targets, note: `In all: ${done.map(([what, count]) => `${what}, ${show(count)}`).join("; ")}.` }
}

// Asynchronous calls on PostgreSQL, with a router, an executor and a worker apart.
import { execFileSync } from "node:child_process"
import { existsSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { PgBoss } from "pg-boss"
import { environment, trigger } from "../../test/support/manifests.js"
import { freePort } from "../../test/support/ports.js"
import { startPostgres } from "../../test/support/postgres.js"
import { until } from "../../test/support/until.js"
import { effission, fastEnvironment, ONE_POD, onOneCore, served, split, writeSpecs } from "../support/contenders.js"
import { answers, call, CONNECTIONS, saturate, warmUp, wrk } from "../support/load.js"
import { atEnd, tempFolder } from "../support/processes.js"
import { atLeast, atMost, inRounds, median, percentile, ratio, show, size } from "../support/results.js"

const WORKERS = 16
const [FEW, MANY] = [size(10_000, 100), size(100_000, 1000)]
const [STORED, RUN, COST, CPU] = ["stored/s", "run/s", "µs to store and run one", "CPU µs/request"]
const BARE = `pg-boss alone, ${show(FEW)} waiting`
const SECRET = { FISSION_INTERNAL_AUTH_SECRET: "bench" }

/** Holds each call, so that a backlog stands, until a direct request lets some through. That one gets their time. */
const GATED = `
let [due, done, held] = [0, undefined, []]
module.exports = async ({ request: { query } }) => {
  if (query.run) {
    const began = performance.now()
    due = Number(query.run)
    await new Promise((resolve) => ((done = resolve), held.splice(0).forEach((go) => go())))
    return { status: 200, body: String(performance.now() - began) }
  }
  while (due === 0) await new Promise((go) => held.push(go))
  if (--due === 0) done()
  return { status: 200, body: "done" }
}`

/** The monotonic clock is the same in every process. */
const STAMPED = "module.exports = async () => ({ status: 200, body: String(Number(process.hrtime.bigint()) / 1e6) })"
const now = () => Number(process.hrtime.bigint()) / 1e6

const database = async () => {
  const postgres = await startPostgres({})
  atEnd(postgres.remove)
  return postgres.newDatabase()
}

const asynchronous = (name, spec, code) => [
  ...served(name, { ...ONE_POD, functionTimeout: 3600, ...spec }, {}, code).slice(0, 2),
  trigger(name, { invocationMode: "async" })
]

const ours = async (waiting) => {
  const folder = writeSpecs(tempFolder(), "specs", [
    environment("node", { poolsize: 1 }),
    ...asynchronous("gated", { requestsPerPod: WORKERS }, GATED),
    ...asynchronous("stamped", {}, STAMPED)
  ])
  const port = await freePort()
  const local = ["--local", folder]
  const { origin, executor } = await split(local, { env: SECRET }, ["--worker-url", `http://127.0.0.1:${port}`])
  const env = { ...SECRET, EFFISSION_QUEUE_URL: await database(), EFFISSION_ASYNC_WAITING_MAX: `${2 * MANY + 50_000}` }
  await (await effission(["worker", ...local, "--executor-url", executor.origin], { env, port })).ready()
  await answers(`${origin}/gated`, 202)
  const pod = await until(
    "it has a pod",
    async () => (await executor.status()).functions.find(({ name }) => name === "gated").pods[0]
  )
  return {
    name: `effission, ${show(waiting)} waiting`,
    waiting,
    origin,
    store: async (seconds) => {
      const { requests, rate, failed } = await wrk({ url: `${origin}/gated` }, seconds)
      const count = Math.max(0, requests - failed)
      return { count, rate: rate * (count / requests), failed }
    },
    run: async (count) => Number((await call(`http://${pod.address}/?run=${count}`)).body)
  }
}

/** Its workers call nothing, and fetch again at once, where `work` would wait for the next poll. */
const bare = async () => {
  const boss = await new PgBoss(await database()).on("error", console.error).start()
  atEnd(() => boss.stop({ graceful: false }))
  await boss.createQueue("jobs")
  const timeOf = async (loops, isDue, step) => {
    const began = performance.now()
    const loop = async () => {
      while (isDue(performance.now() - began)) await step()
    }
    await Promise.all(Array.from({ length: loops }, loop))
    return performance.now() - began
  }
  const runOne = async () => {
    const [job] = await boss.fetch("jobs")
    await boss.complete("jobs", job.id, { status: 200, body: "done" })
  }
  return {
    name: BARE,
    waiting: FEW,
    store: async (seconds) => {
      let count = 0
      const send = () => (count++, boss.send("jobs", { method: "GET", target: "/" }))
      const millis = await timeOf(CONNECTIONS, (elapsed) => elapsed < seconds * 1000, send)
      return { count, rate: (count * 1000) / millis }
    },
    run: (count) => timeOf(WORKERS, () => count-- > 0, runOne)
  }
}

/** Stores for a while, and runs as many, so that the backlog keeps its length. */
const turn = async ({ store, run }) => {
  const { count, rate, failed = 0 } = await store(size(2, 6))
  if (count === 0) throw new Error("No call was stored.")
  const runRate = (count * 1000) / (await run(count))
  return { [STORED]: rate, [RUN]: runRate, [COST]: 1e6 / rate + 1e6 / runRate, failed }
}

const delays = async ({ origin }, calls) => {
  const found = { "202 to start, ms": [], "request to start, ms": [] }
  for (let made = 0; made < calls; made++) {
    const sent = now()
    const response = await fetch(`${origin}/stamped`)
    const accepted = now()
    await response.text()
    // Asking for the result would take CPU from the call.
    await sleep(100)
    const result = async () => JSON.parse((await call(new URL(response.headers.get("location"), origin))).body).response
    const started = Number((await until("the call has run", result)).body)
    found["202 to start, ms"].push(started - accepted)
    found["request to start, ms"].push(started - sent)
  }
  return found
}

/** Routers of this build, with a worker's URL, and of release 0.1, which has no asynchronous calls. */
const warmPath = async () => {
  execFileSync("test/cluster/scripts/release.sh", { stdio: "inherit" })
  const home =
    process.env.E2E_HOME ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "effission-cluster")
  const released = join(home, "release-0.1/dist/bin/effission.js")
  if (!existsSync(released)) throw new Error("The warm path is compared with release 0.1, which this clone lacks.")
  const contender = async (name, bin, flags) => {
    const folder = writeSpecs(tempFolder(), "specs", [fastEnvironment(), ...served("hello", ONE_POD)])
    const both = await split(["--local", folder], { env: SECRET, bin }, flags)
    const made = onOneCore({ ...both, name, url: `${both.origin}/hello` })
    await answers(made.url).then(() => warmUp(made))
    return made
  }
  const contenders = [
    await contender("ordinary calls", undefined, ["--worker-url", `http://127.0.0.1:${await freePort()}`]),
    await contender("ordinary calls, release 0.1", released, [])
  ]
  return inRounds(contenders, size(9, 1), async (it) => ({ [CPU]: (await saturate(it, 2))[CPU] }))
}

export default async () => {
  // First, while no database does its housekeeping.
  const warm = await warmPath()
  const [few, many] = [await ours(FEW), await ours(MANY)]
  const contenders = [await bare(), few, many]
  await delays(few, size(20, 5))
  const delay = await delays(few, size(100, 20))
  for (const contender of contenders) {
    for (let stored = 0; stored < contender.waiting;) stored += (await contender.store(3)).count
    await turn(contender)
  }
  const rows = { ...(await inRounds(contenders, size(5, 1), turn)), "effission, none waiting": delay, ...warm }
  const targets = [
    atLeast("calls run a second, ours ÷ pg-boss alone", ratio(rows, RUN, few.name, BARE), 0.7),
    atMost("202 to start, p50 ms", median(delay["202 to start, ms"]), 50),
    atMost(`cost of a call, ${show(MANY)} ÷ ${show(FEW)} waiting`, ratio(rows, COST, many.name, few.name), 1.5),
    atMost("CPU of an ordinary call, now ÷ release 0.1", ratio(rows, CPU, ...Object.keys(warm)), 1.1)
  ]
  return { rows, targets, note: `From 202 to the start, p99 is ${show(percentile(delay["202 to start, ms"], 99))} ms.` }
}

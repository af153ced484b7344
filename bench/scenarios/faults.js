// The whole chart under steady work, while its processes and the API server are killed in turn.
import { once } from "node:events"
import { connect, createServer } from "node:net"
import { setTimeout as sleep } from "node:timers/promises"
import { statusPathOf } from "../../src/domain/calls/protocol.js"
import { installation } from "../../test/cluster/support/installation.js"
import { apply, createNamespace, eventually, isReady, kubectl, unique } from "../../test/cluster/support/kubectl.js"
import { apiServer, signalContainer } from "../../test/cluster/support/node.js"
import { tenant } from "../../test/cluster/support/tenant.js"
import { startPostgres } from "../../test/support/postgres.js"
import { LIMITS, NODE, objectsOf, startWitness } from "../support/faults/functions.js"
import { balancer, deployer, repeating } from "../support/faults/traffic.js"
import { answers, call } from "../support/load.js"
import { atEnd } from "../support/processes.js"
import { atLeast, atMost, minutes, show, size } from "../support/results.js"

const TYPES = ["poolmgr", "newdeploy", "container"]
const COMPONENTS = ["router", "executor", "worker"]
const REPLICAS = 2
const API_SERVER = "API server"
const API_SERVER_AWAY_MS = 10_000
const REST_MS = 5000
const SETTLE_MS = 150_000
const SLOW_MS = 20_000
const GROWTH_MAX = 1.5

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0)
const count = (items, holds) => items.filter(holds).length

/** PostgreSQL listens on loopback, so pods reach it through a port of the node. */
const queueUrl = async () => {
  const postgres = await startPostgres({})
  atEnd(postgres.remove)
  const url = new URL(await postgres.newDatabase())
  const target = { host: url.hostname, port: Number(url.port), noDelay: true }
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect(target).on("error", () => near.destroy())
    near.on("error", () => far.destroy())
    near.pipe(far).pipe(near)
  })
  await once(server.listen(0, NODE), "listening")
  url.host = `${NODE}:${server.address().port}`
  return url.href
}

const install = async () => {
  const site = installation("faults", {
    standalone: true,
    ...Object.fromEntries(COMPONENTS.map((component) => [component, { replicas: REPLICAS }])),
    worker: { replicas: REPLICAS, postgres: { existingSecret: "queue" } }
  })
  const stringData = { url: await queueUrl() }
  await createNamespace(site.name)
  await apply([{ apiVersion: "v1", kind: "Secret", metadata: { name: "queue", namespace: site.name }, stringData }])
  atEnd(site.uninstall)
  await site.install()
  return site
}

/** Kills one thing after another until the time is up, and waits for each to be replaced. */
const strike = async (site, forMs) => {
  const kills = []
  const killPod = async (component, kill) => {
    const pods = await site.pods(component)
    const leader = component === "executor" && (await site.leader())
    const { metadata, status } = pods.find((pod) => pod.metadata.name === leader) ?? pods[kills.length % pods.length]
    Object.assign(kill, { address: status.podIP, from: Date.now() })
    await signalContainer(site.name, metadata.name, component)
    // A container that is killed again would sit out the kubelet's back-off.
    await kubectl("-n", site.name, "delete", "pod", metadata.name, "--grace-period=1")
    await eventually(`${component}s are ready`, async () => count(await site.pods(component), isReady) === REPLICAS)
    await site.leader()
  }
  const killApiServer = async (kill) => {
    kill.from = Date.now()
    await apiServer("stop")
    await sleep(API_SERVER_AWAY_MS).finally(() => apiServer("start"))
  }
  const victims = [...COMPONENTS, API_SERVER]
  for (const end = Date.now() + forMs; Date.now() < end || kills.length < victims.length; await sleep(REST_MS)) {
    const kill = { what: victims[kills.length % victims.length] }
    await (kill.what === API_SERVER ? killApiServer(kill) : killPod(kill.what, kill))
    kills.push({ ...kill, replaced: Date.now() })
  }
  return kills
}

const adminPorts = async (site, component) =>
  (await site.pods(component)).filter(isReady).map((pod) => `http://${pod.status.podIP}:8080`)

/** In MB, of each component's largest process. */
const memoryOf = async (site) => {
  const resident = async (url) => /^process_resident_memory_bytes (\d+)/m.exec((await call(`${url}/metrics`)).body)[1]
  const largest = async (component) =>
    Math.max(...(await Promise.all((await adminPorts(site, component)).map(resident)))) / 1e6
  const components = [...COMPONENTS, "store"]
  return Object.fromEntries(await Promise.all(components.map(async (name) => [name, await largest(name)])))
}

const leftOver = async (site, team) => {
  const ports = (await Promise.all(COMPONENTS.map((component) => adminPorts(site, component)))).flat()
  const reports = await Promise.all(ports.map(async (url) => JSON.parse((await call(`${url}/status`)).body)))
  const pods = count(await team.get("pods", "-l", "functionName"), (pod) => !pod.metadata.deletionTimestamp)
  return {
    pods: pods - sum(Object.values(LIMITS).map(({ kept }) => kept)),
    slots: sum(reports.map(({ totals }) => totals.activeRequests + totals.waiting))
  }
}

/** Gives what `look` last saw, whether or not it has come to be `wanted`. */
const settled = async (look, wanted) => {
  for (const end = Date.now() + SETTLE_MS; ; await sleep(1000)) {
    const seen = await look()
    if (wanted(seen) || Date.now() > end) return seen
  }
}

/** The ids of the accepted calls that have not run, or whose result does not say so. */
const lostAmong = async (accepted, witness, send) => {
  const open = new Set(accepted.map(({ body }) => JSON.parse(body).invocationId))
  const look = async () => {
    const run = new Set(witness.runs.map(({ id }) => id))
    for (const id of open) {
      const { status, body } = run.has(id) ? await send(statusPathOf(id)) : {}
      if (status === 200 && JSON.parse(body).state === "succeeded") open.delete(id)
    }
    return [...open]
  }
  return settled(look, (ids) => ids.length === 0)
}

/** Runs the work and the kills, and gives all that was recorded. */
const observe = async (forMs) => {
  const [site, witness] = [await install(), await startWitness()]
  const team = tenant(site, unique("bench"))
  atEnd(team.remove)
  await team.create().then(team.enable)
  await team.apply(...objectsOf(team, witness.url))
  const deploy = deployer(team)
  await team.warm().then(() => deploy("first"))
  const paths = [...TYPES.map((type) => `/${team.name}/${type}`), "/deployed"]
  for (const path of paths) await answers(site.urls.router + path)
  await eventually("the timer has fired", () => witness.runs.some(({ tick }) => tick))

  // POSTs, which nothing may send twice.
  const send = await balancer(site)
  const post = (path) => send(path, { method: "POST", body: "x" })
  const work = {
    calls: [...paths, ...paths].map((path) => repeating(() => post(path), 100)),
    submissions: TYPES.map((type) => repeating(() => post(`/${team.name}/${type}-later`), 300)),
    deploys: [repeating(deploy, 15_000)],
    reports: [repeating(async () => ({ functions: (await site.status()).functions }), 1000)]
  }
  await sleep(size(30_000, 10_000))
  const before = await memoryOf(site)
  const kills = await strike(site, forMs)
  const stopped = async ([name, loops]) => [name, (await Promise.all(loops.map(({ stop }) => stop()))).flat()]
  const records = Object.fromEntries(await Promise.all(Object.entries(work).map(stopped)))

  await deploy("last")
  await eventually("the last deploy serves", async () => (await post("/deployed")).body?.includes("last"))
  await team.kubectl("delete", "timetrigger", "timer")
  const accepted = records.submissions.filter(({ status }) => status === 202)
  const lost = await lostAmong(accepted, witness, send)
  const left = await settled(
    () => leftOver(site, team),
    ({ pods, slots }) => pods <= 0 && slots === 0
  )
  return { ...records, runs: witness.runs, kills, lost, left, memory: { before, after: await memoryOf(site) } }
}

const overlaps = ({ began, ended }, from, to) => began <= to && ended >= from

/** Each failure that no kill excuses, and each slow success, is printed, with the kill before it. */
const tally = (kills, records, isGood, isExcused) => {
  const failed = records.filter((record) => !isGood(record))
  const others = failed.filter((record) => !kills.some((kill) => isExcused(record, kill)))
  const good = records.filter(isGood)
  const slow = good.filter(({ began, ended }) => ended - began > SLOW_MS)
  for (const record of [...others.slice(0, 20), ...slow.slice(0, 20)]) {
    const { path = "deploy", status = "", body = "", error, began, ended } = record
    const kill = kills.findLast(({ from }) => from <= began)
    const when = kill ? `${show((began - kill.from) / 1000)} s after the ${kill.what} was killed` : "before any kill"
    const outcome = isGood(record) ? "Answered" : "Failed"
    console.log(`${outcome} in ${ended - began} ms, ${when}: ${path} ${status} ${(error ?? body).trim().slice(-400)}`)
  }
  return {
    made: [records.length],
    "failed on a killed process": [failed.length - others.length],
    "failed otherwise": [others.length],
    "slowest success, s": [good.reduce((most, { began, ended }) => Math.max(most, ended - began), 0) / 1000]
  }
}

export default async () => {
  const forMs = minutes(size(10, 2)) * 60_000
  const { calls, submissions, deploys, reports, runs, kills, lost, left, memory } = await observe(forMs)
  // The process outlives the signal by a moment, so the broken connection is what tells.
  const onItsRouter = (record, { address, from, replaced }) =>
    record.error !== undefined && record.router === address && overlaps(record, from, replaced)
  const rows = {
    calls: tally(kills, calls, ({ status }) => status === 200, onItsRouter),
    "asynchronous calls": tally(kills, submissions, ({ status }) => status === 202, onItsRouter),
    // A deploy talks to the API server and the leading executor throughout.
    deploys: tally(
      kills,
      deploys,
      ({ error }) => !error,
      (record, { what, from, replaced }) => [API_SERVER, "executor"].includes(what) && overlaps(record, from, replaced)
    )
  }
  for (const name of Object.keys(memory.before)) {
    rows[name] = { "MB before": [memory.before[name]], "MB after": [memory.after[name]] }
  }

  const distinct = (items, key) => new Set(items.map(key)).size
  const ticks = runs.filter(({ tick }) => tick)
  const tickTimes = [...new Set(ticks.map(({ tick }) => Date.parse(tick)))].sort((a, b) => a - b)
  const answered = calls.filter(({ status }) => status === 200).map(({ body }) => JSON.parse(body))
  const overfull = count([...answered, ...runs], ({ name, atOnce }) => atOnce > LIMITS[name]?.atOnce)
  const tooManyPods = count(
    reports.flatMap(({ functions = [] }) => functions),
    ({ name, pods }) => count(pods, ({ state }) => state === "ready") > LIMITS[name]?.pods
  )
  const targets = [
    ...["calls", "asynchronous calls", "deploys"].map((name) =>
      atMost(`${name} that failed otherwise`, rows[name]["failed otherwise"][0], 0)
    ),
    atMost("accepted calls lost", lost.length, 0),
    atMost("ticks doubled", distinct(ticks, ({ id }) => id) - tickTimes.length, 0),
    atLeast(
      "ticks since the last kill",
      count(tickTimes, (time) => time > kills.at(-1).from),
      1
    ),
    atMost("calls over a pod's limit", overfull, 0),
    atMost("sightings of too many pods", tooManyPods, 0),
    atMost("pods left over", left.pods, 0),
    atMost("slots left over", left.slots, 0),
    atMost(
      "memory, the largest after ÷ before",
      Math.max(...Object.keys(memory.before).map((name) => memory.after[name] / memory.before[name])),
      GROWTH_MAX
    )
  ]
  const gap = Math.max(...tickTimes.slice(1).map((time, at) => time - tickTimes[at])) / 1000
  const repeats = runs.length - distinct(runs, ({ id }) => id)
  const note = `In ${show(forMs / 60_000)} minutes: kills, ${kills.length}; ticks, ${tickTimes.length}, at most ${gap} s apart; asynchronous runs that were repeats, ${repeats}.`
  return { rows, targets, note }
}

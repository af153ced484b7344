import { setTimeout as sleep } from "node:timers/promises"
import { until } from "../../test/support/until.js"
import { everyone, fastImage, OURS } from "../support/cluster.js"
import { baselines, GO_PROXY, NO_PROXY, ONE_POD, onOneCore, served } from "../support/contenders.js"
import { answers, atFixedRate, saturate, warmUp, wrk } from "../support/load.js"
import { cpuOf } from "../support/processes.js"
import { atLeast, atMost, inRounds, median, percentile, ratio, size } from "../support/results.js"

const CPU = "CPU µs/request"
const LIGHT_CPU = "CPU at 1,000/s"
const RATE = 1000
/** A contender that cannot keep well ahead of the rate would show only its growing queue. */
const HEADROOM = 1.5

/** The µs of CPU that the processes use during the work, and its result. */
const spentOn = async (pids, work) => {
  const total = () => pids.reduce((sum, pid) => sum + cpuOf(pid), 0)
  const before = total()
  const result = await work()
  return [total() - before, result]
}

export default async () => {
  const image = await fastImage()
  const sites = await everyone({ GOMAXPROCS: "1" })
  for (const site of sites)
    await site.apply(site.environment(image, 1), served("hello", ONE_POD, { namespace: site.namespace }))
  for (const site of sites) await site.warm(1).then(() => answers(`${site.origin}/hello`))
  // The chart of 1.22 turns keep-alive to pods off, whatever its values say. This shows what that costs.
  for (const { name, another } of sites.filter(({ build }) => build?.signs === false)) {
    sites.push(await another(`${name}, keep-alive`, { ROUTER_ROUND_TRIP_DISABLE_KEEP_ALIVE: "false" }))
  }
  // The first call makes 1.27 write the Function, and then start a second pod.
  for (const site of sites) await site.warm(1).then(() => answers(`${site.origin}/hello`))
  const [pod] = await sites[0].pods("functionName=hello")
  const routers = sites.map((site) => onOneCore({ ...site, url: `${site.origin}/hello` }))
  const contenders = [...(await baselines(`${pod.status.podIP}:8888`)), ...routers]

  // The contenders share a core, so the backlog of one must be gone before the next is measured.
  const pids = [...new Set(contenders.flatMap(({ pids }) => pids))]
  const quiet = () => until("every contender is idle", async () => (await spentOn(pids, () => sleep(200)))[0] < 20_000)

  const keepUp = new Set()
  for (const contender of contenders) {
    await quiet().then(() => warmUp(contender))
    if ((await wrk(contender, 1)).rate > RATE * HEADROOM) keepUp.add(contender)
  }
  const rows = await inRounds(contenders, size(7, 1), async (contender) => {
    // It has rested for half a minute, in which its heap has shrunk.
    await quiet().then(() => wrk(contender, 1))
    const { failed, ...full } = await saturate(contender, 2)
    if (!keepUp.has(contender)) return { ...full, failed }
    await quiet()
    const [spent, light] = await spentOn(contender.pids, () => atFixedRate(contender.url, RATE, size(3, 1)))
    return {
      ...full,
      ...(spent > 0 && { [LIGHT_CPU]: spent / light.latencies.length }),
      "p50 ms": percentile(light.latencies, 50),
      "p99 ms": percentile(light.latencies, 99),
      failed: failed + light.failed
    }
  })

  const added = (name) => median(rows[name]["p99 ms"]) - median(rows[NO_PROXY]["p99 ms"])
  const against = ({ name, build }) => [
    atLeast(`requests per core, ours ÷ ${name}`, ratio(rows, CPU, name, OURS), build.signs ? 1.5 : 4),
    ...(build.signs ? [atMost(`added p99 ms, against ${name}`, added(OURS), added(name))] : [])
  ]
  return {
    rows,
    targets: [
      atMost("CPU under full load, ours ÷ Go", ratio(rows, CPU, OURS, GO_PROXY), 0.7),
      atMost(`${LIGHT_CPU}, ours ÷ Go`, ratio(rows, LIGHT_CPU, OURS, GO_PROXY), 1),
      ...sites.slice(1).flatMap(against)
    ]
  }
}

import { setTimeout as sleep } from "node:timers/promises"
import { everyone, fastImage, OURS } from "../support/cluster.js"
import { baselines, GO_PROXY, NO_PROXY, ONE_POD, onOneCore, served } from "../support/contenders.js"
import { answers, atFixedRate, saturate, warmUp } from "../support/load.js"
import { cpuOf } from "../support/processes.js"
import { atLeast, atMost, inRounds, median, percentile, ratio, size } from "../support/results.js"

const CPU = "CPU µs/request"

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

  for (const contender of contenders) await warmUp(contender)
  const rows = await inRounds(contenders, size(5, 1), async (contender) => {
    const full = await saturate(contender, 2)
    // Lets the last untaps and closes end.
    await sleep(300)
    const spent = () => contender.pids.reduce((sum, pid) => sum + cpuOf(pid), 0)
    const before = spent()
    const { latencies, failed } = await atFixedRate(contender.url, 1000, size(3, 1))
    const light = contender.pids.length > 0 && { "CPU at 1,000/s": (spent() - before) / latencies.length }
    const latency = { "p50 ms": percentile(latencies, 50), "p99 ms": percentile(latencies, 99) }
    return { ...full, ...light, ...latency, failed: full.failed + failed }
  })

  const added = (name) => median(rows[name]["p99 ms"]) - median(rows[NO_PROXY]["p99 ms"])
  const against = ({ name, build }) => [
    atLeast(`requests per core, ours ÷ ${name}`, ratio(rows, CPU, name, OURS), build.signs ? 1.5 : 4),
    ...(build.signs ? [atMost(`added p99 ms, against ${name}`, added(OURS), added(name))] : [])
  ]
  return {
    rows,
    targets: [atMost("CPU, ours ÷ Go", ratio(rows, CPU, OURS, GO_PROXY), 1), ...sites.slice(1).flatMap(against)]
  }
}

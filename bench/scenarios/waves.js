import { setTimeout as sleep } from "node:timers/promises"
import { fissionBuilds } from "../../test/cluster/support/fission.js"
import { eventually, get, images, isReady, kubectl } from "../../test/cluster/support/kubectl.js"
import { fission, nameOf, ours, OURS } from "../support/cluster.js"
import { served } from "../support/contenders.js"
import { routed, timed } from "../support/load.js"
import { cleanUp } from "../support/processes.js"
import { atMost, percentile, size } from "../support/results.js"

const WAVES = size(6, 3)
const FUNCTIONS = 10
const POOL = 3
const [FIRST, LATER] = ["first two waves, ms", "later waves, ms"]

/** Each wave calls ten new functions at once, when no pod is starting or ending. */
const waves = async (launch) => {
  const site = await launch()
  const { namespace, origin } = site
  const names = Array.from({ length: WAVES * FUNCTIONS }, (_, index) => `f${index}`)
  await site.apply(site.environment(images.node, POOL), ...names.map((name) => served(name, {}, { namespace })))
  await site.warm(POOL).then(() => routed(`${origin}/${names.at(-1)}`))
  const isCalm = async () => {
    const [[pool], pods] = await Promise.all([get("deployments", "-n", namespace), get("pods", "-n", namespace)])
    return pods.length === pool.spec.replicas && pods.every(isReady)
  }
  const times = []
  for (let wave = 0; wave < WAVES; wave++) {
    await eventually("the pool is full", isCalm)
    await sleep(1000)
    const called = names.slice(wave * FUNCTIONS, (wave + 1) * FUNCTIONS)
    times.push(await Promise.all(called.map((name) => timed(`${origin}/${name}`))))
    // Or the probes of the used pods would add up to a load.
    await kubectl("delete", "pods", "-n", namespace, "-l", "managed=false", "--grace-period=1", "--wait=false")
  }
  await cleanUp()
  await eventually("its pods are gone", async () => (await get("pods", "-n", namespace)).length === 0)
  return { [FIRST]: times.slice(0, 2).flat(), [LATER]: times.slice(2).flat() }
}

export default async () => {
  const rows = { [OURS]: await waves(() => ours({ EFFISSION_POOL_MAX: "20" })) }
  for (const build of fissionBuilds) rows[nameOf(build)] = await waves(() => fission(build))
  const p99 = (name) => percentile(rows[name][LATER], 99)
  const against = (name) => atMost(`p99 of the later waves, ours ÷ ${name}`, p99(OURS) / p99(name), 0.25)
  return { rows, targets: fissionBuilds.map(nameOf).map(against) }
}

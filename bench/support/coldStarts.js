import { setTimeout as sleep } from "node:timers/promises"
import { images, kubectl } from "../../test/cluster/support/kubectl.js"
import { everyone, OURS } from "./cluster.js"
import { routed, timed } from "./load.js"
import { atMost, inRounds, percentile } from "./results.js"

const COLUMN = "cold start ms"
const MEMORY = "fetcher MB, 15 s later"

/** In MB, of all processes in the container but those that ask. */
const fetcherMemory = async ({ namespace, pods }, fn) => {
  const [{ metadata }] = await pods(`functionName=${fn}`)
  const script = "for process in /proc/[0-9]*; do [ $process = /proc/$$ ] || cat $process/status; done"
  const status = await kubectl("exec", "-n", namespace, metadata.name, "-c", "fetcher", "--", "sh", "-c", script)
  return [...status.matchAll(/VmRSS:\s+(\d+)/g)].reduce((sum, [, kib]) => sum + kib * 0.001024, 0)
}

/**
 * Each sample is the first call of a new function, on our Node.js image for all, when no pod is starting. `manifests`
 * gives a function with its route, and `share` ours over another's time, at a percentile.
 */
export const coldStarts = async (rounds, manifests) => {
  const sites = await everyone()
  for (const { apply, environment, namespace } of sites) {
    const functions = Array.from({ length: rounds + 1 }, (_, round) => manifests(`f${round}`, namespace))
    await apply(environment(images.node, 1), ...functions)
  }
  for (const site of sites) await site.warm(1).then(() => routed(`${site.origin}/f${rounds}`))

  const rows = await inRounds(sites, rounds, async ({ origin, namespace, warm }, round) => {
    await sleep(200)
    const took = await timed(`${origin}/f${round}`)
    await sleep(200)
    // Or the probes of the used pods would add up to a load.
    await kubectl("delete", "pods", "-n", namespace, "-l", `functionName=f${round}`, "--grace-period=1", "--wait=false")
    await warm(1)
    return { [COLUMN]: took }
  })
  const starts = (await sites[0].status()).history.filter(({ event }) => event === "coldStart")
  for (const [phase, key] of Object.entries({ fetch: "fetchMs", load: "loadMs", "rest of the claim": "claimMs" })) {
    rows[OURS][`${phase} ms`] = starts.map(({ phases }) => phases[key])
  }
  for (const { origin } of sites) await timed(`${origin}/f${rounds}`)
  await sleep(15_000)
  for (const site of sites) rows[site.name][MEMORY] = [await fetcherMemory(site, `f${rounds}`)]
  const share = (name, percent) => percentile(rows[OURS][COLUMN], percent) / percentile(rows[name][COLUMN], percent)
  return {
    rows,
    share,
    memory: atMost(MEMORY, rows[OURS][MEMORY][0], 25),
    others: sites.slice(1).map(({ name }) => name)
  }
}

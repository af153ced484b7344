import { setTimeout as sleep } from "node:timers/promises"
import { images, kubectl } from "../../test/cluster/support/kubectl.js"
import { everyone, OURS } from "./cluster.js"
import { routed, timed } from "./load.js"
import { inRounds, percentile } from "./results.js"

const COLUMN = "cold start ms"

/**
 * Each sample is the first call of a new function, on our Node.js image for all, when no pod is starting. `manifests`
 * gives a function with its route, and `share` ours over another's time, at a percentile.
 */
export const coldStarts = async (rounds, manifests) => {
  const sites = await everyone()
  for (const { apply, environment, namespace } of sites) {
    const functions = Array.from({ length: rounds }, (_, round) => manifests(`f${round}`, namespace))
    await apply(environment(images.node, 1), ...functions)
  }
  for (const site of sites) await site.warm(1).then(() => routed(`${site.origin}/f${rounds - 1}`))

  const rows = await inRounds(sites, rounds, async ({ origin, namespace, warm }, round) => {
    await sleep(200)
    const took = await timed(`${origin}/f${round}`)
    // Or the probes of the used pods would add up to a load.
    await kubectl("delete", "pods", "-n", namespace, "-l", `functionName=f${round}`, "--grace-period=1", "--wait=false")
    await warm(1)
    return { [COLUMN]: took }
  })
  const starts = (await sites[0].status()).history.filter(({ event }) => event === "coldStart")
  for (const [phase, key] of Object.entries({ fetch: "fetchMs", load: "loadMs", "rest of the claim": "claimMs" })) {
    rows[OURS][`${phase} ms`] = starts.map(({ phases }) => phases[key])
  }
  const share = (name, percent) => percentile(rows[OURS][COLUMN], percent) / percentile(rows[name][COLUMN], percent)
  return { rows, share, others: sites.slice(1).map(({ name }) => name) }
}

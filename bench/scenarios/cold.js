import { setTimeout as sleep } from "node:timers/promises"
import { images, kubectl } from "../../test/cluster/support/kubectl.js"
import { everyone, OURS } from "../support/cluster.js"
import { served } from "../support/contenders.js"
import { routed, timed } from "../support/load.js"
import { atMost, inRounds, percentile, size } from "../support/results.js"

const ROUNDS = size(40, 3)
const COLUMN = "cold start ms"

/** Each sample is the first call of a new function, on our Node.js image for all, when no pod is starting. */
export default async () => {
  const sites = await everyone()
  for (const { apply, environment, namespace } of sites) {
    const functions = Array.from({ length: ROUNDS }, (_, round) => served(`f${round}`, {}, { namespace }))
    await apply(environment(images.node, 1), ...functions)
  }
  for (const site of sites) await site.warm(1).then(() => routed(`${site.origin}/f${ROUNDS - 1}`))

  const rows = await inRounds(sites, ROUNDS, async ({ origin, namespace, warm }, round) => {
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
  const against = ({ name }) =>
    [50, 99].map((percent) => atMost(`p${percent}, ours ÷ ${name}`, share(name, percent), 0.7))
  return { rows, targets: sites.slice(1).flatMap(against) }
}

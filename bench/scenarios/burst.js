import { Agent } from "undici"
import { fissionBuilds } from "../../test/cluster/support/fission.js"
import { eventually, get, images } from "../../test/cluster/support/kubectl.js"
import { fission, ours, OURS } from "../support/cluster.js"
import { served } from "../support/contenders.js"
import { call, routed } from "../support/load.js"
import { cleanUp } from "../support/processes.js"
import { atMost, inRounds, size } from "../support/results.js"

const CALLS = 200
const POOL = 3
/** A pod for every call is more than one node can hold, so the callers give up. */
const PATIENCE_MS = size(20_000, 8_000)

const code = `module.exports = async () => (await new Promise((end) => setTimeout(end, 2)), { status: 200, body: "" })`

/** The function has no pod yet, and Fission's defaults: one request a pod, and up to 500 pods. */
const burst = async ({ launch }) => {
  const site = await launch()
  const { namespace, origin } = site
  await site.apply(site.environment(images.node, POOL), served("hello", {}, { namespace }, code))
  await site.warm(POOL).then(() => routed(`${origin}/hello`))

  const dispatcher = new Agent()
  const began = performance.now()
  const ask = () => call(`${origin}/hello`, { dispatcher, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => ({}))
  const answered = (await Promise.all(Array.from({ length: CALLS }, ask))).filter(({ status }) => status === 200).length
  const seconds = (performance.now() - began) / 1000
  await dispatcher.destroy()
  const starting = async () => (await site.status?.())?.functions[0].starting
  await eventually("no cold start is under way", async () => !(await starting()))
  const pods = (await site.pods("functionName=hello")).length

  await cleanUp()
  await eventually("its pods are gone", async () => (await get("pods", "-n", namespace)).length === 0)
  return { pods, answered, seconds }
}

export default async () => {
  const theirs = fissionBuilds.map((build) => ({ name: `Fission ${build.name}`, launch: () => fission(build) }))
  const rows = {
    ...(await inRounds([{ name: OURS, launch: ours }], size(3, 1), burst)),
    ...(await inRounds(theirs, 1, burst))
  }
  const targets = [
    atMost("pods", Math.max(...rows[OURS].pods), 20),
    atMost("calls not answered", CALLS - Math.min(...rows[OURS].answered), 0)
  ]
  return { rows, targets }
}

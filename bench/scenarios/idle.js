import { connect } from "node:net"
import { setTimeout as sleep } from "node:timers/promises"
import { freePort } from "../../test/support/ports.js"
import { everyone, OURS, ourSettings } from "../support/cluster.js"
import { effission } from "../support/contenders.js"
import { residentOf } from "../support/processes.js"
import { atMost, inRounds, median, size } from "../support/results.js"

const accepts = (origin) =>
  new Promise((resolve) => {
    const socket = connect(Number(new URL(origin).port), "127.0.0.1")
    socket.on("error", () => resolve(false)).on("connect", () => (socket.destroy(), resolve(true)))
  })

/** The router as on a cluster, with its watches and its link to the executor, and no function. */
export default async () => {
  const [site, ...theirs] = await everyone()
  const rows = await inRounds([site], size(5, 1), async () => {
    const args = ["router", "--executor-url", site.executor.origin, "--internal-port", await freePort()]
    const began = performance.now()
    const router = await effission(args, { env: ourSettings(site.namespace) })
    while (!(await accepts(router.origin))) {
      if (router.child.exitCode !== null) throw new Error(router.output())
      await sleep(5)
    }
    const listens = (performance.now() - began) / 1000
    await router.ready()
    await sleep(3_000)
    const resident = residentOf(router.pid)
    await router.stop()
    return { "listens after, s": listens, "router RSS MB": resident, "executor RSS MB": residentOf(site.executor.pid) }
  })
  for (const { name, router, executor } of theirs) {
    rows[name] = { "router RSS MB": [residentOf(router.pid)], "executor RSS MB": [residentOf(executor.pid)] }
  }
  const targets = [
    atMost("router RSS, MB", median(rows[OURS]["router RSS MB"]), 110),
    atMost("time to listen, s", median(rows[OURS]["listens after, s"]), 1)
  ]
  return { rows, targets }
}

import { installation } from "../../test/cluster/support/installation.js"
import { eventually, get, isReady, kubectl, unique } from "../../test/cluster/support/kubectl.js"
import { signalContainer } from "../../test/cluster/support/node.js"
import { tenant } from "../../test/cluster/support/tenant.js"
import { until } from "../../test/support/until.js"
import { HELLO } from "../support/contenders.js"
import { call, routed, timed } from "../support/load.js"
import { atEnd } from "../support/processes.js"
import { atMost, inRounds, size } from "../support/results.js"

const COLUMN = "s to a cold call's answer"

const refuses = (address) =>
  call(`http://${address}:8888/healthz`, { reset: true, signal: AbortSignal.timeout(100) }).then(
    () => false,
    () => true
  )

/** The chart with two executors. The time runs from the fault to the answer of a function that had no pod. */
export default async () => {
  const site = installation("failover", { executor: { replicas: 2 } })
  const team = tenant(site, unique("bench"))
  atEnd(() => Promise.all([team.remove(), site.uninstall()]))
  await site.install()
  await team.create().then(team.enable)
  await team.apply(team.environment())

  const remove = (pod, ...flags) => kubectl("-n", site.name, "delete", "pod", pod, "--wait=false", ...flags)
  const signal = (name) => (pod) => signalContainer(site.name, pod, "executor", name)
  const faults = [
    { name: "clean stop", limit: 3, strike: remove },
    { name: "killed", limit: 20, strike: signal("KILL") },
    { name: "frozen, as on a lost node", limit: 20, strike: signal("STOP") }
  ]

  const rows = await inRounds(faults, size(5, 1), async ({ strike }) => {
    const name = unique("cold")
    const url = `${site.urls.router}/${team.name}/${name}`
    await team.apply(team.fn(name, HELLO))
    await Promise.all([team.warm(), routed(url)])
    await eventually("two executors are ready", async () => {
      const pods = await site.pods("executor")
      return pods.length === 2 && pods.every(isReady)
    })
    const leader = await site.leader()
    const { podIP } = (await get("-n", site.name, "pod", leader)).status

    const began = performance.now()
    await strike(leader)
    // Or the old leader might serve the call.
    await until("the leader is gone", () => refuses(podIP))
    await timed(url)
    const seconds = (performance.now() - began) / 1000
    // A container that is killed again would sit out the kubelet's back-off.
    await remove(leader, "--ignore-not-found", "--grace-period=1")
    await team.kubectl("delete", "function", name)
    return { [COLUMN]: seconds }
  })
  const slowest = ({ name, limit }) => atMost(`Slowest, ${name}`, Math.max(...rows[name][COLUMN]), limit)
  return { rows, targets: faults.map(slowest) }
}

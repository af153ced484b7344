import type { Limits } from "./ApiServer.js"
import type { Dice } from "./Dice.js"
import type { RouterNode } from "./RouterNode.js"
import type { Site } from "./Site.js"

/** Does its harm, and says for how many milliseconds it lasts; false if it cannot happen now. */
export type Fault = (site: Site, dice: Dice) => number | false

export const limitsOf = (dice: Dice): Limits => ({
  requestsPerPod: dice.pick([1, 1, 1, 2, 3]),
  concurrency: dice.pick([1, 1, 2, 3, 500]),
  onceOnly: dice.chance(0.1),
  functionTimeout: dice.whole(2, 4),
  idletimeout: dice.whole(1, 5),
  retainPods: dice.chance(0.15) ? 1 : 0
})

/** Half are brief, and half lie about the grace or beyond it. */
const lengthOf = ({ plan, world: { dice } }: Site): number =>
  dice.chance(0.5) ? dice.spread(10, plan.graceMs) : dice.between(0.7, 2.5) * plan.graceMs

const onRouter =
  (harm: (router: RouterNode, site: Site, millis: number) => void): Fault =>
  (site, dice) => {
    const router = dice.pick(site.serving)
    const millis = lengthOf(site)
    if (router === undefined) return false
    site.world.say?.(`  it strikes ${router.process.name}`)
    site.disturb(millis)
    harm(router, site, millis)
    return millis
  }

const onLeader =
  (harm: (site: Site, millis: number) => number | void): Fault =>
  (site) => {
    const { process, renews, accept } = site.leader
    if (process.state !== "running" || !renews || accept === undefined) return false
    const millis = lengthOf(site)
    const lastsMs = harm(site, millis) ?? millis
    site.disturb(lastsMs)
    return lastsMs
  }

/** A successor is elected no sooner than this, which lets the writes of the leader before it land. */
const HANDOVER_MS = 50

const depose = (stalls: boolean): Fault =>
  onLeader((site, millis) => {
    const { leader, world } = site
    const electionMs = HANDOVER_MS + world.dice.spread(1, 3000)
    leader.setRenewing(false)
    if (stalls) leader.process.stall(electionMs + millis)
    world.after(electionMs, () => site.addExecutor())
    const lastsMs = electionMs + millis + world.dice.spread(1, 2000)
    world.after(lastsMs, () => leader.process.stop())
    return lastsMs
  })

const block = (...routes: Array<"up" | "down">): Fault =>
  onRouter((router, { world }, millis) => {
    for (const route of routes) router[route].blockedUntil = Math.max(router[route].blockedUntil, world.now + millis)
  })

/** Those that need a router and an executor apart. */
export const processFaults: Record<string, Fault> = {
  partition: block("up", "down"),
  "partition towards the executor": block("up"),
  "partition towards a router": block("down"),
  "slow network": onRouter(({ up, down }, site, millis) => {
    up.slowUntil = down.slowUntil = site.world.now + millis
    site.disturb(millis + 2500)
  }),
  "connection reset": onRouter(({ process }, { network }) => network.reset(process)),
  "router stall": onRouter(({ process }, _, millis) => process.stall(millis)),
  "router crash": onRouter(({ process }, site, millis) => {
    if (site.world.dice.chance(0.5)) site.network.reset(process)
    process.crash()
    site.world.after(millis, () => site.addRouter())
  }),
  "router restart": onRouter(({ process }, site) => {
    site.addRouter()
    site.disturb(site.plan.shutdownMs)
    process.stop()
  }),
  "executor stall": onLeader(({ leader }, millis) => leader.process.stall(millis)),
  "executor crash": onLeader((site, millis) => {
    if (site.world.dice.chance(0.5)) site.network.reset(site.leader.process)
    site.leader.process.crash()
    site.world.after(HANDOVER_MS + millis, () => site.addExecutor())
    return HANDOVER_MS + millis
  }),
  "executor restart": onLeader((site) => {
    site.leader.process.stop()
    site.world.after(HANDOVER_MS, () => site.addExecutor())
    return HANDOVER_MS
  }),
  "leader cannot renew": onLeader(({ leader, world }, millis) => {
    leader.setRenewing(false)
    world.after(millis, () => leader.setRenewing(true))
  }),
  "leader deposed": depose(false),
  "leader deposed in a stall": depose(true)
}

const backEnd =
  (fault: keyof Site["cluster"]["faults"]): Fault =>
  (site) => {
    const millis = lengthOf(site)
    site.cluster.faults[fault] = Math.max(site.cluster.faults[fault], site.world.now + millis)
    for (const fn of site.api.functions) site.trouble(fn, millis)
    return millis
  }

const killPod =
  (crashed: boolean): Fault =>
  ({ cluster }, dice) => {
    const pod = dice.pick(cluster.pods.list().filter(({ loss }) => loss === undefined))
    return pod !== undefined && (cluster.kill(cluster.runtimeOf(pod), crashed), 0)
  }

export const clusterFaults: Record<string, Fault> = {
  "pod crash": killPod(true),
  "pod eviction": killPod(false),
  "code does not load": backEnd("load"),
  "claim fails": backEnd("claim"),
  "quota full": backEnd("quota"),
  "namespace forbidden": backEnd("open"),
  "witness silent": backEnd("witness"),
  "pod connections reset": (site) => {
    for (const { sockets, fn } of site.cluster.runtimes.values()) {
      if (sockets.size > 0) site.trouble(fn)
      for (const socket of sockets) socket.reset()
    }
    return 0
  },
  "function removed": (site, dice) => {
    const fn = dice.pick(site.api.functions)
    const millis = dice.spread(1, 4000)
    if (!site.api.exists(fn)) return false
    site.trouble(fn, millis)
    site.api.remove(fn)
    site.world.after(millis, () => site.api.create(fn))
    return millis
  },
  "namespace removed": (site, dice) => {
    const namespace = dice.pick([...site.api.namespaces])
    const millis = dice.spread(1, 6000)
    if (namespace === undefined) return false
    for (const fn of site.api.functions) if (fn.namespace === namespace) site.trouble(fn, millis)
    site.api.serve(namespace, false)
    site.world.after(millis, () => site.api.serve(namespace, true))
    return millis
  }
}

const KINDS = ["Function", "Package", "Environment", "Secret", "ConfigMap"] as const

/** What users do. None of it may fail a call. */
export const edits: Record<string, Fault> = {
  ...Object.fromEntries(
    KINDS.map((kind) => [`${kind} updated`, ({ api }, dice) => (api.update(dice.pick(api.functions), kind), 0)])
  ),
  "limits changed": ({ api }, dice) => {
    const fn = dice.pick(api.functions)
    fn.limits = { ...limitsOf(dice), onceOnly: fn.limits.onceOnly }
    api.update(fn, "Function")
    return 0
  },
  "labels edited": ({ api }, dice) => (api.relabel(dice.pick(api.functions), dice.pick(KINDS)), 0),
  "Package rebuilt": ({ api, world }, dice) => {
    const fn = dice.pick(api.functions)
    const millis = dice.spread(100, 5000)
    api.build(fn, "running")
    world.after(millis, () => (dice.chance(0.5) ? api.build(fn, "failed") : api.update(fn, "Package")))
    return millis
  }
}

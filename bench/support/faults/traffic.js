// The callers and the deploys of `faults`. Each attempt is recorded with its times, for comparing with the kills.
import { writeFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { Agent } from "undici"
import { isReady, run } from "../../../test/cluster/support/kubectl.js"
import { call } from "../load.js"
import { atEnd, tempFolder } from "../processes.js"

const NOT_CONNECTED = ["ECONNREFUSED", "EHOSTUNREACH", "UND_ERR_CONNECT_TIMEOUT"]

/** Repeats `step` with a pause until `stop`, which gives a record of each. One that throws has an `error`. */
export const repeating = (step, pauseMs) => {
  const records = []
  let going = true
  const ended = (async () => {
    for (; going; await sleep(pauseMs)) {
      const began = Date.now()
      const record = await step(records.length).catch((error) => ({ error: error.message }))
      records.push({ ...record, began, ended: Date.now() })
    }
  })()
  const stop = () => ((going = false), ended.then(() => records))
  atEnd(stop)
  return { stop }
}

/**
 * Calls the routers in turn as a load balancer does, since through the Service nothing tells which router had a call.
 * A call goes to the next router only if no connection was made.
 */
export const balancer = async (site) => {
  const dispatcher = new Agent({ connect: { timeout: 2000 } })
  let addresses
  const look = async () => {
    const ready = (await site.pods("router")).filter(isReady).map((pod) => pod.status.podIP)
    if (ready.length > 0) addresses = ready
  }
  await look()
  repeating(look, 2000)
  let turn = 0
  return async (path, options) => {
    const first = turn++
    let last
    for (const router of addresses.map((_, at, all) => all[(first + at) % all.length])) {
      try {
        return { path, router, ...(await call(`http://${router}:8888${path}`, { dispatcher, ...options })) }
      } catch (error) {
        last = { path, router, error: error.message }
        if (!NOT_CONNECTED.includes(error.code)) break
      }
    }
    return last
  }
}

/** Gives a function that deploys a new version of `/deployed`, as a user does. */
export const deployer = (team) => {
  const folder = tempFolder()
  writeFileSync(join(folder, "effission.yaml"), "functions:\n  deployed: { handler: main.js, idleTimeout: 10s }\n")
  return async (version) => {
    writeFileSync(join(folder, "main.js"), `module.exports = async () => ({ body: { version: "${version}" } })`)
    await run(process.execPath, [resolve("dist/bin/effission.js"), "deploy", folder, "-n", team.name])
    return {}
  }
}

// The real Executor on fake pods. Every pod is busy and as many calls wait, so each release hands a slot to a waiter.
import { setImmediate } from "node:timers/promises"
import { Effect, ManagedRuntime } from "effect"
import { tuneForCalls } from "../../src/cli/tuneForCalls.js"
import { Executor } from "../../src/services/Executor.js"
import { PoolLedger } from "../../src/services/PoolLedger.js"
import { deploy, fakeCore } from "../../test/support/core.js"
import { until } from "../../test/support/until.js"
import { atMost, inRounds, ratio, size } from "../support/results.js"

const CYCLES = size(200_000, 50_000)
const BATCH = 10
const COLUMN = "CPU µs/lease"

/** Each driver starts `2 × count` calls, and gives the means to end the oldest ones and start as many. */
const drivers = {
  "ledger alone": (runtime, key, count) => {
    const ledger = runtime.runSync(PoolLedger)
    const enter = () => ledger.enter(key, undefined, 0)
    const ring = Array.from({ length: 2 * count }, enter)
    let at = 0
    return async (cycles) => {
      for (let done = 0; done < cycles; done++, at = (at + 1) % ring.length) {
        ring[at].use.handOver()
        ledger.leave(ring[at])
        ring[at] = enter()
      }
    }
  },

  withLease: (runtime, key, count) => {
    const executor = runtime.runSync(Executor)
    const holders = Array(count)
    let [granted, released] = [0, 0]
    const hold = () => Effect.async((end) => void (holders[granted++ % count] = end))
    // As in the router, a fiber takes one call after another.
    const calls = () => Effect.flatMap(executor.withLease(key, hold), calls)
    for (let fibers = 0; fibers < 2 * count; fibers++) runtime.runFork(calls())
    return async (cycles) => {
      for (const last = released + cycles; released < last;) {
        for (let turn = 0; turn < BATCH; turn++) holders[released++ % count](Effect.void)
        while (granted < released + count) await setImmediate()
      }
    }
  }
}

const nameOf = (driver, count) => `${driver}, ${count.toLocaleString("en-US")}`

const crowd = async (driver, count) => {
  const runtime = ManagedRuntime.make(fakeCore({ EFFISSION_QUEUE_MAX: "20000", EFFISSION_QUEUE_TOTAL_MAX: "20000" }))
  const metadata = { annotations: { "effission/min-pods": `${count}` } }
  const deployed = deploy("hello", { concurrency: count, functionTimeout: 3600 }, metadata)
  const fn = await runtime.runPromise(Effect.scoped(deployed))
  await until(`${count} pods are ready`, () => fn.status().pods.length === count, 120_000)
  const cycle = drivers[driver](runtime, fn.key, count)
  await cycle(CYCLES)
  return { name: nameOf(driver, count), count, cycle, status: fn.status }
}

const measure = async ({ count, cycle, status }) => {
  const before = process.cpuUsage()
  await cycle(CYCLES)
  const { user, system } = process.cpuUsage(before)
  const { activeRequests, waiting } = status()
  if (activeRequests !== count || waiting !== count) throw new Error(`${activeRequests} run and ${waiting} wait`)
  return { [COLUMN]: (user + system) / CYCLES }
}

export default async () => {
  Effect.runSync(tuneForCalls)
  const rows = {}
  for (const driver of Object.keys(drivers)) {
    Object.assign(rows, await inRounds([await crowd(driver, 10), await crowd(driver, 10_000)], size(15, 1), measure))
  }
  const growth = (driver) =>
    atMost(`CPU, ${driver}, 10,000 ÷ 10`, ratio(rows, COLUMN, nameOf(driver, 10_000), nameOf(driver, 10)), 2)
  return { rows, targets: [growth("ledger alone")] }
}

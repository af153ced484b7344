// The real Executor on fake pods. Every pod is busy and as many calls wait, so each release hands a slot to a waiter.
import { setImmediate } from "node:timers/promises"
import { Effect, ManagedRuntime } from "effect"
import { Executor } from "../../src/services/Executor.js"
import { deploy, fakeCore } from "../../test/support/core.js"
import { until } from "../../test/support/until.js"
import { atEnd } from "../support/processes.js"
import { atMost, inRounds, ratio, size } from "../support/results.js"

const CYCLES = size(300_000, 100_000)
const BATCH = 10

const crowd = async (count) => {
  const runtime = ManagedRuntime.make(fakeCore({ EFFISSION_QUEUE_MAX: "20000", EFFISSION_QUEUE_TOTAL_MAX: "20000" }))
  const annotations = { "effission/min-pods": `${count}` }
  const fn = await runtime.runPromise(
    Effect.scoped(deploy("hello", { concurrency: count, functionTimeout: 3600 }, { annotations }))
  )
  await until(`${count} pods are ready`, () => fn.status().pods.length === count, 120_000)
  const executor = await runtime.runPromise(Executor)

  /** A ring of the calls that hold a slot, oldest first. */
  const holders = Array(count)
  let [granted, released] = [0, 0]
  const hold = Effect.async((end) => void (holders[granted++ % count] = end))
  // As in the router, a fiber takes one call after another.
  const calls = () =>
    Effect.flatMap(
      executor.withLease(fn.key, () => hold),
      calls
    )
  for (let fibers = 0; fibers < 2 * count; fibers++) runtime.runFork(calls())
  atEnd(() => runtime.dispose())

  const cycle = async (cycles) => {
    for (const last = released + cycles; released < last;) {
      for (let turn = 0; turn < BATCH; turn++) holders[released++ % count](Effect.void)
      while (granted < released + count) await setImmediate()
    }
  }
  const check = () => {
    const { activeRequests, waiting } = fn.status()
    if (activeRequests !== count || waiting !== count) throw new Error(`${activeRequests} run and ${waiting} wait`)
  }
  await cycle(CYCLES / 2)
  return { name: `${count.toLocaleString("en-US")} pods and waiters`, cycle, check }
}

export default async () => {
  const [few, many] = [await crowd(10), await crowd(10_000)]
  const rows = await inRounds([few, many], size(5, 1), async ({ cycle, check }) => {
    const before = process.cpuUsage()
    await cycle(CYCLES)
    const { user, system } = process.cpuUsage(before)
    check()
    return { "CPU µs/lease": (user + system) / CYCLES }
  })
  return { rows, targets: [atMost("CPU, 10,000 ÷ 10", ratio(rows, "CPU µs/lease", many.name, few.name), 2)] }
}

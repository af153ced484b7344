import { setTimeout as sleep } from "node:timers/promises"
import { onTestFinished } from "vitest"
import { eventually } from "./kubectl.js"

/**
 * Calls a `witness` function, one call after another, until `stop`. They are POSTs, which nothing may send twice.
 * Every fourth closes its connection, so that they reach each router, over both new and reused connections.
 */
export const steadyCalls = async (team, name: string) => {
  const calls = []
  let going = true
  const loop = (async () => {
    while (going) {
      const at = new Date().toISOString()
      const options = { method: "POST", body: "x", reset: calls.length % 4 === 3, signal: AbortSignal.timeout(70_000) }
      const { status, body } = await team.call(name, options).catch((error) => ({ status: 0, body: String(error) }))
      calls.push(status === 200 ? { at, status, ...JSON.parse(body) } : { at, status, body })
      await sleep(15)
    }
  })()
  const end = () => ((going = false), loop)
  onTestFinished(end)

  /** Waits until the last `count` calls, all made from now on, have succeeded and fit `expected`. */
  const settled = (expected = (_call) => true, count = 20) => {
    const from = calls.length + 1
    const fits = (call) => call.status === 200 && expected(call)
    return eventually(`${count} calls in a row go as expected`, () => {
      if (calls.length >= from + count && calls.slice(-count).every(fits)) return true
      throw new Error(`the last was ${JSON.stringify(calls.at(-1))}`)
    })
  }

  const stop = async () => {
    await settled()
    await end()
    const answered = calls.filter(({ status }) => status === 200)
    return {
      failures: calls.filter(({ status }) => status !== 200),
      mostRunning: Math.max(...answered.map(({ running }) => running)),
      /** The values that a field took, in order, without repeats in a row. */
      history: (field) => answered.map((call) => call[field]).filter((value, i, all) => i === 0 || value !== all[i - 1])
    }
  }

  await settled(undefined, 3)
  return { settled, stop, pod: () => calls.findLast(({ pod }) => pod).pod }
}

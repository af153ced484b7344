// Idle policies on a trace of calls. Time is virtual, so the figures are the same on any machine.
import { basename } from "node:path"
import { atMost } from "../support/results.js"
import { generateTrace, MINUTE, readTrace, timesOf } from "../trace/calls.js"
import { replay } from "../trace/replay.js"

const FIXED_SECONDS = [30, 120, 300, 600, 1200, 3600]
const fixed = (seconds) => `fixed, ${seconds} s`

const functionsOf = (file) => {
  try {
    return file ? readTrace(file) : generateTrace()
  } catch ({ message }) {
    console.error(`Cannot read the trace ${file}: ${message}`)
    process.exit(1)
  }
}

export default async () => {
  const file = process.env.BENCH_TRACE
  const functions = functionsOf(file).map((fn) => ({ ...fn, times: timesOf(fn), endMs: fn.minutes.length * MINUTE }))
  const totalsOf = (policy) => {
    const each = functions.map((fn) => replay(fn, policy))
    const sum = (key) => each.reduce((total, one) => total + one[key], 0)
    return { cold: sum("cold"), idleHours: sum("idleMs") / (60 * MINUTE), starts: sum("starts") }
  }
  const totals = Object.fromEntries([
    ...FIXED_SECONDS.map((seconds) => [fixed(seconds), totalsOf({ idleMs: seconds * 1000 })]),
    ["learned", totalsOf({ idlePolicy: "learned" })]
  ])
  const json = { fixed: totals[fixed(120)], learned: totals.learned }
  const share = (what, key, limit) =>
    atMost(`${what}, learned ÷ ${fixed(120)}`, json.learned[key] / (json.fixed[key] || 1), limit)
  const row = ({ cold, idleHours, starts }) => ({
    "cold calls": [cold],
    "idle pod-hours": [idleHours],
    "pods started": [starts]
  })
  const count = (number) => number.toLocaleString("en-US")
  const calls = functions.reduce((sum, { times }) => sum + times.length, 0)
  return {
    rows: Object.fromEntries(Object.entries(totals).map(([name, one]) => [name, row(one)])),
    targets: [share("cold calls", "cold", 0.2), share("idle time", "idleHours", 1), share("pods started", "starts", 1)],
    note: `${file ? `\`${basename(file)}\`` : "The generated trace"} has ${count(calls)} calls to ${count(functions.length)} functions.`,
    json
  }
}

import { parseArgs } from "node:util"
import { describeFailure, simulate } from "./simulate.js"

const USAGE = "usage: npm run simulate -- [--seeds COUNT] [--seed FIRST] [--trace]"

const readArguments = () => {
  try {
    const { values } = parseArgs({
      options: { seeds: { type: "string" }, seed: { type: "string" }, trace: { type: "boolean" } }
    })
    const { seed = "1", seeds = values.seed === undefined ? "1000" : "1", trace } = values
    const bad = [seed, seeds].find((text) => !/^\d{1,9}$/.test(text))
    if (bad !== undefined) throw new Error(`"${bad}" is no whole number`)
    return { first: Number(seed), count: Number(seeds), trace }
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`)
    process.exit(2)
  }
}

const { first, count, trace } = readArguments()
// Each tagged error captures a stack, which only a replay has a use for.
if (!trace) Error.stackTraceLimit = 0
const counts = new Map<string, number>()
const total = { failed: 0, steps: 0, calls: 0, virtualMs: 0 }

for (let seed = first; seed < first + count; seed++) {
  const result = simulate(seed, trace ? { trace: console.log } : {})
  for (const [what, times] of result.counts) counts.set(what, (counts.get(what) ?? 0) + times)
  for (const key of ["steps", "calls", "virtualMs"] as const) total[key] += result[key]
  if (result.violation !== undefined) {
    total.failed++
    console.log(describeFailure(result))
  }
  if ((seed - first + 1) % 250 === 0) console.error(`${seed - first + 1} seeds, ${total.failed} failed`)
}

if (!trace)
  for (const what of [...counts.keys()].sort()) console.log(`${String(counts.get(what)).padStart(9)}  ${what}`)
const { user, system } = process.cpuUsage()
console.log(
  `${count} seeds from ${first}, ${total.failed} failed: ${total.calls} calls, ${total.steps} steps, ` +
    `${(total.virtualMs / 3_600_000).toFixed(1)} virtual hours, ${((user + system) / 1000 / count).toFixed(0)} ms of CPU a seed`
)
process.exitCode = total.failed > 0 ? 1 : 0

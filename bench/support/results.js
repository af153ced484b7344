// A scenario gives { rows: { contender: { measure: [one sample a round] } }, targets, note? }.
import { writeFileSync } from "node:fs"
import { cpus, totalmem } from "node:os"

/** `--quick` shows that a scenario works, and its figures mean little. */
export const size = (full, quick) => (process.env.BENCH_QUICK ? quick : full)

/** How long a scenario that `--minutes` bears on goes on. */
export const minutes = (usual) => Number(process.env.BENCH_MINUTES) || usual

/** By nearest rank, so it is always a sample: of fewer than 100, p99 is the largest. */
export const percentile = (samples, percent) =>
  samples.toSorted((a, b) => a - b)[Math.max(0, Math.ceil((samples.length * percent) / 100) - 1)]

export const median = (samples) => {
  const sorted = samples.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

/** Measures the contenders in turn, each round starting with the next one, so that noise falls on all alike. */
export const inRounds = async (contenders, rounds, measure) => {
  const rows = Object.fromEntries(contenders.map(({ name }) => [name, {}]))
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < contenders.length; turn++) {
      const contender = contenders[(round + turn) % contenders.length]
      for (const [column, value] of Object.entries(await measure(contender, round))) {
        ;(rows[contender.name][column] ??= []).push(value)
      }
    }
  }
  return rows
}

/** The median of each round's ratio, since the machine's speed drifts from one round to the next. */
export const ratio = (rows, column, name, other) =>
  median(rows[name][column].map((value, round) => value / rows[other][column][round]))

export const atMost = (what, value, limit) => ({ what, value, target: `at most ${show(limit)}`, met: value <= limit })

export const atLeast = (what, value, limit) => ({ what, value, target: `at least ${show(limit)}`, met: value >= limit })

/** Three significant digits. */
export const show = (value) => Number(value.toPrecision(3)).toLocaleString("en-US", { maximumFractionDigits: 3 })

const spread = (samples) => {
  const [least, most] = [Math.min(...samples), Math.max(...samples)]
  return show(median(samples)) + (least === most ? "" : ` (${show(least)}–${show(most)})`)
}

/** In Markdown. The first line is the head. */
const table = (cells) => {
  const widths = cells[0].map((_, at) => Math.max(3, ...cells.map((line) => line[at].length)))
  const rule = widths.map((width) => "-".repeat(width))
  const padded = (line) => `| ${line.map((cell, at) => cell.padEnd(widths[at])).join(" | ")} |`
  return cells.toSpliced(1, 0, rule).map(padded).join("\n")
}

/** Medians, with their ranges. */
const figuresOf = ({ rows }) => {
  const fullestFirst = Object.values(rows)
    .map(Object.keys)
    .sort((a, b) => b.length - a.length)
  const columns = [...new Set(fullestFirst.flat())]
  const line = ([name, row]) => [name, ...columns.map((key) => (row[key] ? spread(row[key]) : ""))]
  return table([["", ...columns], ...Object.entries(rows).map(line)])
}

const verdictsOf = ({ targets }) =>
  table([
    ["Measure", "Result", "Target", ""],
    ...targets.map(({ what, value, target, met }) => [what, show(value), target, met ? "met" : "**missed**"])
  ])

export const describe = (result) =>
  [
    figuresOf(result),
    ...(result.targets.length > 0 ? [verdictsOf(result)] : []),
    ...(result.note ? [result.note] : [])
  ].join("\n\n")

/** Prints the result, and writes it to BENCH_OUT if that is set. */
export const report = ({ json, ...result }) => {
  console.log(describe(result))
  if (process.env.BENCH_JSON) console.log(JSON.stringify(json))
  const machine = `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 1e9)} GB, Node.js ${process.version}`
  const short = (_, value) => (typeof value === "number" ? Number(value.toPrecision(5)) : value)
  if (process.env.BENCH_OUT) writeFileSync(process.env.BENCH_OUT, `${JSON.stringify({ machine, ...result }, short)}\n`)
}

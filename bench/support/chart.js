// Draws docs/images/performance.svg from bench/results: a bar for each median, and a line for the spread.
import { median, percentile, show } from "./results.js"
import { resultOf, text, writeSvg } from "./svg.js"

const panels = [
  { scenario: "warm", column: "CPU µs/request", title: "CPU per warm request, router and executor together, µs" },
  { scenario: "warm", column: "p99 ms", title: "p99 latency at 1,000 requests/s, ms" },
  { scenario: "cold", column: "cold start ms", title: "Cold start from a ready pool, ms" }
]

const [WIDTH, LEFT, RIGHT, ROW, HEADING] = [760, 220, 60, 24, 44]

const shapes = []
let y = 0
for (const { scenario, column, title } of panels) {
  const { rows } = resultOf(scenario)
  const bars = Object.entries(rows).flatMap(([name, { [column]: samples }]) =>
    samples ? { name, middle: median(samples), low: percentile(samples, 25), high: percentile(samples, 75) } : []
  )
  const most = Math.max(...bars.map(({ middle, high }) => Math.max(middle, high)))
  const x = (value) => Math.round(LEFT + (value / most) * (WIDTH - LEFT - RIGHT))
  shapes.push(text(16, (y += HEADING) - 12, title, "title"))
  for (const { name, middle, low, high } of bars) {
    shapes.push(
      text(LEFT - 10, y + 13, name, "name"),
      `<rect x="${LEFT}" y="${y}" width="${x(middle) - LEFT}" height="17" class="${name === "effission" ? "ours" : ""}"/>`,
      `<line x1="${x(low)}" x2="${x(high)}" y1="${y + 8.5}" y2="${y + 8.5}"/>`,
      text(x(Math.max(middle, high)) + 6, y + 13, show(middle))
    )
    y += ROW
  }
}
shapes.push(
  text(16, y + 24, "Shorter is better. A bar is the median, and its line the middle half of the rounds.", "note")
)

writeSvg("performance", "effission beside Fission and plain proxies", [WIDTH, y + 40], shapes)

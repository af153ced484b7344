// Draws docs/images/performance.svg from bench/results: a bar for each median, and a line for the spread.
import { readFileSync, writeFileSync } from "node:fs"
import { median, percentile, show } from "./results.js"

const panels = [
  { scenario: "warm", column: "CPU µs/request", title: "CPU per warm request, router and executor together, µs" },
  { scenario: "warm", column: "p99 ms", title: "p99 latency at 1,000 requests/s, ms" },
  { scenario: "cold", column: "cold start ms", title: "Cold start from a ready pool, ms" }
]

const [WIDTH, LEFT, RIGHT, ROW, HEADING] = [760, 220, 60, 24, 44]

const STYLE = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .title { font-weight: 600 } .name { text-anchor: end } .note { fill: #59636e }
  rect { fill: #afb8c1 } .ours { fill: #0969da } .page { fill: #fff } line { stroke: #1f2328 }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 } .note { fill: #9198a1 }
    rect { fill: #57606a } .ours { fill: #4493f8 } .page { fill: #0d1117 } line { stroke: #e6edf3 }
  }`

const at = (path) => new URL(path, import.meta.url)
const text = (x, y, content, kind = "") =>
  `<text x="${x}" y="${y}" class="${kind}">${content.replace(/[&<]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</text>`

const shapes = []
let y = 0
for (const { scenario, column, title } of panels) {
  const { rows } = JSON.parse(readFileSync(at(`../results/${scenario}.json`), "utf8"))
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

const svg = [
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y + 40}" width="${WIDTH}" role="img">`,
  `<title>effission beside Fission and plain proxies</title>`,
  `<style>${STYLE}\n</style>`,
  `<rect width="100%" height="100%" class="page"/>`,
  ...shapes,
  "</svg>\n"
]
writeFileSync(at("../../docs/images/performance.svg"), svg.join("\n"))

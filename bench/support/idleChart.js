// Draws docs/images/idle-policies.svg from bench/results: cold calls against idle time, for each idle policy.
import { show } from "./results.js"
import { resultOf, text, writeSvg } from "./svg.js"

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [760, 340, 70, 110, 44, 50]

const points = Object.entries(resultOf("traceFile").rows).map(([name, row]) => ({
  name,
  cold: row["cold calls"][0],
  idle: row["idle pod-hours"][0]
}))
const ticksOf = (key) => {
  const most = Math.max(...points.map((point) => point[key]))
  const unit = 10 ** Math.floor(Math.log10(most / 5))
  const step = [1, 2, 5, 10].map((times) => times * unit).find((step) => step * 5 >= most)
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, at) => at * step)
}
const [idleTicks, coldTicks] = [ticksOf("idle"), ticksOf("cold")]
const x = (idle) => Math.round(LEFT + (idle / idleTicks.at(-1)) * (WIDTH - LEFT - RIGHT))
const y = (cold) => Math.round(HEIGHT - BOTTOM - (cold / coldTicks.at(-1)) * (HEIGHT - TOP - BOTTOM))
const fixed = points.filter(({ name }) => name !== "learned")

const title = "Calls that found no pod, against idle pod-hours"
writeSvg(
  "idle-policies",
  title,
  [WIDTH, HEIGHT],
  [
    text(16, 24, title, "title"),
    `<line x1="${LEFT}" x2="${LEFT}" y1="${TOP}" y2="${y(0)}"/>`,
    `<line x1="${LEFT}" x2="${WIDTH - RIGHT}" y1="${y(0)}" y2="${y(0)}"/>`,
    ...coldTicks.map((cold) => text(LEFT - 8, y(cold) + 4, show(cold), "name note")),
    ...idleTicks.map((idle) => text(x(idle) - 12, y(0) + 18, show(idle), "note")),
    text(LEFT, HEIGHT - 10, "Idle pod-hours. Lower and further left is better.", "note"),
    `<polyline points="${fixed.map(({ cold, idle }) => `${x(idle)},${y(cold)}`).join(" ")}"/>`,
    ...points.flatMap(({ name, cold, idle }) => [
      `<circle cx="${x(idle)}" cy="${y(cold)}" r="5" class="${name === "learned" ? "ours" : ""}"/>`,
      text(x(idle) + 4, y(cold) - 10, name.replace("fixed, ", ""))
    ])
  ]
)

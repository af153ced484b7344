// Puts bench/results into docs/performance.md, between the marks <!-- NAME --> and <!-- end -->, and draws its charts.
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import "./support/chart.js"
import "./support/idleChart.js"
import { describe } from "./support/results.js"
import { resultOf } from "./support/svg.js"

const page = new URL("../docs/performance.md", import.meta.url)
const section = (before, name) =>
  existsSync(new URL(`results/${name}.json`, import.meta.url))
    ? `<!-- ${name} -->\n\n${describe(resultOf(name))}\n\n<!-- end -->`
    : before

writeFileSync(page, readFileSync(page, "utf8").replace(/<!-- (\w+) -->.*?<!-- end -->/gs, section))

// Puts bench/results into docs/performance.md, between the marks <!-- NAME --> and <!-- end -->, and draws its chart.
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import "./support/chart.js"
import { describe } from "./support/results.js"

const page = new URL("../docs/performance.md", import.meta.url)
const section = (before, name) => {
  const file = new URL(`results/${name}.json`, import.meta.url)
  if (!existsSync(file)) return before
  return `<!-- ${name} -->\n\n${describe(JSON.parse(readFileSync(file, "utf8")))}\n\n<!-- end -->`
}

writeFileSync(page, readFileSync(page, "utf8").replace(/<!-- (\w+) -->.*?<!-- end -->/gs, section))

// Puts bench/results into docs/performance.md, between the marks <!-- NAME --> and <!-- end -->, and draws its chart.
import { readFileSync, writeFileSync } from "node:fs"
import "./support/chart.js"
import { describe } from "./support/results.js"

const page = new URL("../docs/performance.md", import.meta.url)
const resultOf = (name) => JSON.parse(readFileSync(new URL(`results/${name}.json`, import.meta.url), "utf8"))
const section = (_, name) => `<!-- ${name} -->\n\n${describe(resultOf(name))}\n\n<!-- end -->`

writeFileSync(page, readFileSync(page, "utf8").replace(/<!-- (\w+) -->.*?<!-- end -->/gs, section))

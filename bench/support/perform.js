// Runs one scenario in this process, prints its result, and writes that to BENCH_OUT if it is set.
import { writeFileSync } from "node:fs"
import { cpus, totalmem } from "node:os"
import { cleanUp } from "./processes.js"
import { describe } from "./results.js"

const LIMIT_MS = 420_000

const leave = (code) => cleanUp().then(() => process.exit(code))

export const perform = async (scenario) => {
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => leave(130))
  setTimeout(() => (console.error("The scenario ran out of time."), leave(1)), LIMIT_MS)
  try {
    const result = await scenario()
    console.log(describe(result))
    const machine = `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 1e9)} GB, Node.js ${process.version}`
    const short = (_, value) => (typeof value === "number" ? Number(value.toPrecision(5)) : value)
    if (process.env.BENCH_OUT)
      writeFileSync(process.env.BENCH_OUT, `${JSON.stringify({ machine, ...result }, short)}\n`)
    await leave(0)
  } catch (error) {
    console.error(error)
    await leave(1)
  }
}

// Runs one scenario in this process, within a limit of time, and cleans up after it.
import { cleanUp } from "./processes.js"
import { minutes, report } from "./results.js"

const LIMIT_MS = (20 + minutes(0)) * 60_000

const leave = (code) => cleanUp().then(() => process.exit(code))

export const perform = async (scenario) => {
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => leave(130))
  setTimeout(() => (console.error("The scenario ran out of time."), leave(1)), LIMIT_MS)
  try {
    report(await scenario())
    await leave(0)
  } catch (error) {
    console.error(error)
    await leave(1)
  }
}

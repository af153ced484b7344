import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { object } from "../../layers/triggers/support.js"
import { runCommand } from "../../support/command.js"
import { startDev } from "../../support/dev.js"
import { until } from "../../support/until.js"

const files = {
  "tick.js": "export default ({ request }) => console.log('due', request.headers['x-fission-timer-scheduled-time'])",
  "good.js": "export default () => ({ status: 200 })",
  "bad.js": "export default () => ({ status: 500 })",
  "effission.yaml": `functions:\n  tick: { handler: tick.js, schedule: "@every 1s" }\n  bad: { handler: bad.js }\n  good: { handler: good.js }\n`
}

it("prints a timer's next time, runs it, and shows the result", async () => {
  const dev = await startDev(files)
  await dev.printed(/^tick +tick +@every 1s +\d{4}-\S+Z \(in 1 s\)$/m)
  await dev.printed(/due \d{4}-\S+Z/)
  await until("a run has succeeded", async () => (await dev.status()).triggers[0].state?.text.includes("succeeded"))
  const { stdout } = await runCommand(["status", "--url", dev.adminUrl])
  expect(stdout).toMatch(/^default\/tick +tick +@every 1s +\S+Z \(in 1 s\) +.*: succeeded with 204$/m)
  expect(dev.output().match(/^TIMER /gm)).toHaveLength(1)
})

it("holds timers with --no-timers, and rolls a canary back in no file", async () => {
  const functionref = { type: "function-weights", functionweights: { good: 100, bad: 0 } }
  const canary = { trigger: "r", oldfunction: "good", newfunction: "bad", weightincrement: 100, duration: "2s" }
  const specs = [
    object("HTTPTrigger", "r", { relativeurl: "/r", method: "GET", functionref }),
    object("CanaryConfig", "c", canary)
  ]
  const dev = await startDev({ ...files, "specs/canary.yaml": specs }, { args: ["--no-timers"] })
  const written = () => readFileSync(join(dev.folder, "specs/canary.yaml"), "utf8")
  const before = written()
  await dev.printed(/TimeTrigger default\/tick: it is held/)
  await dev.printed(/bad gets 100%/)
  expect((await dev.call("/r")).status).toBe(500)
  await until("the old version answers", async () => (await dev.call("/r")).status === 200)
  await dev.printed(/rolled back to good: at 100%, \d+ of \d+ calls failed/)
  expect([written(), existsSync(join(dev.folder, ".effission"))]).toEqual([before, false])
  expect(dev.output()).not.toMatch(/due \d/)
})

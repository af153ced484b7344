import { spawn } from "node:child_process"
import { once } from "node:events"
import { expect, it, onTestFinished } from "vitest"

const start = async (script) => {
  const init = spawn("sh", ["deploy/init.sh", process.execPath, "-e", `${script}; console.log("up")`])
  onTestFinished(() => void init.kill())
  const ended = once(init, "close").then(([code]) => code)
  await once(init.stdout, "data")
  return { init, ended }
}

it("ends with its program's status", async () => {
  expect(await (await start("process.exitCode = 3")).ended).toBe(3)
})

it("passes SIGTERM on, and waits for the program to finish", async () => {
  const { init, ended } = await start(
    `process.on("SIGTERM", () => setTimeout(process.exit, 200, 7)); setTimeout(() => {}, 6e4)`
  )
  init.kill()
  expect(await ended).toBe(7)
})

it("ends a program that has no handler yet", async () => {
  const { init, ended } = await start("setTimeout(() => {}, 6e4)")
  init.kill()
  expect(await ended).toBe(143)
})

import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { runCommand } from "../../support/command.js"
import { makeGate, probe, startDev } from "../../support/dev.js"
import { until } from "../../support/until.js"

it("opens its queue with the first call, and after kill -9 runs every call that got 202", async () => {
  const files = {
    "f.cjs": probe(),
    "effission.yaml": "functions: { f: { handler: f.cjs, async: true, concurrency: 3 } }"
  }
  const first = await startDev(files)
  const queue = join(first.folder, ".effission/queue")
  expect((await first.call("/fission-function/f")).status).toBe(200)
  expect(existsSync(queue)).toBe(false)

  const gate = makeGate()
  const answers = await Promise.all(Array.from({ length: 20 }, () => first.call(`/f${gate.query}`, { method: "POST" })))
  const invoked = await runCommand(["invoke", "f", "--async", "--url", first.adminUrl])
  const ids = [...answers.map(({ body }) => body), JSON.parse(invoked.stdout)].map(({ invocationId }) => invocationId)
  await gate.reached(2)
  await first.stop("SIGKILL")
  // Another major version cannot open it, and would be another format.
  expect(readFileSync(join(queue, "data/PG_VERSION"), "utf8")).toBe("19\n")

  gate.open()
  const second = await startDev({}, { path: first.folder })
  const attempts = []
  for (const id of ids) {
    const { body } = await until("it has run", async () => {
      const answer = await second.call(`/_effission/calls/${id}`)
      return answer.body.state === "succeeded" && answer
    })
    attempts.push(body.attempts)
  }
  expect(attempts.sort()).toEqual([...Array(19).fill(1), 2, 2])
  expect((await second.stop()).code).toBe(0)
}, 120_000)

import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Option from "effect/Option"
import { afterAll, expect, it, onTestFinished } from "vitest"
import { PgBossCallQueue } from "../../../src/layers/calls/PgBossCallQueue.js"
import { tempFolder, writeFiles } from "../../support/folder.js"
import { CONTRACT_SETTINGS, queueContract } from "./contract.js"
import { callTo, failureOf, newFunction, openQueue, run } from "./support.js"

const root = mkdtempSync(join(tmpdir(), "effission-test-"))
// Too long for a socket's path, and as a first start leaves it that was killed.
const folder = join(root, "a folder ".repeat(15), "é%20#queue")
writeFiles(folder, { unfinished: "", format: "1\n", "data/PG_VERSION": "18\n" })
const opened = await openQueue(PgBossCallQueue({ folder }), CONTRACT_SETTINGS)
afterAll(async () => {
  await opened.close()
  rmSync(root, { recursive: true })
})

queueContract(() => opened.queue)

const open = async (folder: string) => {
  const { close, ...rest } = await openQueue(PgBossCallQueue({ folder, lazy: true }))
  onTestFinished(close)
  return rest
}

it("a folder that is in use is refused, and says so", async () => {
  const { queue, problems } = await open(folder)
  const { _tag, message } = await failureOf(queue.enqueue(callTo(newFunction())))
  expect([_tag, message]).toEqual(["QueueUnavailable", `the queue in ${folder}: another process has it open`])
  expect(problems.list()[0].message).toContain(message)
  await run(opened.queue.enqueue(callTo(newFunction())))
})

it("a folder of a later format is refused, and left as it is", async () => {
  const later = tempFolder({ format: "2\n", "data/x": "" })
  const { queue } = await open(later)
  expect((await failureOf(queue.counts)).message).toContain('it has format "2", and this release reads format 1')
  expect(readdirSync(join(later, "data"))).toEqual(["x"])
})

it("reading opens no queue that does not exist", async () => {
  const unused = join(tempFolder(), "queue")
  const { queue } = await open(unused)
  const fn = newFunction()
  expect(await run(queue.get(callTo(fn).id))).toEqual(Option.none())
  for (const read of [queue.counts, queue.due, queue.list({}, 5), queue.take(fn, 1)])
    expect(await run(read)).toEqual([])
  for (const count of [queue.retry({}), queue.purge({})]) expect(await run(count)).toBe(0)
  expect(await run(queue.records(""))).toEqual(new Map())
  expect(existsSync(unused)).toBe(false)
})

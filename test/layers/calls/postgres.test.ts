import { readFileSync } from "node:fs"
import { connect, createServer } from "node:net"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished } from "vitest"
import { PgBossCallQueue } from "../../../src/layers/calls/PgBossCallQueue.js"
import { isInstalled, needs } from "../../support/interpreters.js"
import { type Postgres, startPostgres } from "../../support/postgres.js"
import { until } from "../../support/until.js"
import { listening } from "../router/harness.js"
import { CONTRACT_SETTINGS, queueContract } from "./contract.js"
import { callTo, failureOf, newFunction, openQueue, run, succeeded } from "./support.js"

const openAt = (url: string, settings = {}) =>
  openQueue(PgBossCallQueue({ folder: "unused" }), { EFFISSION_QUEUE_URL: url, ...settings })

let server: Postgres
let shared
beforeAll(async () => {
  if (!isInstalled("postgres")) return
  server = await startPostgres()
  shared = await openAt(await server.newDatabase(), CONTRACT_SETTINGS)
})
beforeEach((context) => needs(context, "postgres"))
afterAll(async () => {
  await shared?.close()
  await server?.remove()
})

queueContract(() => shared.queue)

const open = async (url: string) => {
  const opened = await openAt(url)
  onTestFinished(opened.close)
  return opened
}

it("workers that start together share one queue, and a dead one's call is freed", async () => {
  const url = await server.newDatabase()
  const [first, second] = await Promise.all([open(url), open(url)])
  const fn = newFunction()
  const ids = await Promise.all([first, second].map(({ queue }) => run(queue.enqueue(callTo(fn, { dedupKey: "k" })))))
  expect(ids[0].id).toBe(ids[1].id)
  await run(first.queue.take(fn, 1))
  await first.close()
  expect(await run(second.queue.take(fn, 1))).toEqual([])

  const alive = callTo(newFunction())
  await run(second.queue.enqueue(alive))
  await run(second.queue.take(alive.function, 1))

  // As if 21 s had passed.
  await server.query(url, `UPDATE effission.job SET heartbeat_on = now() - interval '21s' WHERE id = '${ids[0].id}'`)
  const again = await until("the call is freed", async () => (await run(second.queue.take(fn, 1)))[0])
  expect(again).toMatchObject({ id: ids[0].id, attempt: 2, cause: { reason: "worker_lost" } })
  const beaten = `SELECT FROM effission.job WHERE id = '${alive.id}' AND heartbeat_on > started_on`
  await until("the other has a heartbeat", async () => (await server.query(url, beaten)).length)
})

it("a call that is no call is dead, and holds up no other", async () => {
  const url = await server.newDatabase()
  const { queue } = await open(url)
  const [broken, whole] = [newFunction()].flatMap((fn) => [callTo(fn), callTo(fn)])
  for (const call of [broken, whole]) await run(queue.enqueue(call))
  await server.query(url, `UPDATE effission.job SET data = '{}' WHERE id = '${broken.id}'`)
  expect((await run(queue.take(whole.function, 1))).map(({ id }) => id)).toEqual([whole.id])
  expect(Option.getOrThrow(await run(queue.get(broken.id)))).toMatchObject({ state: "dead", deadReason: "undecodable" })
})

it("what format 1 stored is read whole", async () => {
  const url = await server.newDatabase()
  const { queue } = await open(url)
  const fn = { namespace: "team", name: "f" }
  await run(queue.take(fn, 1))
  await server.query(url, readFileSync(new URL("format1.sql", import.meta.url), "utf8"))
  expect(await server.query(url, "SELECT version FROM effission.version")).toEqual([{ version: 48 }])

  const waiting = "11111111-1111-4111-8111-111111111111"
  expect(await run(queue.enqueue(callTo(fn, { dedupKey: "k" })))).toEqual({ id: waiting, duplicate: true })
  expect(await run(queue.take(fn, 5))).toMatchObject([
    {
      id: waiting,
      attempt: 2,
      depth: 1,
      source: { kind: "HTTPTrigger", name: "t" },
      cause: { reason: "http_500" },
      request: { method: "PUT", target: "/a?b", headers: ["A", "1"], body: Buffer.from("hi") },
      policy: { attemptsMax: 5, backoffBaseMs: 1, backoffCapMs: 2, jitter: false, ageMaxMs: 3, onFailure: "g" }
    }
  ])
  expect(Option.getOrThrow(await run(queue.get("22222222-2222-4222-8222-222222222222")))).toMatchObject({
    state: "dead",
    deadReason: "http_4xx",
    attempts: 1,
    response: { status: 404, headers: { a: "b" }, body: Buffer.from("no"), truncated: false }
  })
  expect(await run(queue.records(""))).toEqual(new Map([["key", "value"]]))
})

it("a database of a later format is refused", async () => {
  const url = await server.newDatabase()
  await server.query(url, "CREATE SCHEMA effission; CREATE TABLE effission.format AS SELECT 2 AS version")
  expect((await failureOf((await open(url)).queue.counts)).message).toContain('it has format "2"')
})

it("a URL that is none is refused without being shown", async () => {
  const refused = await openAt("postgres://me:se/cret@127.0.0.1/db").catch(String)
  expect(refused).toContain("EFFISSION_QUEUE_URL must be like")
  expect(refused).not.toContain("cret")
})

it("a server that has frozen keeps no caller waiting", async () => {
  const relay = await listening(
    createServer((socket) => socket.pipe(connect(server.port, "127.0.0.1").on("error", () => {})).pipe(socket))
  )
  const { queue } = await open((await server.newDatabase()).replace(`127.0.0.1:${server.port}`, relay.address))
  const fn = newFunction()
  await run(queue.enqueue(callTo(fn)))
  for (const socket of relay.sockets) socket.unpipe()
  relay.server
    .removeAllListeners("connection")
    .on("connection", (socket) => relay.sockets.add(socket.on("error", () => {})))

  const underWay = await failureOf(queue.enqueue(callTo(fn)))
  expect(underWay.message).toMatch(/timeout/)
  // It does not so much as wait for a turn of the event loop.
  expect(Effect.runSync(Effect.flip(queue.enqueue(callTo(fn))))._tag).toBe("QueueUnavailable")
})

it("while the server is down calls are refused, and after its crash none is lost", async () => {
  const { queue, problems } = await open((await server.newDatabase()).replace("test@", "test:secret@"))
  const fn = newFunction()
  const [running, waiting] = [callTo(fn), callTo(fn)]
  for (const call of [running, waiting]) await run(queue.enqueue(call))
  const [taken] = await run(queue.take(fn, 1))

  await server.stop()
  expect((await failureOf(queue.enqueue(callTo(fn))))._tag).toBe("QueueUnavailable")
  const { message } = await until("it is a problem", () => problems.list()[0])
  expect(message).toContain(`the queue at 127.0.0.1:${server.port}/`)
  expect(message).not.toContain("secret")

  await server.start()
  expect(await run(Effect.eventually(Effect.delay(queue.settle(taken, succeeded), 20)))).toBe(true)
  expect((await run(queue.take(fn, 5))).map(({ id }) => id)).toEqual([waiting.id])
  await until("the problem is gone", () => problems.list().length === 0)
})

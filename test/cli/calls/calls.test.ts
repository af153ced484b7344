import { Effect, Either, Layer, Option } from "effect"
import { expect, it } from "vitest"
import { wishOf } from "../../../src/cli/calls/flags.js"
import { asyncCallsOf } from "../../../src/http/admin/facts.js"
import { MemoryCallQueue } from "../../../src/layers/calls/MemoryCallQueue.js"
import { MetricsLive } from "../../../src/layers/observe/metrics/Metrics.js"
import { LocalCallAdmin } from "../../../src/layers/worker/LocalCallAdmin.js"
import { CallAdmin } from "../../../src/services/CallAdmin.js"
import { define, startSite } from "../../http/admin/site.js"
import { placeCall } from "../../layers/worker/support.js"
import { runCommand } from "../../support/command.js"

const Queue = MetricsLive.pipe(Layer.provideMerge(LocalCallAdmin), Layer.provideMerge(MemoryCallQueue))
const ID = "0f8fad5b-d9cb-469f-a165-70867728950e"

const start = async (layer = Queue) => {
  const site = await startSite(layer)
  return { ...site, effission: (...args) => runCommand([...args, "--url", site.url]) }
}

it.each([
  [{ action: "lsit" }, "the action must be one of list, show, retry, purge"],
  [{ action: "show", name: "report" }, "whole id"],
  [{ action: "purge" }, "one of a call's id, a function or --all"],
  [{ action: "purge", name: "report", all: true }, "one of a call's id, a function or --all"],
  [{ action: "purge", name: "" }, "neither a call's id nor"],
  [{ action: "purge", all: true, limit: "1" }, "--limit goes with list"],
  [{ action: "purge", all: true, state: "running" }, "cannot be purged"],
  [{ action: "retry", all: true, state: "succeeded" }, "only dead calls"],
  [{ action: "purge", name: ID, state: "dead" }, "--state does not go with an id"],
  [{ state: "waiting" }, "--state must be one of queued"],
  [{ limit: "0" }, "--limit must be a number from 1"],
  [{ all: true }, "--all goes with"]
])("refuses %j", (flags, cause) => {
  expect(Either.merge(wishOf({ action: "list", all: false, ...flags }))).toContain(cause)
})

it("lists and shows calls, with no control character and no secret header", async () => {
  const { run, effission } = await start()
  const request = { headers: ["X-Api-Key", "hunter2"], body: Buffer.from([0xff]) }
  const dead = await run(placeCall("shop/report", "dead", { request, message: "\u001b[2Jboom", body: "a\n\u009bb" }))
  const queued = await run(placeCall("shop/mail", "queued"))
  const [all, one, shown, json, status] = await Promise.all([
    effission("calls"),
    effission("calls", "list", "--limit", 1, "--json"),
    effission("calls", "show", dead),
    effission("calls", "show", dead, "--json"),
    effission("status")
  ])
  expect(all.stdout).toMatch(new RegExp(`${queued} +shop/mail +queued +0 .*\n${dead} +shop/report +dead +1 .*http_500`))
  expect([JSON.parse(one.stdout).map(({ id }) => id), one.stderr]).toEqual([
    [queued],
    expect.stringMatching(/newest 1/)
  ])
  expect(shown.stdout).toMatch(/X-Api-Key: <redacted>[^]*1 byte[^]*500\n\n {2}a\n {2}\\u009bb/)
  expect(JSON.parse(json.stdout)).toMatchObject({ request: { bodyBase64: "/w==" }, response: { body: "a\n\u009bb" } })
  expect(all.both + shown.both + json.both).not.toMatch(/[^\P{Cc}\n]/u)
  expect(status.stdout).toMatch(/1 queued, 0 running, 1 dead[^]*shop\/report +0 +0 +1 +– +1 dead: http_500/)
})

it("retries and purges only what was named, and says why not", async () => {
  const { run, effission, url } = await start()
  await run(define("report", {}, { namespace: "red" }))
  const [, , done] = await run(
    Effect.all([placeCall("red/report", "dead"), placeCall("blue/report", "dead"), placeCall("red/mail", "succeeded")])
  )
  const complaints = await Promise.all([
    effission("calls", "purge", "report"),
    effission("calls", "retry", "repot"),
    effission("calls", "retry", done),
    effission("calls", "purge", ID)
  ])
  expect(complaints.map(({ code, stderr }) => `${code} ${stderr}`)).toEqual(
    ["say red/report or blue/report", "did you mean report", "has succeeded; only a dead", "has no call"].map((cause) =>
      expect.stringMatching(`^1 .*${cause}`)
    )
  )
  expect((await effission("calls", "retry", "red/report")).stdout).toBe("Queued 1 dead call again.\n")
  expect((await effission("calls", "purge", "--all")).stdout).toBe("Purged 1 dead call.\n")

  const metrics = await (await fetch(`${url}/metrics`)).text()
  const ours = metrics.split("\n").filter((line) => /^effission_async_(?!oldest)/.test(line))
  expect(ours.map((line) => line.replace('function_namespace="red",function_name="report"', "F"))).toEqual([
    "effission_async_queue_up 1",
    'effission_async_calls{F,state="queued"} 1',
    'effission_async_calls{F,state="running"} 0',
    'effission_async_calls{F,state="dead"} 0',
    "effission_async_stored_total{F} 2",
    'effission_async_deliveries_total{F,outcome="dead",reason="http_500"} 1'
  ])
})

it("lets no web page change calls, and gives no id to one who only sees /status", async () => {
  const { run, url } = await start()
  const id = await run(placeCall("shop/report", "dead"))
  const post = (path, type, body = "{}") =>
    fetch(`${url}/v1/calls/${path}`, { method: "POST", headers: { "content-type": type }, body })
  const answers = await Promise.all([
    post("purge", "text/plain"),
    fetch(`${url}/v1/calls/purge`),
    post("submit", "application/json"),
    post("constructor", "application/json"),
    post("purge", "application/json", '{"state": 1}'),
    post("purge", "application/json", '{"function": "other"}')
  ])
  expect(answers.map(({ status }) => status)).toEqual([415, 405, 404, 404, 400, 400])
  const report = await (await fetch(`${url}/status`)).text()
  expect([JSON.parse(report).asyncCalls.dead, report.includes(id)]).toEqual([1, false])
})

it("answers each of the requests that share one counting", async () => {
  const { url } = await start()
  for (const path of ["status", "metrics", "status"]) expect((await fetch(`${url}/${path}`)).status).toBe(200)
})

it("quotes no function's answer to those who may not read its calls", async () => {
  const { run } = await start()
  await run(placeCall("shop/report", "dead", { message: "it answered: private" }))
  const causes = async (withQuotes) =>
    (await run(asyncCallsOf(Option.some(await run(CallAdmin)), withQuotes))).functions[0].causes
  expect([...(await causes(true)), ...(await causes(false))].map(({ message }) => message)).toEqual([
    "it answered: private",
    ""
  ])
})

it("names the switch where there is no worker", async () => {
  const { code, stderr } = await (await start(Layer.empty)).effission("calls")
  expect([code, stderr]).toEqual([1, expect.stringContaining("worker.enabled")])
})

import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { build } from "esbuild"
import { expect, it, onTestFinished } from "vitest"
import { freePort, runCommand } from "../../support/command.js"
import { makeGate, nodeFunction, probe, project } from "../../support/dev.js"
import { tempFolder } from "../../support/folder.js"
import { needs } from "../../support/interpreters.js"
import { trigger } from "../../support/manifests.js"
import { startPostgres } from "../../support/postgres.js"
import { until } from "../../support/until.js"
import { shortGrace, steady, summary, useSplit } from "../split/support.js"

const signed = { FISSION_INTERNAL_AUTH_SECRET: "shared" }

/** The function `job`, at `/job` and, asynchronously, at `/later`. */
const job = (code: string, spec = {}) =>
  project(
    nodeFunction("job", code, spec),
    trigger("later", { functionref: { type: "name", name: "job" }, invocationMode: "async" })
  )

const resultAt = async (router, id: string) => (await router.call(`/_effission/calls/${id}`)).body

it("loads no database code in a router or an executor", async () => {
  const inputsOf = async (...entries) => {
    const entryPoints = entries.map((entry) => `src/cli/${entry}.ts`)
    const options = { bundle: true, packages: "external", platform: "node", format: "esm", outdir: "none" }
    const { metafile } = await build({ ...options, entryPoints, write: false, metafile: true })
    return Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path))
  }
  const isDatabase = (path) => /^pg\b|pglite|PgBoss/.test(path)
  const others = ["router", "executor"].flatMap((name) => [`${name}/local`, `${name}/kubernetes`, `${name}/command`])
  expect((await inputsOf(...others)).filter(isDatabase)).toEqual([])
  expect((await inputsOf("worker/command")).filter(isDatabase)).not.toEqual([])
})

it.each([
  [{}, "needs a queue"],
  [{ EFFISSION_QUEUE_DIR: "queue", EFFISSION_QUEUE_URL: "postgres://me:hunter2@127.0.0.1:1/db" }, "not both"],
  [{ EFFISSION_QUEUE_URL: "me:hunter2@127.0.0.1" }, "EFFISSION_QUEUE_URL"]
])("refuses to start with %j", async (env, cause) => {
  const args = ["worker", "--local", ".", "--port", 0, "--admin-port", 0]
  const { code, both } = await runCommand(args, { cwd: tempFolder(job(probe())), env })
  expect([code, both, both.includes("hunter2")]).toEqual([1, expect.stringContaining(cause), false])
})

it("on a folder, shares a function's slots with a router, and keeps its calls over a restart", async () => {
  const split = await useSplit(job(probe(), { concurrency: 1 }), { ...signed, ...shortGrace })
  const queue = { EFFISSION_QUEUE_DIR: join(tempFolder(), "queue") }
  const [executor, router, first] = await Promise.all([
    split.executor(),
    split.router({ EFFISSION_WORKER_URL: split.workerUrl }),
    split.worker(queue)
  ])
  expect((await executor.status()).problems).toMatchObject([
    { name: "later", message: expect.stringContaining("worker.enabled") }
  ])
  const submit = async (query = "") => (await router.call(`/later${query}`)).body.invocationId
  const succeeded = (id) =>
    until(`${id} has succeeded`, async () => {
      const result = await resultAt(router, id)
      return result.state === "succeeded" && result
    })
  const load = steady(() => router.call("/job?ms=5"), 2)
  const results = await Promise.all(Array.from({ length: 10 }, () => submit("?ms=5").then(succeeded)))
  const answers = [
    ...(await load.stop()),
    ...results.map(({ response }) => ({ ...response, body: JSON.parse(response.body) }))
  ]
  expect(summary(answers)).toEqual({ failures: [], pods: 1, peak: 1 })

  const peerPort = await freePort()
  const gate = makeGate()
  const running = await submit(gate.query)
  await gate.reached()
  const stopped = first.stop()
  await first.printed(/stopping/i)
  const storedMeanwhile = await submit()
  gate.open()
  expect((await stopped).code).toBe(0)
  expect(await router.call("/later")).toMatchObject({ status: 503, body: { reason: "queue_unavailable" } })
  expect((await router.call("/job")).status).toBe(200)

  const second = await split.worker({ ...queue, EFFISSION_PEER_PORT: `${peerPort}` })
  expect([(await succeeded(running)).attempts, (await succeeded(storedMeanwhile)).attempts]).toEqual([1, 1])
  expect((await runCommand(["calls", "show", running, "--url", second.adminUrl])).stdout).toContain(
    "succeeded, 1 attempt"
  )

  // The worker has the only slot now.
  await succeeded(await submit())
  executor.child.kill("SIGSTOP")
  expect((await router.call("/job")).status).toBe(200)
  expect((await fetch(`http://127.0.0.1:${peerPort}/job`)).status).toBe(404)
}, 180_000)

it("loses no accepted call to kill -9 of the router, a worker and a pod, or to PostgreSQL's crash", async (context) => {
  needs(context, "postgres")
  const postgres = await startPostgres()
  onTestFinished(postgres.remove)
  const url = (await postgres.newDatabase()).replace("@", ":hunter2@")
  const runs = tempFolder()
  const code = `module.exports = async ({ request: { headers } }) => {
    await new Promise((resolve) => setTimeout(resolve, 20))
    const id = headers["x-fission-invocation-id"]
    if (id) require("node:fs").appendFileSync(${JSON.stringify(runs)} + "/" + id, "x")
    return { status: 200, body: { pid: process.pid } }
  }`
  const spec = { concurrency: 2, requestsPerPod: 4, invocation: { retry: { maxAttempts: 10, backoffCap: "1s" } } }
  const split = await useSplit(job(code, spec), { ...signed, ...shortGrace, EFFISSION_QUEUE_URL: url })
  const startRouter = () => split.router({ EFFISSION_WORKER_URL: split.workerUrl })
  const started = await Promise.all([split.executor(), split.worker({}, 0), split.worker(), startRouter()])
  const [executor, other, doomed] = started
  let router = started[3]

  const paced = (answer) => new Promise((resolve) => setTimeout(resolve, 40, answer))
  const load = steady(
    () =>
      router
        .call("/later", { method: "POST", body: "x" })
        .catch(() => ({}))
        .then(paced),
    4
  )
  const accepted = () => load.answers.filter(({ status }) => status === 202).map(({ body }) => body.invocationId)
  const goesOn = async () => {
    const [stored, run] = [accepted().length, readdirSync(runs).length]
    await until(
      "calls are stored and run",
      () => accepted().length > stored + 20 && readdirSync(runs).length > run + 20
    )
  }

  await goesOn()
  // First, since its calls are freed only when their heartbeat is missed.
  await doomed.stop("SIGKILL")
  const next = await split.worker()
  await goesOn()
  await router.stop("SIGKILL")
  router = await startRouter()
  await goesOn()
  const { body } = await router.call("/job")
  process.kill(body.pid, "SIGKILL")
  await goesOn()
  await postgres.stop()
  expect((await router.call("/later")).status).toBe(503)
  expect((await router.call("/job")).status).toBe(200)
  await until("the worker is not ready", async () => (await fetch(`${next.adminUrl}/readyz`)).status === 503)
  await postgres.start()
  await goesOn()
  await load.stop()

  const isEmpty = ({ unknown, queued, running }) => unknown === undefined && queued + running === 0
  await until("no call is left", async () => isEmpty((await other.status()).asyncCalls), 75_000)
  const timesRun = new Map(readdirSync(runs).map((id) => [id, readFileSync(join(runs, id)).length]))
  const states = await Promise.all(accepted().map(async (id) => (await resultAt(router, id)).state))
  const lost = accepted().filter((id, at) => !timesRun.has(id) || states[at] !== "succeeded")
  const repeated = [...timesRun.values()].filter((times) => times > 1).length
  await context.annotate(`${states.length} accepted, ${lost.length} lost, ${repeated} repeated`)
  expect(lost).toEqual([])
  // Only a call that is running at a fault may run again, and there are 8 slots.
  expect(repeated).toBeLessThanOrEqual(3 * 8)
  expect([executor, other, doomed, next, router].map((it) => it.output()).join()).not.toContain("hunter2")
}, 150_000)

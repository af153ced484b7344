import { once } from "node:events"
import { connect, createServer } from "node:net"
import { Agent, request } from "undici"
import { onTestFinished } from "vitest"
import { freePort, startCommand, statusAt, untilReady } from "../../support/command.js"
import { type Files, tempFolder, writeFiles } from "../../support/folder.js"
import { until } from "../../support/until.js"

/** Seconds of silence after which a router has vanished. Set it to 10 to run these tests at the shipped default. */
export const GRACE = Number(process.env.SPLIT_GRACE ?? 3)
export const shortGrace = { EFFISSION_ROUTER_GRACE: `${GRACE}s` }

/** Counts what goes from routers to the executor. Each read from a socket stands for at least one message. */
export const countingRelay = async (port: number) => {
  const sent = { reads: 0, bytes: 0 }
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: "127.0.0.1", noDelay: true })
    near.on("data", ({ length }) => (sent.reads++, (sent.bytes += length)))
    near
      .on("error", () => far.destroy())
      .pipe(far.on("error", () => near.destroy()))
      .pipe(near)
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  return { url: `http://127.0.0.1:${server.address().port}`, sent }
}

/** The means to start an executor and routers on one new folder, each a process of the bundled command. */
export const useSplit = async (files: Files, settings = {}) => {
  const folder = tempFolder(files)
  const env = { TMPDIR: tempFolder(), DEBUG_ENV: "true", ...settings }
  const executorPort = await freePort()
  const workerPort = await freePort()
  const executorUrl = `http://127.0.0.1:${executorPort}`
  const dispatcher = new Agent()
  onTestFinished(() => dispatcher.destroy())

  const start = async (args, more) => {
    const adminPort = await freePort()
    const adminUrl = `http://127.0.0.1:${adminPort}`
    const command = startCommand([...args, "--local", folder, "--admin-port", adminPort], { env: { ...env, ...more } })
    const [, port] = await command.printed(/listens on port (\d+)/)
    // Opening PGlite takes seconds of CPU, and so long on a busy machine.
    await untilReady(adminUrl, 90_000)
    const status = () => statusAt(adminUrl)
    const fn = async (name = "hello") => (await status()).functions.find((fn) => fn.name === name)
    const untilFunction = (check, name = "hello") =>
      until(`${name} has ${check}`, async () => {
        const found = await fn(name)
        if (check(found)) return found
        throw new Error(JSON.stringify(found))
      })
    const url = `http://127.0.0.1:${port}`
    /** `body` is parsed if it is JSON. */
    const call = async (path = "/hello", options = {}) => {
      const { statusCode, headers, body } = await request(url + path, { dispatcher, ...options })
      return { status: statusCode, body: await (headers["content-type"]?.includes("json") ? body.json() : body.text()) }
    }
    return { ...command, url, adminUrl, status, fn, untilFunction, call }
  }

  const executor = (more = {}) => start(["executor", "--port", executorPort], more)
  const router = (more = {}, url = executorUrl) => start(["router", "--port", 0, "--executor-url", url], more)
  /** It listens at `workerUrl`, unless it is given a port. */
  const worker = (more = {}, port = workerPort) =>
    start(["worker", "--port", port, "--executor-url", executorUrl], more)
  return {
    workerUrl: `http://127.0.0.1:${workerPort}`,
    worker,
    executorPort,
    executor,
    router,
    write: (changes: Files) => writeFiles(folder, changes),
    /** An executor, then this many routers. */
    all: async (routers: number) => [
      await executor(),
      ...(await Promise.all(Array.from({ length: routers }, () => router())))
    ]
  }
}

/** Keeps callers busy, each with one call at a time, until `stop`, which gives all the answers. */
export const steady = (ask, callers = 1) => {
  const answers = []
  let going = true
  const caller = async () => {
    while (going) answers.push(await ask().catch((error) => ((going = false), { status: String(error), body: {} })))
  }
  const ended = Promise.all(Array.from({ length: callers }, caller))
  const stop = () => ((going = false), ended.then(() => answers))
  const more = (count: number) => {
    const goal = answers.length + count
    return until(`${count} more calls are answered`, () => answers.length >= goal || !going)
  }
  return { answers, stop, more }
}

/** What answers of `probe` show: the failures, the pods that gave them, and the most calls that one ran at once. */
export const summary = (answers) => {
  const good = answers.filter(({ status }) => status === 200).map(({ body }) => body)
  return {
    failures: answers.filter(({ status }) => status !== 200).slice(0, 5),
    pods: new Set(good.map(({ pid }) => pid)).size,
    peak: good.reduce((most, { peak }) => Math.max(most, peak), 0)
  }
}

import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { type CommandOptions, startCommand, statusAt, untilReady } from "./command.js"
import { type Files, tempFolder, writeFiles } from "./folder.js"
import { environment, fissionFunction, literalPackage, trigger } from "./manifests.js"
import { until } from "./until.js"

/**
 * A Node.js function that answers with its process id and the most calls it has ever run at once. It first waits
 * `ms`, and until the file `gate` exists, having written its id to `gate` + `.pid`.
 */
export const probe = (version = 1) => `
const fs = require("node:fs")
const { setTimeout: sleep } = require("node:timers/promises")
let running = 0, peak = 0
module.exports = async ({ request: { query } }) => {
  peak = Math.max(peak, ++running)
  if (query.ms) await sleep(Number(query.ms))
  if (query.gate) fs.appendFileSync(query.gate + ".pid", process.pid + "\\n")
  while (query.gate && !fs.existsSync(query.gate)) await sleep(10)
  running--
  return { status: 200, body: { pid: process.pid, peak, version: ${version} } }
}`

/** Holds calls of `probe` for as long as the test likes. */
export const makeGate = () => {
  const file = join(tempFolder(), "gate")
  const pids = () => (existsSync(`${file}.pid`) ? readFileSync(`${file}.pid`, "utf8").split("\n").slice(0, -1) : [])
  return {
    file,
    query: `?gate=${encodeURIComponent(file)}`,
    /** Gives the process id of each call that has arrived. */
    reached: (calls = 1) => until(`${calls} calls are at the gate`, () => pids().length >= calls && pids().map(Number)),
    open: () => writeFileSync(file, "")
  }
}

/** A Node.js function with its Package, routed at `/<name>`. */
export const nodeFunction = (name: string, code: string, spec = {}) => [
  literalPackage(name, code),
  fissionFunction(name, spec),
  trigger(name)
]

/** The files of a project with these objects and the Environment `node`. */
export const project = (...manifests: ReadonlyArray<object | ReadonlyArray<object>>): Files => ({
  "specs/env.yaml": [environment("node", { poolsize: 1 })],
  "specs/functions.yaml": manifests.flat()
})

export interface DevOptions extends CommandOptions {
  readonly args?: ReadonlyArray<string | number>
  /** What to serve, within the new folder. */
  readonly path?: string
}

/** Runs `effission dev` on a new folder of these files, on ports of its own choice, until the test ends. */
export const startDev = async (files: Files, { args = [], path = ".", env }: DevOptions = {}) => {
  const folder = tempFolder(files)
  const tmp = tempFolder()
  const ports = ["--port", 0, "--admin-port", 0]
  const command = startCommand(["dev", path, ...ports, ...args], { cwd: folder, env: { TMPDIR: tmp, ...env } })
  const [, url, adminUrl] = await command.printed(/^Serving .* on (http:\S+)$[^]*^Live page: (http:\S+)$/m)
  await untilReady(adminUrl)

  const status = () => statusAt(adminUrl)
  const functionStatus = async (name: string) => (await status()).functions.find((fn) => fn.name === name)
  return {
    ...command,
    url,
    adminUrl,
    folder,
    tmp,
    status,
    functionStatus,
    write: (changes: Files) => writeFiles(folder, changes),
    /** `body` is parsed if it is JSON. */
    call: async (route: string, init?: RequestInit) => {
      const response = await fetch(url + route, init)
      const isJson = response.headers.get("content-type")?.includes("json")
      return { status: response.status, body: isJson ? await response.json() : await response.text() }
    },
    /** Waits until the function's entry in `/status` passes the check, and gives it. */
    untilFunction: (name: string, check: (fn) => unknown) =>
      until(`${name} has ${check}`, async () => {
        const fn = await functionStatus(name)
        if (check(fn)) return fn
        throw new Error(JSON.stringify(fn))
      })
  }
}

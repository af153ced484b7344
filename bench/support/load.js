// The two kinds of load: as much as a contender takes, and a fixed rate.
import { execFile } from "node:child_process"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { request } from "undici"
import { until } from "../../test/support/until.js"
import { CORE, cpuOf, GO, tempFolder } from "./processes.js"
import { size } from "./results.js"

export const CONNECTIONS = 32

const onLoadCore = async (...command) =>
  (await promisify(execFile)("taskset", ["-c", CORE.load, ...command.map(String)], { maxBuffer: 2 ** 26 })).stdout

export const call = async (url, options) => {
  const { statusCode, body } = await request(url, options)
  return { status: statusCode, body: await body.text() }
}

export const answers = (url, status = 200, options = {}) =>
  until(`${url} answers ${status}`, async () => (await call(url, options)).status === status, 120_000)

/** A route refuses DELETE with 405, so this starts no pod. */
export const routed = (url) => answers(url, 405, { method: "DELETE" })

/** The ms that a call takes. It must succeed. */
export const timed = async (url) => {
  const began = performance.now()
  const { status, body } = await call(url)
  if (status !== 200) throw new Error(`${url} answered ${status}: ${body}`)
  return performance.now() - began
}

/** A script that has wrk take the paths in turn. */
export const scriptFor = (paths) => {
  const file = join(tempFolder(), "paths.lua")
  const lines = [
    `local paths, requests, at = {${paths.map((path) => JSON.stringify(path)).join(",\n")}}, {}, 0`,
    "function init() for i, path in ipairs(paths) do requests[i] = wrk.format(nil, path) end end",
    "function request() at = at % #requests + 1; return requests[at] end"
  ]
  writeFileSync(file, lines.join("\n"))
  return file
}

export const wrk = async ({ url, script, connections = CONNECTIONS }, seconds) => {
  const text = await onLoadCore(
    "wrk",
    "-t1",
    `-c${connections}`,
    `-d${seconds}s`,
    ...(script ? ["-s", script] : []),
    url
  )
  const faults = text.match(/(?<=Socket errors:|Non-2xx or 3xx responses:).*/g) ?? []
  return {
    requests: Number(/(\d+) requests in/.exec(text)[1]),
    rate: Number(/Requests\/sec:\s+([\d.]+)/.exec(text)[1]),
    failed: (faults.join().match(/\d+/g) ?? []).reduce((sum, count) => sum + Number(count), 0)
  }
}

/** V8 optimises code once it has run some thousands of times, so this counts requests, within a limit of time. */
export const warmUp = async (contender) => {
  for (let [requests, seconds] = [0, 0]; requests < 80_000 && seconds < size(8, 4); seconds++) {
    requests += (await wrk(contender, 1)).requests
  }
}

/** Runs wrk against a contender, and charges its processes' CPU time to the requests that succeeded. */
export const saturate = async (contender, seconds) => {
  const { name, pids, executor } = contender
  const before = pids.map(cpuOf)
  const { requests, rate, failed } = await wrk(contender, seconds)
  const spent = pids.map((pid, at) => cpuOf(pid) - before[at])
  if (failed >= requests) throw new Error(`${name} answered no request`)
  const each = (micros) => micros / (requests - failed)
  return {
    "requests/s": rate,
    ...(pids.length > 0 && { "CPU µs/request": each(spent.reduce((sum, micros) => sum + micros)) }),
    ...(executor && { "executor's part": each(spent[pids.indexOf(executor.pid)]) }),
    failed
  }
}

/** `{ latencies, failed }`, in ms and in the order of sending. */
export const atFixedRate = async (url, rate, seconds) =>
  JSON.parse(await onLoadCore(GO, "load", url, rate, `${seconds}s`))

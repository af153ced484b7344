// Starts the programs under test, and reads what they cost from /proc.
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"

/** The contender has one core to itself. The load and the pods share the other. */
export const CORE = { load: "0", contender: "1" }

export const GO = resolve("bench/out/go")

const cleanUps = []

export const atEnd = (cleanUp) => void cleanUps.push(cleanUp)

/** Undoes everything in reverse order. One failure does not keep the rest from being undone. */
export const cleanUp = async () => {
  while (cleanUps.length > 0) await Promise.resolve().then(cleanUps.pop()).catch(console.error)
}

export const tempFolder = () => {
  const folder = mkdtempSync(join(tmpdir(), "effission-bench-"))
  atEnd(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

export const start = (program, args, { env = {}, ipc = false } = {}) => {
  const child = spawn(program, args.map(String), {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "pipe", ...(ipc ? ["ipc"] : [])]
  })
  let output = ""
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (text) => (output = (output + text).slice(-4000)))
  const ended = once(child, "exit")
  const stop = async () => {
    child.kill()
    const impatience = setTimeout(() => child.kill("SIGKILL"), 10_000)
    await ended.finally(() => clearTimeout(impatience))
  }
  atEnd(stop)
  return { child, pid: child.pid, stop, output: () => output }
}

/** Holds every thread of a process, and those it starts later, to one core. */
export const pin = (pid, core) => void execFileSync("taskset", ["-a", "-p", "-c", core, String(pid)])

/** User and system time of all threads, in µs. The scheduler counts it in ns, where `stat` has only ticks. */
export const cpuOf = (pid) =>
  readdirSync(`/proc/${pid}/task`)
    .map((task) => Number.parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, "utf8")) / 1000)
    .reduce((sum, time) => sum + time, 0)

/** In MB. */
export const residentOf = (pid) => /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] * 0.001024

// The fetcher's cost in each pod: `node bench/fetcher.js`, after `npm run build`. It loads one small file into a stand-in.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"

const RUNS = 11
const flags = readFileSync("deploy/fetcher.sh", "utf8").match(/--[\w-]+(=\d+)?/g)

const body = JSON.stringify({
  FetchReq: { fetchType: 1, package: { namespace: "default", name: "bench" }, filename: "deployarchive" },
  LoadReq: { envVersion: 3 },
  effission: { archive: { literal: btoa("module.exports = () => ({ status: 200 })") }, podUid: "" }
})

const runtime = createServer((request, response) => request.resume().on("end", () => response.end()))
await once(runtime.listen(0, "127.0.0.1"), "listening")

const measure = async () => {
  const folder = mkdtempSync(join(tmpdir(), "effission-bench-"))
  const env = {
    EFFISSION_FETCHER_HOST: "127.0.0.1",
    EFFISSION_FETCHER_PORT: 0,
    EFFISSION_RUNTIME_PORT: runtime.address().port
  }
  const spawned = performance.now()
  const child = spawn(process.execPath, [...flags, "dist/fetcher.mjs", folder], { env })
  try {
    const url = `http://127.0.0.1:${JSON.parse((await once(child.stderr, "data"))[0]).port}`
    await (await fetch(`${url}/readiness-healthz`)).text()
    const readyMs = performance.now() - spawned
    await sleep(200)
    const asked = performance.now()
    const reply = await (await fetch(`${url}/specialize`, { method: "POST", body })).json()
    const specializeMs = performance.now() - asked
    if (reply.outcome !== "loaded") throw new Error(reply.message)
    const status = readFileSync(`/proc/${child.pid}/status`, "utf8")
    const megabytes = (field) => (Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)[1]) * 1024) / 1e6
    return { readyMs, specializeMs, rssMB: megabytes("VmRSS"), unsharedMB: megabytes("RssAnon") }
  } finally {
    child.kill()
    rmSync(folder, { recursive: true })
  }
}

const runs = []
while (runs.length < RUNS) runs.push(await measure())
runtime.close()
const median = (field) => runs.map((run) => run[field]).sort((a, b) => a - b)[(RUNS - 1) / 2]
console.table(Object.fromEntries(Object.keys(runs[0]).map((field) => [field, Number(median(field).toFixed(1))])))

// Sends a large body up and takes one down through `effission dev`, each to a slow reader, and prints the router's
// memory on the way. It fails if a byte is lost or memory grows with the size. Usage: node bench/streaming.js [MiB]
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { request } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Readable } from "node:stream"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"

const MIB = 2 ** 20
const size = Number(process.argv[2] ?? 1024)
const GROWTH_MAX_MIB = 64

function* mebibytes(count) {
  const block = Buffer.alloc(2 ** 20, "x")
  while (count-- > 0) yield block
}

/** Pauses for 10 ms after each MiB, so it takes at most 100 MiB/s. */
async function readSlowly(stream) {
  let bytes = 0
  for await (const chunk of stream) {
    const crosses = (bytes % 2 ** 20) + chunk.length >= 2 ** 20
    bytes += chunk.length
    if (crosses) await new Promise((resolve) => setTimeout(resolve, 10))
  }
  return bytes
}

const code = `${mebibytes}\n${readSlowly}
module.exports = async ({ request }) => ({
  status: 200,
  body: request.method === "POST" ? String(await readSlowly(request)) : require("stream").Readable.from(mebibytes(${size}))
})`
const name = "stream"
const specs = Object.entries({
  Environment: { version: 3, poolsize: 1, runtime: { image: "node" } },
  Package: { environment: { name }, deployment: { type: "literal", literal: btoa(code) } },
  Function: { environment: { name }, package: { packageref: { name } }, functionTimeout: 3600 },
  HTTPTrigger: { relativeurl: "/", methods: ["GET", "POST"], functionref: { name } }
}).map(([kind, spec]) => JSON.stringify({ apiVersion: "fission.io/v1", kind, metadata: { name }, spec }))

const folder = mkdtempSync(join(tmpdir(), "effission-streaming-"))
writeFileSync(join(folder, "specs.yaml"), specs.join("\n---\n"))
const bin = fileURLToPath(new URL("../dist/bin/effission.js", import.meta.url))
const dev = spawn(process.execPath, [bin, "dev", folder, "--port", "0", "--admin-port", "0"], {
  stdio: ["ignore", "pipe", "inherit"]
})

/** The router's URL is printed first, then the admin port's. */
const announced = async () => {
  let printed = ""
  for await (const text of dev.stdout.iterator({ destroyOnReturn: false })) {
    const origins = [...new Set((printed += text).match(/http:\/\/[\w.]+:\d+(?=\D)/g))]
    if (origins.length === 2) return origins
  }
  throw new Error("effission dev ended before it listened")
}

try {
  const [url, admin] = await announced()
  const residentMib = async () => {
    const metrics = await (await fetch(`${admin}/metrics`)).text()
    return Math.round(Number(/^process_resident_memory_bytes (\d+)/m.exec(metrics)[1]) / MIB)
  }
  const responseTo = async (method, count) =>
    (await once(Readable.from(mebibytes(count)).pipe(request(url, { method })), "response"))[0]
  const directions = {
    up: async () => Number((await (await responseTo("POST", size)).toArray()).join("")),
    down: async () => readSlowly(await responseTo("GET", 0))
  }

  const before = await residentMib()
  console.log(`at rest: ${before} MiB resident`)
  for (const [direction, transfer] of Object.entries(directions)) {
    const from = performance.now()
    const samples = []
    const moving = transfer()
    while ((await Promise.race([moving, sleep(250)])) === undefined) samples.push(await residentMib())
    samples.push(await residentMib())
    const peaks = [1, 2, 3, 4].map((quarter) =>
      Math.max(...samples.slice(0, Math.ceil((samples.length * quarter) / 4)))
    )
    const seconds = ((performance.now() - from) / 1000).toFixed(1)
    console.log(
      `${(await moving) / MIB} MiB ${direction} in ${seconds} s; peak by each quarter: ${peaks.join(", ")} MiB`
    )
    if ((await moving) !== size * MIB || peaks[3] - before > GROWTH_MAX_MIB) process.exitCode = 1
  }
} finally {
  if (dev.kill("SIGINT")) await once(dev, "exit")
  rmSync(folder, { recursive: true })
}

// Bundles the simulation and runs it. The bundle stays out of dist/, which is published.
import { build } from "esbuild"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { pathToFileURL } from "node:url"

const folder = mkdtempSync(join(tmpdir(), "effission-simulation-"))
const outfile = join(folder, "simulate.cjs")
process.on("exit", () => rmSync(folder, { recursive: true }))

await build({ entryPoints: ["test/simulation/main.ts"], outfile, bundle: true, platform: "node", logLevel: "warning" })
await import(pathToFileURL(outfile).href)

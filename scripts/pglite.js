import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"

const PACKAGE = "node_modules/@electric-sql/pglite"

/** Making one takes 10 s of CPU and 800 MB, and unpacking it a fraction of that. */
const emptyDatabase = async () => {
  const { version } = JSON.parse(readFileSync(join(PACKAGE, "package.json"), "utf8"))
  const cached = `node_modules/.cache/effission/pglite-${version}.tar.gz`
  if (existsSync(cached)) return cached
  const { PGlite } = await import("@electric-sql/pglite")
  const database = await PGlite.create()
  await database.exec("CHECKPOINT")
  const archive = await database.dumpDataDir("gzip")
  await database.close()
  mkdirSync(dirname(cached), { recursive: true })
  writeFileSync(`${cached}.${process.pid}`, Buffer.from(await archive.arrayBuffer()))
  renameSync(`${cached}.${process.pid}`, cached)
  return cached
}

/** Puts beside PGlite's bundle the files that it looks for there, and what a new queue starts from. */
export const copyPgliteFiles = async (folder) => {
  for (const file of ["pglite.wasm", "pglite.data", "initdb.wasm"]) {
    copyFileSync(join(PACKAGE, "dist", file), join(folder, file))
  }
  copyFileSync(await emptyDatabase(), join(folder, "empty.tar.gz"))
}

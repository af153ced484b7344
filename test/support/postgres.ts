/** Debian's PostgreSQL as a real server, on loopback. */
import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { chownSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import pg from "pg"
import { postgresProgram } from "./interpreters.js"
import { freePort } from "./ports.js"
import { until } from "./until.js"

/** It refuses to run as root. */
const asUser = () => {
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "nobody"]))
  return process.getuid?.() === 0 ? { uid: idOf("-u"), gid: idOf("-g") } : undefined
}

/** The caller removes it. `settings` are the server's. */
export const startPostgres = async (settings: Record<string, string> = { fsync: "off" }) => {
  const dir = mkdtempSync(join(tmpdir(), "effission-pg-"))
  const user = asUser()
  if (user) chownSync(dir, user.uid, user.gid)
  const options = { ...user, cwd: dir, env: { PATH: process.env.PATH } }
  const init = ["-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
  await promisify(execFile)(postgresProgram("initdb"), init, options)
  const port = await freePort()
  const urlOf = (database: string) => `postgres://test@127.0.0.1:${port}/${database}`

  const query = async (url: string, text: string) => {
    const client = new pg.Client(url).on("error", () => {})
    await client.connect()
    return client
      .query(text)
      .then(({ rows }) => rows)
      .finally(() => client.end())
  }

  let child: ChildProcess | undefined
  const start = async () => {
    const all = { listen_addresses: "127.0.0.1", port, unix_socket_directories: "", ...settings }
    const args = ["-D", "data", ...Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`])]
    child = spawn(postgresProgram("postgres"), args, { ...options, stdio: "ignore" })
    await until("PostgreSQL answers", () => query(urlOf("postgres"), "SELECT 1"))
  }
  /** SIGQUIT is its "immediate" shutdown, after which it recovers as from a crash. */
  const stop = async (signal: "SIGINT" | "SIGQUIT" = "SIGQUIT") => {
    const running = child
    child = undefined
    if (running?.kill(signal)) await once(running, "exit")
  }
  await start()

  let databases = 0
  return {
    port,
    start,
    stop,
    query,
    /** Makes an empty database, and gives its URL. */
    newDatabase: async () => {
      const name = `test${++databases}`
      await query(urlOf("postgres"), `CREATE DATABASE ${name}`)
      return urlOf(name)
    },
    remove: async () => {
      await stop()
      rmSync(dir, { recursive: true, force: true })
    }
  }
}

export type Postgres = Awaited<ReturnType<typeof startPostgres>>

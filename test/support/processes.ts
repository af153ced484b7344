import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"
import { until } from "./until.js"

const statOf = (pid: string): Array<Array<string>> => {
  try {
    // The name before the last bracket may have spaces in it.
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ")
    const [state, parent, threads] = [fields[0], fields[1], fields[17]]
    // The first thread is a zombie while the others still hold the sockets open.
    return [[pid, Number(threads) > 1 ? "R" : state, parent]]
  } catch {
    // It has just ended.
    return []
  }
}

/** Slim Linux images have no `ps`, and other systems no `/proc`. */
const processes = () => {
  const rows =
    process.platform === "linux"
      ? readdirSync("/proc").filter(Number).flatMap(statOf)
      : execFileSync("ps", ["-A", "-o", "pid=,stat=,ppid="], { encoding: "utf8" })
          .trim()
          .split("\n")
          .map((line) => line.trim().split(/\s+/))
  return rows.map(([id, state, parent]) => ({ id: Number(id), state, parent: Number(parent) }))
}

/** A zombie has ended, though in a container nobody may ever reap it. */
export const isRunning = (pid: number): boolean =>
  processes().some(({ id, state }) => id === pid && !state.startsWith("Z"))

export const descendantsOf = (pid: number): Array<number> => {
  const all = processes()
  const below = (of: number) => all.flatMap(({ id, parent }) => (parent === of ? [id, ...below(id)] : []))
  return below(pid)
}

export const untilEnded = (...pids: ReadonlyArray<number>) =>
  until(`processes ${pids.join(", ")} have ended`, () => !pids.some(isRunning))

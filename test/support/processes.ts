import { spawnSync } from "node:child_process"
import { until } from "./until.js"

/** A zombie has ended, though in a container nobody may ever reap it. */
export const isRunning = (pid: number): boolean =>
  /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout)

export const descendantsOf = (pid: number): Array<number> => {
  const { stdout } = spawnSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" })
  const pairs = stdout.split("\n").map((line) => line.trim().split(/\s+/).map(Number))
  const below = (parent: number) => pairs.flatMap(([id, ppid]) => (ppid === parent ? [id, ...below(id)] : []))
  return below(pid)
}

export const untilEnded = (...pids: ReadonlyArray<number>) =>
  until(`processes ${pids.join(", ")} have ended`, () => !pids.some(isRunning))

import { spawn } from "node:child_process"
import { once } from "node:events"
import { fileURLToPath } from "node:url"
import { onTestFinished } from "vitest"
import { until } from "./until.js"

export { freePort } from "./ports.js"

export const BIN = fileURLToPath(new URL("../../dist/bin/effission.js", import.meta.url))

export interface CommandOptions {
  readonly env?: Record<string, string | undefined>
  readonly cwd?: string
  readonly input?: string | Buffer
  /** A command that ends by executing the rest of its arguments. */
  readonly under?: ReadonlyArray<string>
}

/** Starts the bundled command in its own process group, as a shell does. It is killed when the running test ends. */
export const startCommand = (
  args: ReadonlyArray<string | number>,
  { env, cwd, under = [], input }: CommandOptions = {}
) => {
  const [program, ...words] = [...under, process.execPath, BIN, ...args.map(String)]
  const child = spawn(program, words, {
    cwd,
    env: { ...process.env, NO_COLOR: "1", ...env },
    detached: true,
    stdio: [input === undefined ? "ignore" : "pipe", "pipe", "pipe"]
  })
  child.stdin?.on("error", () => {}).end(input)
  const seen = { stdout: "", stderr: "", both: "" }
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      seen[name] += text
      seen.both += text
    })
  }
  const ended = once(child, "close").then(([code, signal]) => ({ code, signal, ...seen }))
  onTestFinished(async ({ task }) => {
    child.kill("SIGKILL")
    await ended
    if (task.result?.state === "fail") console.log(`effission ${args.join(" ")}\n${seen.both.slice(-6000)}`)
  })
  const stop = (signal: NodeJS.Signals = "SIGTERM") => {
    child.kill(signal)
    return ended
  }
  const printed = (pattern: RegExp) => until(`it prints ${pattern}`, () => pattern.exec(seen.both))
  return { child, pid: child.pid as number, ended, stop, printed, output: () => seen.both }
}

/** Runs the bundled command to its end. */
export const runCommand = (args: ReadonlyArray<string | number>, options?: CommandOptions) =>
  startCommand(args, options).ended

/** The admin port's `/status`. */
export const statusAt = async (adminUrl: string) => (await fetch(`${adminUrl}/status`)).json()

export const untilReady = (adminUrl: string, limitMs?: number) =>
  until(`${adminUrl} is ready`, async () => (await fetch(`${adminUrl}/readyz`)).ok, limitMs)

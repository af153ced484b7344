import { type ChildProcess, spawn } from "node:child_process"
import { randomBytes, randomUUID } from "node:crypto"
import { mkdirSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join } from "node:path"
import type { Duplex, Readable } from "node:stream"
import { isDeepStrictEqual } from "node:util"
import * as Data from "effect/Data"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { Environment } from "../../../domain/objects/schemas.js"
import type { Pod } from "../../../domain/workload/pod.js"
import { codeOf, messageOf } from "../../../domain/util/thrown.js"
import type { Watchdog } from "../workFolder.js"
import { accepts } from "../../util/accepts.js"
import type { Launch } from "./launch.js"
import { LOOPBACK, reservePort } from "./ports.js"

/** What all the pods of one back end share. */
export interface Machine {
  readonly workDir: string
  readonly projectDir: string
  readonly watchdog: Watchdog
  /** Ports promised to living pods. */
  readonly ports: Set<number>
  /** Where Node.js pods look for a debugger's port, if they get one. */
  readonly inspectPort: number | undefined
  /** How a pod of this name would be started now, or why it cannot be. */
  readonly launchOf: (environment: Environment, podName: string) => Either.Either<Launch, string>
  /** Takes the output of pods that no function has claimed. */
  readonly debug: (line: string) => void
}

export class PodEnded extends Data.TaggedError("PodEnded")<{
  /** `unstarted`: there never was a process. `killed`: by someone else, so the code is not to blame. */
  readonly how: "unstarted" | "exited" | "killed" | "stopped"
  readonly detail: string
  /** The last lines of output. */
  readonly tail: ReadonlyArray<string>
}> {}

export const describeEnding = ({ detail, tail }: PodEnded): string =>
  tail.length === 0 ? detail : `${detail}; its last output:\n${tail.join("\n").trim()}`

/** A runtime that listens. */
export interface PodProcess extends Pod, ReturnType<typeof foldersIn> {
  readonly output: { readonly tail: Array<string>; onLine: (line: string) => void }
  /** True once it would be started otherwise: a `.venv` has appeared, say, or a Secret in its variables has changed. */
  readonly isOutdated: () => boolean
  /** Set as soon as the pod is known to be ending. */
  readonly ending: () => PodEnded | undefined
  /** Waits for the ending, and for the last output. */
  readonly ended: Effect.Effect<PodEnded>
}

const LINE_CHARS_MAX = 16_384
const TAIL_LINES = 12
const LISTEN_PATIENCE_S = 120
/** A process that has left the pod's group may hold the pipes open for ever. */
const LAST_OUTPUT_MS = 250
/** How long a function that has something to release may take over that. */
const DISPOSAL_MS = 5000
const PROBES = Schedule.union(Schedule.exponential(5, 1.1), Schedule.spaced(100))

export const unstarted = (detail: string): PodEnded => new PodEnded({ how: "unstarted", detail, tail: [] })

const foldersIn = (folder: string) => ({
  folder,
  codeDir: join(folder, "userfunc"),
  secretsDir: join(folder, "secrets"),
  configsDir: join(folder, "configs"),
  tmpDir: join(folder, "tmp")
})

const eachLine = (stream: Readable | null, use: (line: string) => void): void => {
  let partial = ""
  stream?.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = (partial + chunk).split(/\r?\n/)
    partial = lines.pop() ?? ""
    if (partial.length > LINE_CHARS_MAX) {
      lines.push(partial)
      partial = ""
    }
    for (const line of lines) use(line)
  })
  stream?.on("close", () => partial && use(partial)).on("error", () => {})
}

const holdPort = (from: number, promised: Set<number>): Effect.Effect<number, PodEnded, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.tryPromise({ try: () => reservePort(from, promised), catch: (error) => unstarted(messageOf(error)) }),
    (port) => Effect.sync(() => promised.delete(port))
  )

/** `port` is the server's for a command, and the debugger's for Node.js. */
const spawnRuntime = (launch: Launch, folders: ReturnType<typeof foldersIn>, projectDir: string, port?: number) =>
  Effect.async<readonly [ChildProcess, group: number], PodEnded>((resume) => {
    const isCommand = launch.runtime === "command"
    const inspect = !isCommand && port !== undefined ? [`--inspect=${LOOPBACK}:${port}`] : []
    const fail = (error: unknown): void => {
      const cause =
        codeOf(error) === "ENOENT" ? `${launch.program} was not found: install ${launch.install}` : undefined
      resume(unstarted(cause ?? `cannot start ${launch.program}: ${messageOf(error)}`))
    }
    try {
      // The work folder too, if a cleaner of old temporary files has taken it.
      for (const folder of Object.values(folders)) mkdirSync(folder, { recursive: true, mode: 0o700 })
      const child = spawn(launch.program, [...inspect, ...launch.args], {
        cwd: isCommand ? projectDir : folders.folder,
        detached: true,
        stdio: ["ignore", "pipe", "pipe", "pipe"],
        env: {
          ...launch.env,
          ...(isCommand ? { PORT: String(port) } : { PORT: "0", EFFISSION_CONTROL_FD: "3" }),
          EFFISSION_RUNTIME_HOST: LOOPBACK,
          EFFISSION_PROJECT_DIR: projectDir,
          USERFUNCVOL: folders.codeDir,
          FISSION_SECRETS_DIR: folders.secretsDir,
          FISSION_CONFIGS_DIR: folders.configsDir,
          TMPDIR: folders.tmpDir
        }
      }).on("error", fail)
      if (child.pid !== undefined) resume(Effect.succeed([child, child.pid]))
    } catch (error) {
      fail(error)
    }
  })

/** Ties a process group to the Scope. The first ending counts, and takes the whole group with it. */
const supervise = Effect.fnUntraced(function* ([child, group]: readonly [ChildProcess, number], watchdog: Watchdog) {
  const done = yield* Deferred.make<PodEnded>()
  const output: PodProcess["output"] = { tail: [], onLine: () => {} }
  let ending: PodEnded | undefined
  let disposable = false
  let killed = false
  const note = (how: PodEnded["how"], detail: string): PodEnded =>
    (ending ??= new PodEnded({ how, detail, tail: output.tail }))
  const end = (how: PodEnded["how"], detail: string): PodEnded => {
    if (killed) return note(how, detail)
    // It fails if the group is empty already.
    Either.try(() => process.kill(-group, "SIGKILL"))
    watchdog.forget(group)
    killed = true
    return note(how, detail)
  }
  const stop = (): void => {
    const { how, detail } = note("stopped", "it was deleted")
    if (!disposable || killed) return void end(how, detail)
    child.kill("SIGTERM")
    const overdue = setTimeout(() => {
      output.onLine(`[warning -] the function was killed, since it did not end within ${DISPOSAL_MS / 1000} s`)
      end(how, detail)
    }, DISPOSAL_MS)
    child.on("exit", () => clearTimeout(overdue))
  }
  const control = child.stdio[3] as Duplex
  // Paused, so that the line with the port waits for whoever reads that.
  eachLine(control.pause(), (line) => (disposable ||= line === "disposable"))
  watchdog.watch(group)
  child.on("exit", (code, signal) => {
    const how = signal === "SIGKILL" || signal === "SIGTERM" ? "killed" : "exited"
    const first = end(how, signal ? `it was ended by ${signal}` : `it exited with status ${code}`)
    child.on("close", () => Deferred.unsafeDone(done, Effect.succeed(first)))
    setTimeout(() => child.stdio.forEach((stream) => stream?.destroy()), LAST_OUTPUT_MS).unref()
  })
  for (const stream of [child.stdout, child.stderr]) {
    eachLine(stream, (line) => {
      if (output.tail.push(line.slice(0, 500)) > TAIL_LINES) output.tail.shift()
      output.onLine(line)
    })
  }
  yield* Effect.addFinalizer(() => Effect.suspend(() => (stop(), done)))
  return { control, output, end, ending: () => ending, ended: Deferred.await(done) }
})

/** Our runtimes name their port on descriptor 3. A command waits there for a line, and its port is then probed. */
const portOf = (control: Duplex, commandPort: number | undefined): Effect.Effect<number> =>
  Effect.async((resume) => {
    eachLine(control, (line) => /^listening \d+$/.test(line) && resume(Effect.succeed(Number(line.slice(10)))))
    control.resume()
    if (commandPort === undefined) return
    control.write("\n")
    const probe = Effect.promise(() => accepts(LOOPBACK, commandPort))
    resume(Effect.as(Effect.repeat(probe, { until: (listens) => listens, schedule: PROBES }), commandPort))
  })

/**
 * Starts a runtime with its own folder and its own process group, which a terminal's Ctrl-C does not reach, and waits
 * until it listens. When the Scope has closed, the processes and the folder are gone.
 */
export const openPod = (machine: Machine, environment: Environment): Effect.Effect<PodProcess, PodEnded, Scope.Scope> =>
  Effect.gen(function* () {
    const uid = randomUUID()
    const name = `${environment.metadata.name}-${randomBytes(3).toString("hex")}`
    const folders = foldersIn(join(machine.workDir, uid.slice(-12)))
    const launch = yield* Either.mapLeft(machine.launchOf(environment, name), unstarted)
    const from = launch.runtime === "command" ? 0 : launch.runtime === "node" ? machine.inspectPort : undefined
    // What resists goes with the whole work folder.
    yield* Effect.addFinalizer(() => Effect.ignore(Effect.tryPromise(() => rm(folders.folder, { recursive: true }))))
    const reserved = from === undefined ? undefined : yield* holdPort(from, machine.ports)
    const { control, end, ...running } = yield* spawnRuntime(launch, folders, machine.projectDir, reserved).pipe(
      Effect.flatMap((spawned) => supervise(spawned, machine.watchdog)),
      Effect.uninterruptible
    )
    running.output.onLine = (line) => machine.debug(`[${name}] ${line}`)
    const port = yield* portOf(control, launch.runtime === "command" ? reserved : undefined).pipe(
      Effect.raceFirst(Effect.flatMap(running.ended, Effect.fail)),
      Effect.timeoutFail({
        duration: LISTEN_PATIENCE_S * 1000,
        onTimeout: () => end("exited", `it did not listen on $PORT within ${LISTEN_PATIENCE_S} s`)
      })
    )
    const isOutdated = () => !isDeepStrictEqual(Either.merge(machine.launchOf(environment, name)), launch)
    const pod = { uid, name, namespace: environment.metadata.namespace, address: `${LOOPBACK}:${port}` }
    return { ...pod, ...folders, ...running, isOutdated }
  })

/** One build, from its wait for a pod to its result. */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as RcMap from "effect/RcMap"
import type { Build } from "../../domain/builds/decide.js"
import { appendLine, concat, EMPTY_LOG } from "../../domain/builds/log.js"
import type { Environment, Package } from "../../domain/objects/schemas.js"
import { BuilderPods, BuildFailed } from "../../services/BuilderPods.js"
import { clusterBuildSettings } from "../../services/settings/builds.js"
import { read } from "../../services/settings/Setting.js"
import { fifoSemaphore, type WithPermit } from "../util/fifoSemaphore.js"

export type Report = Pick<Build, "state" | "log" | "result">

/** A build that keeps losing its pod may be the cause after all. */
const ATTEMPTS_MAX = 3

/** Each report is a write to the Package, so a long build makes them less often. */
const reportDelayMs = (elapsedMs: number): number => Math.min(Math.max(500, Math.round(elapsedMs / 10)), 5_000)

/** The builds that wait for one Environment's pods. */
interface Line {
  readonly turn: WithPermit
  /** Each is told why there is no pod. */
  readonly waiters: Set<(why: string) => void>
  obstacle: string | undefined
  /** When the line last had a pod. Until then its builds did not wait for the builder, but for each other. */
  servedAtMs: number
}

/** Gives the function that builds a Package, reports while it does, and gives the last report. */
export const makeRunBuild = Effect.gen(function* () {
  const pods = yield* BuilderPods
  const { timeoutMs, buildsMax } = yield* read(clusterBuildSettings)
  const limit = `${Duration.format(timeoutMs)} (${clusterBuildSettings.timeoutMs.variable})`
  const permits = yield* Effect.makeSemaphore(buildsMax)
  // One build of each Environment at a time waits for a pod, and only then for a permit. So a builder that does not
  // start holds up no other, and Environments take turns.
  const lines = yield* RcMap.make({
    lookup: (_environment: string) =>
      Effect.sync((): Line => ({
        turn: fifoSemaphore(1),
        waiters: new Set(),
        obstacle: undefined,
        servedAtMs: 0
      }))
  })
  const within = (duration: number, message: () => string) =>
    Effect.timeoutFail({ duration, onTimeout: () => new BuildFailed({ message: message() }) })

  return Effect.fnUntraced(function* (pkg: Package, environment: Environment, onReport: (report: Report) => void) {
    let state: Build["state"] = "pending"
    let log = EMPTY_LOG
    let obstacle: string | undefined
    const note = (line: string): void => void (log = appendLine(log, line))

    const onBlocked = (why: string): void => {
      if (why !== obstacle) note(`waiting for a builder: ${why}`)
      obstacle = why
    }

    const awaitPod = Effect.fnUntraced(function* (line: Line, sinceMs: number) {
      const leftMs = Math.max(sinceMs, line.servedAtMs) + timeoutMs - (yield* Clock.currentTimeMillis)
      yield* pods
        .ready(environment, (why) => {
          line.obstacle = why
          for (const tell of line.waiters) tell(why)
        })
        .pipe(within(leftMs, () => `no builder was ready within ${limit}${obstacle ? `: ${obstacle}` : ""}`))
      line.obstacle = undefined
    })

    const buildOnce = Effect.fnUntraced(
      function* (claimed: Effect.Latch) {
        const pod = yield* pods.claim(environment, pkg)
        claimed.unsafeOpen()
        state = "running"
        note(`building in pod ${pod.name}`)
        onReport({ state, log })
        return yield* pod.build((more) => (log = concat(log, more)))
      },
      within(timeoutMs, () => `the build took longer than ${limit}`),
      Effect.scoped
    )

    const attempt = Effect.gen(function* () {
      const line = yield* RcMap.get(lines, `${environment.metadata.namespace}/${environment.metadata.name}`)
      const leave = Effect.sync(() => line.waiters.delete(onBlocked))
      const claimed = yield* Effect.makeLatch()
      const whenPermitted = Effect.flatMap(permits.withPermitsIfAvailable(1)(buildOnce(claimed)), (result) =>
        Effect.orElse(result, () => {
          note(`waiting for other builds: ${buildsMax} may run at once`)
          return permits.withPermits(1)(buildOnce(claimed))
        })
      )
      const takePod = Effect.fork(Effect.ensuring(whenPermitted, claimed.open)).pipe(
        Effect.zipLeft(claimed.await),
        Effect.ensuring(Effect.map(Clock.currentTimeMillis, (now) => (line.servedAtMs = now)))
      )
      const begin = Effect.zipRight(awaitPod(line, yield* Clock.currentTimeMillis), takePod)
      yield* Effect.addFinalizer(() => leave)
      line.waiters.add(onBlocked)
      if (line.obstacle !== undefined) onBlocked(line.obstacle)
      return yield* Fiber.join(yield* line.turn(Effect.zipLeft(begin, leave)))
    }).pipe(Effect.scoped)

    const keepReporting = Effect.gen(function* () {
      const began = yield* Clock.currentTimeMillis
      for (let reported = EMPTY_LOG; ; reported = log) {
        yield* Effect.sleep(reportDelayMs((yield* Clock.currentTimeMillis) - began))
        if (log !== reported) onReport({ state, log })
      }
    })

    let attempts = 0
    const mayRunAgain = ({ podLost, message }: BuildFailed): boolean => {
      if (!podLost || ++attempts === ATTEMPTS_MAX) return false
      note(`starting again: ${message}`)
      return true
    }
    return yield* Effect.retry(attempt, { while: mayRunAgain }).pipe(
      Effect.raceFirst(keepReporting),
      Effect.catchAllDefect((defect) => new BuildFailed({ message: `the executor failed: ${String(defect)}` })),
      Effect.match({
        onFailure: ({ message }): Report => ({ state: "failed", log: appendLine(log, message) }),
        onSuccess: (result): Report => ({ state: "succeeded", log, result })
      })
    )
  })
})

/** Follows a project's files, and hands over each state that has come to rest. */
import { existsSync, type FSWatcher, watch } from "node:fs"
import { basename } from "node:path"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Scope from "effect/Scope"
import type { Reading, SpecReader } from "./SpecReader.js"
import { type Concerns, isSameSurvey, looksUnfinished, type Survey } from "./survey.js"

const STEP_MS = 30
/** How long files must rest after one write, after several, and when they look half saved. */
const REST_MS = { whole: 0, busy: 250, unfinished: 800 }
/** When to stop waiting for rest: something may write a log into a packed folder for ever. */
const PATIENCE_MS = { whole: 1000, busy: 1000, unfinished: 10_000 }
const POLL_MS = 1000
/** Polling takes at most about one part in this many of a core. */
const POLL_SHARE = 50
const WATCHES_MAX = 2000

/** Events only bring the next look forward. Polling covers mounts that send none, and folders that got no watch. */
const makeWatches = (onEvent: () => void) => {
  const watchers = new Map<string, FSWatcher>()
  let concerns: Concerns = new Map()
  const drop = (folder: string): void => {
    watchers.get(folder)?.close()
    watchers.delete(folder)
  }
  const add = (folder: string): void => {
    const watcher = watch(folder, (_event, name) => {
      // A watch ends with its folder, and says so under the folder's own name.
      const gone = name === basename(folder)
      if (gone) drop(folder)
      if (gone || name === null || concerns.get(folder)?.some((concern) => concern(name))) onEvent()
    })
    watchers.set(
      folder,
      watcher.on("error", () => drop(folder))
    )
  }
  return (next: Concerns): void => {
    concerns = next
    for (const folder of watchers.keys()) if (!next.has(folder)) drop(folder)
    for (const folder of next.keys()) {
      if (!watchers.has(folder) && watchers.size < WATCHES_MAX) Either.try(() => add(folder))
    }
  }
}

const settle = (reader: SpecReader, served: Survey, changed: Survey): Effect.Effect<Reading> =>
  Effect.gen(function* () {
    const start = yield* Clock.currentTimeMillis
    let [latest, rested] = [changed, start]
    for (;;) {
      yield* Effect.sleep(STEP_MS)
      const now = yield* Clock.currentTimeMillis
      const next = yield* reader.survey(served, latest)
      const same = isSameSurvey(next, latest)
      if (!same) rested = now
      latest = next
      const state = looksUnfinished(next, served) ? "unfinished" : rested === start ? "whole" : "busy"
      const due = (same && now - rested >= REST_MS[state]) || now - start >= PATIENCE_MS[state]
      if (!due) continue
      const reading = yield* reader.pack(next)
      if (!reading.torn || now - start >= PATIENCE_MS.unfinished) return reading
    }
  })

const isIntact = ({ archives, torn }: Reading): boolean =>
  !torn && [...archives.values()].every((archive) => Either.isLeft(archive) || existsSync(archive.right.path))

/** Runs until the Scope closes. `afterLook` runs after every look, whether it found a change or not. */
export const follow = (
  reader: SpecReader,
  publish: (reading: Reading) => void,
  afterLook: Effect.Effect<void>
): Effect.Effect<void, never, Scope.Scope> =>
  Effect.gen(function* () {
    const stirred = Effect.unsafeMakeLatch()
    const watchOnly = makeWatches(() => stirred.unsafeOpen())
    yield* Effect.addFinalizer(() => Effect.sync(() => watchOnly(new Map())))
    let served = reader.first
    let pollMs = POLL_MS
    watchOnly(served.survey.concerns)

    const look = Effect.gen(function* () {
      yield* Effect.timeoutOption(stirred.await, pollMs)
      stirred.unsafeClose()
      const start = yield* Clock.currentTimeMillis
      const next = yield* reader.survey(served.survey)
      pollMs = Math.max(POLL_MS, ((yield* Clock.currentTimeMillis) - start) * POLL_SHARE)
      watchOnly(next.concerns)
      if (!isSameSurvey(next, served.survey) || !isIntact(served)) {
        served = yield* settle(reader, served.survey, next)
        watchOnly(served.survey.concerns)
        publish(served)
        // A folder's watch starts after its listing, so a write in between raised no event.
        stirred.unsafeOpen()
        pollMs = POLL_MS
      }
      yield* afterLook
    })

    yield* look.pipe(
      Effect.catchAllDefect((defect) => Effect.logError("the specs could not be read again", defect)),
      Effect.zipRight(Effect.sleep(STEP_MS)),
      Effect.forever,
      Effect.interruptible,
      Effect.forkScoped
    )
  })

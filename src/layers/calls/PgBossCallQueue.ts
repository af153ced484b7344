import { existsSync } from "node:fs"
import { resolve } from "node:path"
import * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { CallSource } from "../../domain/calls/call.js"
import { type CallChange, CallQueue } from "../../services/CallQueue.js"
import type { Problems } from "../../services/Problems.js"
import { callQueueSettings } from "../../services/settings/calls.js"
import { read } from "../../services/settings/Setting.js"
import { makeListeners } from "../util/listeners.js"
import { makeBacklogs } from "./pgBoss/backlogs.js"
import { openEmbedded } from "./pgBoss/embedded.js"
import { functionOf } from "./pgBoss/jobs.js"
import { openPostgres } from "./pgBoss/postgres.js"
import { makeReading, selector, valuesOf } from "./pgBoss/reading.js"
import { makeRunning } from "./pgBoss/running.js"
import { keepOpen, type Place } from "./pgBoss/session.js"
import { statements } from "./pgBoss/statements.js"
import { announce, makeStoring } from "./pgBoss/storing.js"

export interface QueueOptions {
  /** Where PGlite keeps the queue, unless `EFFISSION_QUEUE_URL` is set. A function is asked again as it opens. */
  readonly folder: string | (() => string)
  /** Leaves a folder that does not exist to the first write. */
  readonly lazy?: boolean
}

/** The URL is never shown, since it may hold a password. */
const BAD_URL = ConfigError.InvalidData(
  [],
  `${callQueueSettings.queueUrl.variable} must be like postgres://user:password@host:5432/database, with any /, # or ? in the password percent-encoded`
)

const sessionsOf = (url: string, { folder, lazy = false }: QueueOptions) => {
  if (url === "") {
    const pathOf = (): string => resolve(typeof folder === "string" ? folder : folder())
    const inFolder = (path: string): Place => ({ where: `in ${path}`, open: openEmbedded(path) })
    return keepOpen(() => inFolder(pathOf()), !lazy || existsSync(pathOf()))
  }
  if (!/^postgres(ql)?:\/\//.test(url) || !URL.canParse(url)) return Effect.fail(BAD_URL)
  const { host, pathname } = new URL(url)
  return keepOpen(() => ({ where: `at ${host}${pathname}`, open: openPostgres(url) }), true)
}

const make = Effect.fnUntraced(function* (options: QueueOptions) {
  const { queueUrl, waitingMax, ...keeping } = yield* read(callQueueSettings)
  const url = queueUrl.trim()
  const shared = url !== ""
  const sessions = yield* sessionsOf(url, options)
  const { emit, subscribe } = makeListeners<CallChange>()
  const backlogs = makeBacklogs(sessions, shared)
  const parts = { sessions, backlogs, emit }
  const select = selector(sessions)

  return CallQueue.of({
    shared,
    subscribe,
    ...makeReading(sessions),
    ...(yield* makeStoring(parts, waitingMax)),
    ...(yield* makeRunning(parts, { shared, ...keeping })),
    retry: (filter) =>
      Effect.map(
        select<{ id: string; queue: string; source: CallSource | null }>(statements.retry, valuesOf(filter)),
        (rows) => {
          for (const { id, queue, source } of rows) {
            announce(parts, { id, function: functionOf(queue), source: source ?? undefined })
          }
          return rows.length
        }
      ),
    purge: (filter) =>
      Effect.map(select<{ count: number }>(statements.purge, valuesOf(filter)), ([row]) => {
        backlogs.forget()
        return row?.count ?? 0
      })
  })
})

/**
 * The queue on pg-boss. It opens in the background, and again whenever it is lost, so the Layer is built at once and
 * fails only for a bad setting. No database code is loaded before it opens.
 */
export const PgBossCallQueue = (options: QueueOptions): Layer.Layer<CallQueue, ConfigError.ConfigError, Problems> =>
  Layer.scoped(CallQueue, make(options))

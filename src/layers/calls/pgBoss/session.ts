import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Runtime from "effect/Runtime"
import type * as Scope from "effect/Scope"
import type { PgBoss } from "pg-boss"
import { QueueUnavailable } from "../../../domain/calls/call.js"
import { Problems } from "../../../services/Problems.js"
import { fifoSemaphore, type WithPermit } from "../../util/fifoSemaphore.js"
import { attempt, type Database, loadEngine, rowsOf } from "./Database.js"
import { checkFormat, FORMAT } from "./format.js"
import { SCHEMA, statements } from "./statements.js"

/** pg-boss, started on an open database. */
export interface Session {
  readonly db: Database
  readonly boss: PgBoss
  /** Makes a function's queue, unless it is known to exist. Not within a transaction. */
  readonly ensureQueue: (name: string) => Promise<void>
}

/** A dead worker's calls are freed after this and the next look, so within 35 s. */
export const HEARTBEAT_SECONDS = 20
const LOOK_SECONDS = 5

const INT_MAX = 2 ** 31 - 1

const start = Effect.fnUntraced(function* (db: Database) {
  const { PgBoss } = yield* loadEngine
  const formatOf = attempt(async () => {
    const [table] = await rowsOf<{ found: boolean }>(db, statements.hasFormat)
    return table?.found ? ((await rowsOf<{ version: string }>(db, statements.format))[0]?.version ?? "") : undefined
  })
  const format = yield* formatOf
  yield* checkFormat(format ?? FORMAT)

  const lookSeconds = db.shared ? LOOK_SECONDS : 300
  const boss = new PgBoss({
    db,
    backend: db.shared ? "postgres" : "pglite",
    schema: SCHEMA,
    superviseIntervalSeconds: lookSeconds,
    monitorIntervalSeconds: lookSeconds,
    maintenanceIntervalSeconds: 300,
    flowIntervalSeconds: 3600,
    schedule: false,
    registerInstance: false,
    reindex: db.shared,
    monitorVacuum: false,
    openTelemetry: { enabled: false }
  })
  const runFork = Runtime.runFork(yield* Effect.runtime())
  boss.on("error", ({ message }) => runFork(Effect.logWarning(`the upkeep of the queue failed: ${message}`)))
  // Its timers stop at once. The rest waits for the database, which may be frozen.
  yield* Effect.addFinalizer(() => Effect.sync(() => void boss.stop({ graceful: false }).catch(() => {})))
  yield* attempt(async () => {
    await boss.start()
    if (format === undefined) await db.executeSql(statements.install(FORMAT))
    if (!db.shared) await db.executeSql(statements.recover)
  })

  const queues = new Set<string>()
  const ensureQueue = async (name: string): Promise<void> => {
    if (queues.has(name)) return
    // When a call is given up, and when it is tried again, is decided by its policy and never by pg-boss.
    await boss.createQueue(name, {
      policy: "exclusive",
      retryLimit: INT_MAX,
      retentionSeconds: INT_MAX,
      expireInSeconds: 14 * 86_400,
      ...(db.shared && { heartbeatSeconds: HEARTBEAT_SECONDS })
    })
    queues.add(name)
  }
  return { db, boss, ensureQueue } satisfies Session
})

export interface Sessions {
  /** Whether anything has asked for the database yet. */
  readonly isWanted: () => boolean
  /** Waits for the first opening, and for a connection. While the database is down it fails at once. */
  readonly use: <A>(work: (session: Session) => Promise<A>) => Effect.Effect<A, QueueUnavailable>
  /** Fails as soon as the database is seen to be down, where `use` would wait out a statement that was under way. */
  readonly promptly: <A, E>(work: Effect.Effect<A, E>) => Effect.Effect<A, E | QueueUnavailable>
}

export interface Place {
  /** For messages: `in /some/folder`. */
  readonly where: string
  readonly open: Effect.Effect<Database, QueueUnavailable, Scope.Scope>
}

const REOPEN_MS = { least: 250, most: 5000 }

/** Keeps a database open, once it is wanted, for as long as the Scope. While it is not, that is a problem. */
export const keepOpen = Effect.fnUntraced(function* (locate: () => Place, atOnce: boolean) {
  const problems = yield* Problems
  const wanted = yield* Effect.makeLatch(atOnce)
  const tried = yield* Effect.makeLatch()
  let place: Place | undefined
  const placeOf = (): Place => (place ??= locate())
  const explain = ({ message }: QueueUnavailable) =>
    new QueueUnavailable({ message: `the queue ${placeOf().where}: ${message}` })
  const closed = new QueueUnavailable({ message: "the queue has closed" })
  let isWanted = atOnce
  let current: { readonly session: Session; readonly withConnection: WithPermit } | QueueUnavailable = closed
  let nextLoss = yield* Deferred.make<never, QueueUnavailable>()
  let pauseMs = REOPEN_MS.least

  const fail = Effect.fnUntraced(function* (error: QueueUnavailable) {
    const loss = nextLoss
    current = error
    nextLoss = yield* Deferred.make<never, QueueUnavailable>()
    yield* Deferred.fail(loss, error)
    yield* tried.open
  })

  const serve = Effect.gen(function* () {
    const db = yield* placeOf().open
    const session = yield* Effect.raceFirst(start(db), db.lost)
    current = { session, withConnection: fifoSemaphore(db.connections) }
    pauseMs = REOPEN_MS.least
    problems.set("queue", [])
    yield* tried.open
    return yield* db.lost
  }).pipe(
    Effect.catchAll((cause) => {
      const error = explain(cause)
      const message = `asynchronous calls are refused, and none is run, since ${error.message}`
      problems.set("queue", [{ kind: "", namespace: "", name: "", severity: "error", message }])
      return fail(error)
    }),
    Effect.scoped
  )
  const pause = Effect.suspend(() => Effect.sleep((pauseMs = Math.min(pauseMs * 2, REOPEN_MS.most))))
  yield* Effect.zipRight(wanted.await, Effect.forever(Effect.zipRight(serve, pause))).pipe(
    Effect.interruptible,
    Effect.forkScoped
  )
  yield* Effect.addFinalizer(() => fail(closed))

  const opened = Effect.suspend(() => {
    isWanted = true
    wanted.unsafeOpen()
    return Effect.flatMap(tried.await, () => (current instanceof QueueUnavailable ? current : Effect.succeed(current)))
  })

  return {
    isWanted: () => isWanted,
    use: (work) =>
      Effect.flatMap(opened, ({ session, withConnection }) =>
        withConnection(
          Effect.mapError(
            attempt(() => work(session)),
            explain
          )
        )
      ),
    promptly: (work) => Effect.flatMap(opened, () => Effect.raceFirst(work, Deferred.await(nextLoss)))
  } satisfies Sessions
})

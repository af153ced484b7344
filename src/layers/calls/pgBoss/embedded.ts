import { existsSync } from "node:fs"
import { mkdir, readFile, rm, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { Worker } from "node:worker_threads"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Db } from "pg-boss"
import type { QueueUnavailable } from "../../../domain/calls/call.js"
import { packageFile } from "../../util/packageFile.js"
import type { Reply, Request, Start } from "./bundles/pglite.js"
import { attempt, type Database, inTransaction } from "./Database.js"
import { lockFolder } from "./folderLock.js"
import { checkFormat, FORMAT } from "./format.js"
import { statements } from "./statements.js"

/** PGlite has no autovacuum, and every change to a call leaves a dead row in the way of the next. */
const VACUUM_AFTER_STATEMENTS = 1000

const startThread = (workerData: Start) => {
  // The host's own flags, such as --inspect or a loader, are not for this thread.
  const thread = new Worker(packageFile("dist/queue/pglite.mjs"), { workerData, execArgv: [] })
  let failure: Error | undefined
  let waiting: ((reply: Reply | Error) => void) | undefined
  const ended = new Promise<Error>((resolve) =>
    thread
      .on("message", (reply: Reply) => waiting?.(reply))
      .on("error", (error) => (failure = new Error(`the database has failed: ${error.message}`)))
      .on("exit", () => {
        failure ??= new Error("the database has closed")
        waiting?.(failure)
        resolve(failure)
      })
  )
  const post = (request: Request): void => thread.postMessage(request)
  const direct: Db = {
    executeSql: async (text, values) => {
      post({ text, values })
      const reply = failure ?? (await new Promise<Reply | Error>((resolve) => (waiting = resolve)))
      if ("rows" in reply) return reply
      throw reply instanceof Error ? reply : Object.assign(new Error(reply.message), reply)
    }
  }

  // There is one connection, so a transaction must have it to itself.
  let last: Promise<unknown> = Promise.resolve()
  // Soon after the start too, or a queue that is only ever open briefly would get none.
  let untilVacuum = VACUUM_AFTER_STATEMENTS / 10
  const vacuumIfDue = async (): Promise<void> => {
    if (--untilVacuum > 0) return
    untilVacuum = VACUUM_AFTER_STATEMENTS
    // It is only upkeep. A database that is broken fails the next statement too.
    await direct.executeSql(statements.vacuum).catch(() => {})
  }
  const inTurn = <A>(work: () => Promise<A>): Promise<A> => {
    const result = last.then(work)
    last = result.then(vacuumIfDue, () => {})
    return result
  }

  const database: Database = {
    shared: false,
    connections: 1,
    executeSql: (text, values) => inTurn(() => direct.executeSql(text, values)),
    transaction: (work) => inTurn(() => inTransaction(direct, work)),
    lost: attempt(async () => Promise.reject(await ended))
  }
  const close = () =>
    inTurn(() => {
      post(null)
      return ended
    })
  return { database, close }
}

/** PGlite in a folder, which is made if need be. */
export const openEmbedded = (folder: string): Effect.Effect<Database, QueueUnavailable, Scope.Scope> =>
  Effect.gen(function* () {
    const [data, format, unfinished] = [join(folder, "data"), join(folder, "format"), join(folder, "unfinished")]
    // It holds callers' requests.
    yield* attempt(() => mkdir(folder, { recursive: true, mode: 0o700 }))
    yield* lockFolder(folder)
    // A first start that was killed leaves half a database, which no call has yet been stored in.
    const isNew = existsSync(unfinished) || !(existsSync(data) || existsSync(format))
    if (isNew) {
      yield* attempt(async () => {
        await writeFile(unfinished, "")
        await rm(data, { recursive: true, force: true })
        await writeFile(join(folder, ".gitignore"), "*\n")
        await writeFile(format, `${FORMAT}\n`)
      })
    }
    yield* checkFormat((yield* attempt(() => readFile(format, "utf8"))).trim())
    const { database } = yield* Effect.acquireRelease(
      attempt(async () => Promise.resolve(startThread({ folder: data, isNew }))),
      ({ close }) => Effect.promise(close)
    )
    yield* attempt(() => database.executeSql("SELECT 1"))
    if (isNew) yield* attempt(() => rm(unfinished))
    return database
  })

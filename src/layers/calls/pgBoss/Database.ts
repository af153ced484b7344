import { pathToFileURL } from "node:url"
import * as Effect from "effect/Effect"
import type { Db } from "pg-boss"
import { QueueUnavailable } from "../../../domain/calls/call.js"
import { messageOf } from "../../../domain/util/thrown.js"
import { packageFile } from "../../util/packageFile.js"
import type * as Engine from "./bundles/engine.js"

/** PostgreSQL or PGlite. It speaks in promises, since pg-boss calls it. */
export interface Database extends Db {
  readonly shared: boolean
  /** How many statements it runs at once. */
  readonly connections: number
  readonly transaction: <A>(work: (db: Db) => Promise<A>) => Promise<A>
  /** Fails when it has ended, or has stopped answering. */
  readonly lost: Effect.Effect<never, QueueUnavailable>
}

/** A refused connection to a name with two addresses is an AggregateError with no message. */
export const unavailable = (error: unknown): QueueUnavailable =>
  new QueueUnavailable({ message: messageOf(error instanceof AggregateError ? error.errors[0] : error) })

export const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, QueueUnavailable> =>
  Effect.tryPromise({ try: work, catch: unavailable })

export const rowsOf = async <Row>(db: Db, text: string, values?: Array<unknown>): Promise<Array<Row>> =>
  (await db.executeSql(text, values)).rows as Array<Row>

export const inTransaction = async <A>(db: Db, work: (db: Db) => Promise<A>): Promise<A> => {
  await db.executeSql("BEGIN")
  try {
    const result = await work(db)
    await db.executeSql("COMMIT")
    return result
  } catch (error) {
    // The first error is the cause. If this fails too, the connection is gone, and its transaction with it.
    await db.executeSql("ROLLBACK").catch(() => {})
    throw error
  }
}

/** A bundle of its own, also for the library: pg-boss declares a later Node.js than we need, and it runs on. */
export const loadEngine: Effect.Effect<typeof Engine, QueueUnavailable> = attempt(
  () => import(pathToFileURL(packageFile("dist/queue/engine.mjs")).href) as Promise<typeof Engine>
)

import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { Pool, PoolClient, QueryResult } from "pg"
import type { Db } from "pg-boss"
import type { QueueUnavailable } from "../../../domain/calls/call.js"
import { attempt, type Database, inTransaction, loadEngine } from "./Database.js"

const CONNECTIONS = 8
/** A server that takes longer over `SELECT 1` counts as down, so that callers are refused and not kept waiting. */
const ANSWER_MS = 3000
const STATEMENT_MS = 60_000

const dbOf = (client: Pool | PoolClient): Db => ({
  executeSql: async (text, values) => {
    // A script of several statements gives a result for each.
    const results: Array<QueryResult<object>> = [await client.query(text, values)].flat()
    return { rows: results.flatMap(({ rows }) => rows) }
  }
})

const ignore = (): void => {}

export const openPostgres = (url: string): Effect.Effect<Database, QueueUnavailable, Scope.Scope> =>
  Effect.gen(function* () {
    const { Pool } = yield* loadEngine
    const openPool = (max: number, timeoutMs: number) =>
      Effect.acquireRelease(
        // A connection that breaks also fails the statement that uses it, which is where it is reported.
        Effect.sync(() =>
          new Pool({
            connectionString: url,
            application_name: "effission",
            max,
            keepAlive: true,
            connectionTimeoutMillis: timeoutMs,
            query_timeout: timeoutMs,
            allowExitOnIdle: true
          })
            .on("error", ignore)
            .on("connect", (client) => client.on("error", ignore))
        ),
        // Not awaited, since a frozen server never lets it finish.
        (pool) => Effect.sync(() => void pool.end().catch(ignore))
      )
    const probe = yield* openPool(1, ANSWER_MS)
    const ping = attempt(() => probe.query("SELECT 1"))
    yield* ping
    // Two more for pg-boss's own upkeep.
    const pool = yield* openPool(CONNECTIONS + 2, STATEMENT_MS)

    return {
      ...dbOf(pool),
      shared: true,
      connections: CONNECTIONS,
      transaction: async (work) => {
        const client = await pool.connect()
        const result = inTransaction(dbOf(client), work)
        // After a timeout the statement may still be running, so that connection is not used again.
        await result.then(
          () => client.release(),
          () => client.release(true)
        )
        return result
      },
      lost: Effect.zipRight(Effect.schedule(ping, Schedule.spaced(500)), Effect.never)
    }
  })

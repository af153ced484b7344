import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import {
  type Accepted,
  type NewCall,
  type QueueFull,
  queueFull,
  queueOf,
  type QueueUnavailable
} from "../../../domain/calls/call.js"
import type { CallChange, CallQueue, RecordSwap } from "../../../services/CallQueue.js"
import type { Backlogs } from "./backlogs.js"
import { batched } from "./batched.js"
import { rowsOf } from "./Database.js"
import { earlierOf, insertJobs } from "./jobs.js"
import type { Sessions } from "./session.js"
import { statements } from "./statements.js"

export interface Parts {
  readonly sessions: Sessions
  readonly backlogs: Backlogs
  readonly emit: (change: CallChange) => void
}

/** Tells of a call that is now stored. */
export const announce = (
  { backlogs, emit }: Parts,
  { id, function: fn, source }: Pick<NewCall, "id" | "function" | "source">
): void => {
  backlogs.change(queueOf(fn), 1)
  emit({ id, function: fn, source, settlement: undefined })
}

type Result = Exit.Exit<Accepted, QueueFull | QueueUnavailable>

const byQueue = (calls: ReadonlyArray<NewCall>) => Object.entries(Arr.groupBy(calls, (call) => queueOf(call.function)))

/** Thrown to roll a transaction back. */
const OVERFLOW = new Error("the queue is full")

export const makeStoring = Effect.fnUntraced(function* (parts: Parts, waitingMax: number) {
  const { sessions, backlogs } = parts

  /** A full queue still answers a duplicate with its id. */
  const storeIn = Effect.fnUntraced(function* (queue: string, calls: ReadonlyArray<NewCall>) {
    const results = new Map<NewCall, Result>()
    for (let rest = calls; rest.length > 0;) {
      const room = waitingMax - (yield* backlogs.sizeOf(queue))
      const some = room > 0 ? rest.slice(0, room) : rest
      rest = rest.slice(some.length)
      yield* sessions.use(async (session) => {
        await session.ensureQueue(queue)
        const inserted = room > 0 ? await insertJobs(session, session.db, some) : []
        for (const [at, call] of some.entries()) {
          const accepted = inserted[at] ?? (await earlierOf(session.db, call))
          if (accepted?.duplicate === false) announce(parts, call)
          results.set(call, accepted ? Exit.succeed(accepted) : Exit.fail(queueFull(call.function, waitingMax)))
        }
      })
    }
    return results
  })

  const store = yield* batched(
    (call: NewCall) => call.request.body.length,
    Effect.fnUntraced(function* (calls) {
      const stored = yield* Effect.forEach(
        byQueue(calls),
        ([queue, some]) => Effect.map(Effect.exit(storeIn(queue, some)), (exit) => [queue, exit] as const),
        { concurrency: 4 }
      )
      const exits = new Map(stored)
      return calls.map((call): Result =>
        Exit.flatMap(
          exits.get(queueOf(call.function)) as (typeof stored)[number][1],
          (results) => results.get(call) as Result
        )
      )
    })
  )

  const swapRecord = Effect.fnUntraced(function* ({ key, expected, value, calls = [] }: RecordSwap) {
    const groups = yield* Effect.forEach(byQueue(calls), ([queue, some]) =>
      Effect.map(backlogs.sizeOf(queue), (size) => ({ queue, some, room: waitingMax - size }))
    )
    let full: QueueFull | undefined
    const swapped = sessions.use(async (session) => {
      for (const { queue } of groups) await session.ensureQueue(queue)
      const accepted = new Map<NewCall, Accepted>()
      const isSwapped = await session.db.transaction(async (db) => {
        await db.executeSql(statements.lockRecord, [key])
        if ((await rowsOf<{ value: string }>(db, statements.record, [key]))[0]?.value !== expected) return false
        if (value === undefined) await db.executeSql(statements.deleteRecord, [key])
        else await db.executeSql(statements.putRecord, [key, value])
        for (const { some, room } of groups) {
          const results = await insertJobs(session, db, some)
          const added = results.flatMap(({ id, duplicate }) => (duplicate ? [] : id))
          if (added.length > Math.max(0, room)) {
            full = queueFull(some[0].function, waitingMax)
            throw OVERFLOW
          }
          if (added.length > 1) await db.executeSql(statements.keepOrder, [added])
          for (const [call, result] of Arr.zip(some, results)) accepted.set(call, result)
        }
        return true
      })
      for (const [call, { duplicate }] of accepted) if (!duplicate) announce(parts, call)
      return isSwapped ? Option.some(calls.flatMap((call) => accepted.get(call) ?? [])) : Option.none()
    })
    return yield* Effect.mapError(swapped, (error) => full ?? error)
  })

  return { enqueue: (call) => sessions.promptly(store(call)), swapRecord } satisfies Partial<CallQueue["Type"]>
})

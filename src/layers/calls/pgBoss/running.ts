import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schedule from "effect/Schedule"
import { type NewCall, queueOf } from "../../../domain/calls/call.js"
import type { Settlement, TakenCall } from "../../../domain/calls/outcome.js"
import type { CallQueue } from "../../../services/CallQueue.js"
import { batched } from "./batched.js"
import { type Ending, insertJobs, settleJobs, takenOf } from "./jobs.js"
import { HEARTBEAT_SECONDS } from "./session.js"
import { announce, type Parts } from "./storing.js"

export interface Keeping {
  readonly shared: boolean
  readonly keepResultsMs: number
  readonly keepDeadMs: number
}

const UNDECODABLE: Settlement = {
  state: "dead",
  attempted: false,
  deadReason: "undecodable",
  cause: { reason: "undecodable", message: "what is stored is no call of this format" }
}

/** Takes and settles. pg-boss's `work` is not used: it would poll, and knows nothing of a function's slots. */
export const makeRunning = Effect.fnUntraced(function* (parts: Parts, { shared, keepResultsMs, keepDeadMs }: Keeping) {
  const { sessions, backlogs, emit } = parts
  /** One whose taking was never answered is not among these, so its heartbeat ends and it is freed. */
  const held = new Set<TakenCall>()

  const beat = Effect.suspend(() =>
    Effect.forEach(Object.entries(Arr.groupBy(held, (call) => queueOf(call.function))), ([queue, calls]) => {
      const attempts = calls.map(({ id, attempt }) => ({ id, retryCount: attempt - 1 }))
      return Effect.ignore(sessions.promptly(sessions.use(({ boss }) => boss.touch(queue, attempts))))
    })
  )
  if (shared) {
    yield* Effect.schedule(beat, Schedule.spaced(HEARTBEAT_SECONDS * 200)).pipe(Effect.interruptible, Effect.forkScoped)
  }

  const take: CallQueue["Type"]["take"] = (fn, count) =>
    Effect.suspend(() => {
      if (!sessions.isWanted()) return Effect.succeed([])
      return sessions.use(async ({ boss, db, ensureQueue }) => {
        await ensureQueue(queueOf(fn))
        const calls: Array<TakenCall> = []
        for (let batchSize = count; batchSize > 0;) {
          const unread: Array<Ending> = []
          for (const job of await boss.fetch<unknown>(queueOf(fn), { batchSize, includeMetadata: true })) {
            const call = takenOf(job)
            if (call !== undefined) calls.push(call)
            else
              unread.push({
                call: { id: job.id, attempt: job.retryCount + 1 },
                settlement: UNDECODABLE,
                keepMs: keepDeadMs
              })
          }
          batchSize = unread.length
          if (batchSize > 0) backlogs.change(queueOf(fn), -(await settleJobs(db, unread)).size)
        }
        for (const call of calls) held.add(call)
        return calls.sort((a, b) => b.ageMs - a.ageMs)
      })
    })

  const settleAlone = yield* batched(
    ({ settlement }: Ending) => settlement.response?.body.length ?? 0,
    (endings) =>
      sessions.use(async ({ db }) => {
        const settled = await settleJobs(db, endings)
        return endings.map(({ call }) => Exit.succeed(settled.has(call.id)))
      })
  )

  const settleWith = (ending: Ending, next: NewCall) =>
    sessions.use(async (session) => {
      await session.ensureQueue(queueOf(next.function))
      const isSettled = await session.db.transaction(async (db) => {
        if ((await settleJobs(db, [ending])).size === 0) return false
        await insertJobs(session, db, [next])
        return true
      })
      if (isSettled) announce(parts, next)
      return isSettled
    })

  const settle: CallQueue["Type"]["settle"] = (call, settlement) => {
    const { state, next } = settlement
    const ending = { call, settlement, keepMs: state === "dead" ? keepDeadMs : keepResultsMs }
    return Effect.map(sessions.promptly(next ? settleWith(ending, next) : settleAlone(ending)), (isSettled) => {
      held.delete(call)
      if (!isSettled) {
        // It may have been settled by an earlier try, whose answer was lost.
        backlogs.forget()
        return false
      }
      if (state !== "queued") backlogs.change(queueOf(call.function), -1)
      emit({ id: call.id, function: call.function, source: call.source, settlement })
      return true
    })
  }

  return { take, settle }
})

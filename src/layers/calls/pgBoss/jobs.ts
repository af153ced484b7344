/** Calls as pg-boss's jobs, and back. */
import { createHash } from "node:crypto"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Db, JobWithMetadata } from "pg-boss"
import { type Accepted, CallCause, NewCall, queueOf } from "../../../domain/calls/call.js"
import { type Settlement, type TakenCall, WORKER_LOST } from "../../../domain/calls/outcome.js"
import type { ObjectName } from "../../../domain/objects/schemas.js"
import { rowsOf } from "./Database.js"
import type { Session } from "./session.js"
import { statements } from "./statements.js"

export const functionOf = (queue: string): ObjectName => {
  const [namespace = "", name = ""] = queue.split("/")
  return { namespace, name }
}

/** Effect's Schema does this in JavaScript, which takes tens of milliseconds for a large body. */
const base64Of = ({ buffer, byteOffset, length }: Uint8Array): string =>
  Buffer.from(buffer, byteOffset, length).toString("base64")

export const withBytes = <A extends { readonly body: string }>(stored: A): Omit<A, "body"> & { body: Uint8Array } => ({
  ...stored,
  body: Buffer.from(stored.body, "base64")
})

const { policy, request, source, depth } = NewCall.fields
const readData = Schema.decodeUnknownOption(
  Schema.Struct({ policy, source, depth, request: Schema.Struct({ ...request.fields, body: Schema.String }) })
)
const readOutput = Schema.decodeUnknownOption(Schema.Struct({ cause: CallCause }))

/** The queue's policy allows one unsettled job for each key, so a call with none gets its id. */
const keyOf = ({ id, dedupKey }: NewCall): string =>
  dedupKey === undefined ? id : createHash("sha256").update(dedupKey).digest("hex")

const jobOf = (call: NewCall) => {
  const { id, policy, source, depth, request } = call
  return {
    id,
    singletonKey: keyOf(call),
    data: { policy, source, depth, request: { ...request, body: base64Of(request.body) } }
  }
}

/** Undefined if what is stored is no call. */
export const takenOf = (job: JobWithMetadata<unknown>): TakenCall | undefined => {
  const data = Option.getOrUndefined(readData(job.data))
  const output = job.output as object | null
  return (
    data && {
      ...data,
      id: job.id,
      function: functionOf(job.name),
      request: withBytes(data.request),
      attempt: job.retryCount + 1,
      ageMs: job.startedOn.getTime() - job.createdOn.getTime(),
      cause: output !== null && "value" in output ? WORKER_LOST : Option.getOrUndefined(readOutput(output))?.cause
    }
  )
}

/** The call with this id, or the unsettled one with this key. */
export const earlierOf = async (db: Db, call: NewCall): Promise<Accepted | undefined> => {
  const [row] = await rowsOf<{ id: string }>(db, statements.earlier, [queueOf(call.function), call.id, keyOf(call)])
  return row && { id: row.id, duplicate: true }
}

/** The calls are of one function, whose queue exists. */
export const insertJobs = async (
  { boss }: Session,
  db: Db,
  calls: ReadonlyArray<NewCall>
): Promise<Array<Accepted>> => {
  const insert = async (some: ReadonlyArray<NewCall>): Promise<Set<string>> => {
    const jobs = [...new Map(some.map((call) => [call.id, call])).values()].map(jobOf)
    return new Set(some[0] && (await boss.insert(queueOf(some[0].function), jobs, { db, returnId: true })))
  }
  const stored = await insert(calls)
  // pg-boss does not say which job was in the way, and that one may have settled since.
  const outcomeOf = async (call: NewCall, inserted: Set<string>): Promise<Accepted> =>
    inserted.delete(call.id)
      ? { id: call.id, duplicate: false }
      : ((await earlierOf(db, call)) ?? outcomeOf(call, await insert([call])))
  const accepted: Array<Accepted> = []
  for (const call of calls) accepted.push(await outcomeOf(call, stored))
  return accepted
}

export interface Ending {
  readonly call: Pick<TakenCall, "id" | "attempt">
  readonly settlement: Settlement
  readonly keepMs: number
}

const JOB_STATES = { queued: "retry", succeeded: "completed", dead: "failed" } as const

/** PostgreSQL's JSON holds no NUL and no half of a surrogate pair, and a function's answer may have both. */
const storable = (text: string): string => Buffer.from(text).toString().replaceAll("\0", "\ufffd")

/** Gives the ids of those that were still the attempt's. */
export const settleJobs = async (db: Db, endings: ReadonlyArray<Ending>): Promise<Set<string>> => {
  const rows = endings.map(({ call, settlement, keepMs }) => {
    const { state, attempted, delayMs = 0, deadReason, cause, response } = settlement
    const output = {
      deadReason,
      cause: cause && { ...cause, message: storable(cause.message) },
      response: response && { ...response, body: base64Of(response.body) }
    }
    const keepSeconds = Math.min(Math.ceil(keepMs / 1000), 2 ** 31 - 1)
    return { id: call.id, attempt: call.attempt, state: JOB_STATES[state], attempted, delayMs, keepSeconds, output }
  })
  const settled = await rowsOf<{ id: string }>(db, statements.settle, [JSON.stringify(rows), rows.map(({ id }) => id)])
  return new Set(settled.map(({ id }) => id))
}

import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import {
  type CallFilter,
  type CallRequest,
  type CallResponse,
  type CallState,
  type CallSummary,
  isCallId,
  type QueueUnavailable
} from "../../../domain/calls/call.js"
import { countsOf } from "../../../domain/calls/counts.js"
import type { CallQueue } from "../../../services/CallQueue.js"
import { rowsOf } from "./Database.js"
import { functionOf, withBytes } from "./jobs.js"
import type { Sessions } from "./session.js"
import { statements } from "./statements.js"

type Stored<A> = Omit<A, "body"> & { readonly body: string }
type StoredCall = Omit<CallSummary, "function"> & { readonly queue: string; readonly response?: Stored<CallResponse> }

interface CountRow {
  readonly queue: string
  readonly state: CallState
  readonly reason: string | null
  readonly message: string
  readonly count: number
  readonly queuedAt: number
}

const statusOf = ({ queue, response, ...summary }: StoredCall) => ({
  ...summary,
  function: functionOf(queue),
  ...(response && { response: withBytes(response) })
})

/** Runs a statement. A queue that nothing has been stored in is empty, and is not opened to see that. */
export const selector =
  ({ use, isWanted }: Sessions) =>
  <Row>(text: string, values?: Array<unknown>): Effect.Effect<Array<Row>, QueueUnavailable> =>
    Effect.suspend(() => (isWanted() ? use(({ db }) => rowsOf<Row>(db, text, values)) : Effect.succeed([])))

const NO_ID = "00000000-0000-0000-0000-000000000000"
const idOf = (text: string): string => (isCallId(text) ? text : NO_ID)

export const valuesOf = ({ id, namespace, name, state }: CallFilter): Array<unknown> => [
  id === undefined ? null : idOf(id),
  namespace ?? null,
  name ?? null,
  state ?? null
]

export const makeReading = (
  sessions: Sessions
): Pick<CallQueue["Type"], "get" | "requestOf" | "list" | "counts" | "due" | "records"> => {
  const select = selector(sessions)
  return {
    get: (id) =>
      Effect.suspend(() => {
        const found = select<{ call: StoredCall }>(statements.get, [idOf(id)])
        return sessions.isWanted() ? sessions.promptly(found) : found
      }).pipe(Effect.map(([row]) => Option.fromNullable(row && statusOf(row.call)))),
    requestOf: (id) =>
      Effect.map(select<{ request: Stored<CallRequest> | null }>(statements.request, [idOf(id)]), ([row]) =>
        Option.map(Option.fromNullable(row?.request), withBytes)
      ),
    list: (filter, limit) =>
      Effect.map(select<{ call: StoredCall }>(statements.list, [...valuesOf(filter), limit]), (rows) =>
        rows.map(({ call }) => statusOf(call))
      ),
    counts: Effect.map(select<CountRow>(statements.counts), (rows) =>
      countsOf(
        rows.map(({ queue, reason, message, ...row }) => ({
          ...row,
          function: functionOf(queue),
          cause: reason === null ? undefined : { reason, message }
        }))
      )
    ),
    due: Effect.map(select<{ queue: string; inMs: number }>(statements.due), (rows) =>
      rows.map(({ queue, inMs }) => ({ function: functionOf(queue), inMs }))
    ),
    records: (prefix) =>
      Effect.map(
        select<{ key: string; value: string }>(statements.records, [prefix]),
        (rows) => new Map(rows.map(({ key, value }) => [key, value]))
      )
  }
}

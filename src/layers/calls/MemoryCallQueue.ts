import type * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import {
  type Accepted,
  type CallFilter,
  type CallStatus,
  isSettled,
  type NewCall,
  type QueueFull,
  queueFull,
  queueOf
} from "../../domain/calls/call.js"
import { countsOf } from "../../domain/calls/counts.js"
import type { TakenCall } from "../../domain/calls/outcome.js"
import type { ObjectName } from "../../domain/objects/schemas.js"
import { type CallChange, CallQueue } from "../../services/CallQueue.js"
import { callQueueSettings } from "../../services/settings/calls.js"
import { read } from "../../services/settings/Setting.js"
import { makeListeners } from "../util/listeners.js"

interface Entry {
  readonly call: NewCall
  status: CallStatus
}

/** One function's unsettled calls, the oldest first. */
interface Unsettled {
  readonly function: ObjectName
  readonly entries: Set<Entry>
  readonly byKey: Map<string, Entry>
}

const matches = ({ id, namespace, name, state }: CallFilter, status: CallStatus): boolean =>
  (id ?? status.id) === status.id &&
  (namespace ?? status.function.namespace) === status.function.namespace &&
  (name ?? status.function.name) === status.function.name &&
  (state ?? status.state) === status.state

const make = Effect.gen(function* () {
  const { waitingMax, keepResultsMs, keepDeadMs } = yield* read(callQueueSettings)
  const clock = yield* Effect.clock
  const listeners = makeListeners<CallChange>()
  const entries = new Map<string, Entry>()
  const queues = new Map<string, Unsettled>()
  const settled = { succeeded: new Set<Entry>(), dead: new Set<Entry>() }
  const records = new Map<string, string>()

  const unsettledOf = (fn: ObjectName): Unsettled => {
    const found = queues.get(queueOf(fn)) ?? { function: fn, entries: new Set(), byKey: new Map() }
    queues.set(queueOf(fn), found)
    return found
  }

  const release = (entry: Entry): void => {
    const { function: fn, dedupKey } = entry.call
    const queue = unsettledOf(fn)
    if (queue.entries.delete(entry) && dedupKey !== undefined) queue.byKey.delete(dedupKey)
    if (queue.entries.size === 0) queues.delete(queueOf(fn))
  }

  const remove = (entry: Entry): void => {
    release(entry)
    settled.succeeded.delete(entry)
    settled.dead.delete(entry)
    entries.delete(entry.call.id)
  }

  const expire = (kept: ReadonlySet<Entry>, before: number): void => {
    for (const entry of kept) {
      if ((entry.status.settledAt ?? 0) > before) return
      remove(entry)
    }
  }

  /** Each operation is one synchronous step, on what has not expired. */
  const step = <A, E>(work: (now: number) => Effect.Effect<A, E>): Effect.Effect<A, E> =>
    Effect.suspend(() => {
      const now = clock.unsafeCurrentTimeMillis()
      expire(settled.succeeded, now - keepResultsMs)
      expire(settled.dead, now - keepDeadMs)
      return work(now)
    })
  const sync = <A>(work: (now: number) => A): Effect.Effect<A> => step((now) => Effect.succeed(work(now)))

  const earlierOf = ({ id, function: fn, dedupKey }: NewCall): Entry | undefined =>
    entries.get(id) ?? (dedupKey === undefined ? undefined : queues.get(queueOf(fn))?.byKey.get(dedupKey))

  const store = (call: NewCall, now: number): Accepted => {
    const earlier = earlierOf(call)
    if (earlier !== undefined) return { id: earlier.call.id, duplicate: true }
    const { id, function: fn, source, dedupKey } = call
    const status = { id, function: fn, state: "queued", attempts: 0, source, queuedAt: now, dueAt: now } as const
    const entry: Entry = { call, status }
    entries.set(id, entry)
    unsettledOf(fn).entries.add(entry)
    if (dedupKey !== undefined) unsettledOf(fn).byKey.set(dedupKey, entry)
    listeners.emit({ id, function: fn, source, settlement: undefined })
    return { id, duplicate: false }
  }

  const overflowOf = (calls: ReadonlyArray<NewCall>): QueueFull | undefined => {
    const sizes = new Map<string, number>()
    for (const { function: fn } of calls.filter((call) => earlierOf(call) === undefined)) {
      const size = sizes.get(queueOf(fn)) ?? queues.get(queueOf(fn))?.entries.size ?? 0
      if (size >= waitingMax) return queueFull(fn, waitingMax)
      sizes.set(queueOf(fn), size + 1)
    }
    return undefined
  }

  const select = (filter: CallFilter): Array<Entry> =>
    [...entries.values()].filter(({ status }) => matches(filter, status))

  return CallQueue.of({
    shared: false,
    subscribe: listeners.subscribe,
    enqueue: (call) => step((now) => overflowOf([call]) ?? Effect.succeed(store(call, now))),
    get: (id) => sync(() => Option.fromNullable(entries.get(id)?.status)),
    requestOf: (id) => sync(() => Option.fromNullable(entries.get(id)?.call.request)),
    list: (filter, limit) =>
      sync(() =>
        select(filter)
          .reverse()
          .slice(0, limit)
          .map(({ status: { response: _, ...summary } }) => summary)
      ),
    counts: sync(() => countsOf(select({}).map(({ status }) => ({ ...status, count: 1 })))),
    retry: (filter) =>
      sync((now) => {
        const dead = select(filter).filter(({ status }) => status.state === "dead")
        for (const entry of dead) {
          remove(entry)
          store({ ...entry.call, dedupKey: undefined }, now)
        }
        return dead.length
      }),
    purge: (filter) =>
      sync(() => {
        const found = select(filter).filter(({ status }) => status.state !== "running")
        found.forEach(remove)
        return found.length
      }),
    due: sync((now) =>
      [...queues.values()].flatMap((queue) => {
        let first = Infinity
        for (const { status } of queue.entries) if ((first = Math.min(first, status.dueAt ?? Infinity)) <= now) break
        return first === Infinity ? [] : [{ function: queue.function, inMs: Math.max(0, first - now) }]
      })
    ),
    take: (fn, count) =>
      sync((now) => {
        const taken: Array<TakenCall> = []
        for (const entry of queues.get(queueOf(fn))?.entries ?? []) {
          const { dueAt = Infinity, attempts, queuedAt, cause } = entry.status
          if (taken.length >= count) break
          if (dueAt > now) continue
          entry.status = { ...entry.status, state: "running", attempts: attempts + 1, dueAt: undefined }
          taken.push({ ...entry.call, attempt: attempts + 1, ageMs: now - queuedAt, cause })
        }
        return taken
      }),
    settle: ({ id, function: fn, source, attempt }, settlement) =>
      sync((now) => {
        const { state, attempted, delayMs = 0, deadReason, cause, response, next } = settlement
        const entry = entries.get(id)
        if (entry?.status.state !== "running" || entry.status.attempts !== attempt) return false
        entry.status = {
          ...entry.status,
          ...(isSettled(state) ? { settledAt: now } : { dueAt: now + delayMs }),
          ...(attempted ? { response } : { attempts: attempt - 1 }),
          state,
          deadReason,
          cause
        }
        if (state !== "queued") {
          release(entry)
          settled[state].add(entry)
        }
        if (next !== undefined) store(next, now)
        listeners.emit({ id, function: fn, source, settlement })
        return true
      }),
    records: (prefix) => sync(() => new Map([...records].filter(([key]) => key.startsWith(prefix)))),
    swapRecord: ({ key, expected, value, calls = [] }) =>
      step((now) => {
        if (records.get(key) !== expected) return Effect.succeedNone
        const overflow = overflowOf(calls)
        if (overflow !== undefined) return overflow
        if (value === undefined) records.delete(key)
        else records.set(key, value)
        return Effect.succeedSome(calls.map((call) => store(call, now)))
      })
  })
})

/** A queue on Effect's clock, which lasts as long as its Layer. */
export const MemoryCallQueue: Layer.Layer<CallQueue, ConfigError.ConfigError> = Layer.scoped(CallQueue, make)

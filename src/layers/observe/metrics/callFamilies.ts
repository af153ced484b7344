import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { type CallCounts, queueOf } from "../../../domain/calls/call.js"
import type { ObjectName } from "../../../domain/objects/schemas.js"
import { CallAdmin } from "../../../services/CallAdmin.js"
import { CallQueue } from "../../../services/CallQueue.js"
import { Catalog } from "../../../services/Catalog.js"
import { counter, type Family, functionLabels, gauge, type Labels } from "./families.js"

interface Tally {
  readonly labels: Labels
  stored: number
  /** By outcome and reason. */
  readonly ends: Map<string, { readonly labels: Labels; count: number }>
}

/** What this process has done, for as long as the Function exists. */
const counters = Effect.fnUntraced(function* (queue: CallQueue["Type"]) {
  const catalog = yield* Catalog
  const tallies = new Map<string, Tally>()
  const tallyOf = (fn: ObjectName): Tally => {
    const tally = tallies.get(queueOf(fn)) ?? { labels: functionLabels(fn), stored: 0, ends: new Map() }
    if (Option.isSome(catalog.get("Function", fn))) tallies.set(queueOf(fn), tally)
    return tally
  }
  yield* queue.subscribe(({ function: fn, settlement }) => {
    const tally = tallyOf(fn)
    if (settlement === undefined) return void tally.stored++
    const { state, attempted, cause } = settlement
    const outcome = state !== "queued" ? state : attempted ? "retried" : "postponed"
    const reason = state === "succeeded" ? "" : (cause?.reason ?? "")
    const end = tally.ends.get(`${outcome} ${reason}`) ?? { labels: { ...tally.labels, outcome, reason }, count: 0 }
    tally.ends.set(`${outcome} ${reason}`, end)
    end.count++
  })
  yield* catalog.subscribe((changes) => {
    for (const { ref, after } of changes) if (ref.kind === "Function" && !after) tallies.delete(queueOf(ref))
  })
  return [
    counter("effission_async_stored_total", "Asynchronous calls that this process has stored", () =>
      Array.from(tallies.values(), ({ labels, stored }) => [labels, stored])
    ),
    counter("effission_async_deliveries_total", "How this process's deliveries have ended", () =>
      [...tallies.values()].flatMap(({ ends }) => Array.from(ends.values(), (it) => [it.labels, it.count] as const))
    )
  ]
})

const gauges = (counted: () => ReadonlyArray<CallCounts> | undefined, now: () => number): Array<Family> => {
  const each = (name: string, help: string, read: (counts: CallCounts) => Array<readonly [Labels, number]>) =>
    gauge(name, help, () =>
      (counted() ?? []).flatMap((counts) =>
        read(counts).map(([labels, value]) => [{ ...functionLabels(counts.function), ...labels }, value] as const)
      )
    )
  return [
    gauge("effission_async_queue_up", "Whether the queue could be counted", () => [[{}, Number(!!counted())]]),
    each("effission_async_calls", "Asynchronous calls in the queue", (counts) =>
      (["queued", "running", "dead"] as const).map((state) => [{ state }, counts[state]])
    ),
    each("effission_async_call_causes", "The queued and dead calls that have failed or had to wait", ({ causes }) =>
      causes.map(({ state, reason, count }) => [{ state, reason }, count])
    ),
    each("effission_async_oldest_queued_seconds", "The age of the oldest queued call", ({ oldestQueuedAt }) =>
      oldestQueuedAt === undefined ? [] : [[{}, Math.max(0, now() - oldestQueuedAt) / 1000]]
    )
  ]
}

/** The families of the process that has the queue, and what must run before each scrape. */
export const callMetrics = Effect.gen(function* () {
  const found = Option.all([yield* Effect.serviceOption(CallQueue), yield* Effect.serviceOption(CallAdmin)])
  if (Option.isNone(found)) return { families: [], refresh: Effect.void }
  const [queue, admin] = found.value
  const clock = yield* Effect.clock
  let counted: ReadonlyArray<CallCounts> | undefined
  const now = (): number => clock.unsafeCurrentTimeMillis()
  return {
    families: [...gauges(() => counted, now), ...(yield* counters(queue))],
    refresh: Effect.map(Effect.option(admin.counts), (counts) => void (counted = Option.getOrUndefined(counts)))
  }
})

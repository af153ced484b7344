/** Two signs that slots are not coming back. Neither should ever show, so each is worth a problem when it does. */
import type { PoolEvent } from "./events.js"
import { keyOf } from "./history.js"
import type { FunctionStatus, Problem } from "./status.js"

/** What routers report of their slots is a heartbeat old, and a release can be on its way. */
const LAG_MS = 3000
const NEEDLESS_STARTS_MIN = 3
const WINDOW_MS = 5 * 60_000

// The texts hold no figure that changes, since a problem is logged again whenever its text does.
const NEEDLESS =
  "keeps starting pods while its other pods do no work: slots are not being released or not being offered"
const OVERDUE = "a slot is still held after the function's timeout: its holder has not released it"

/** Starts for these reasons are asked for whatever the other pods are doing. */
const WANTED = new Set(["OnceOnly", "MinPods", "MinScale", "Autoscaled", "TimerDue", "CallExpected"])

/**
 * In a real burst every pod has work when a start begins. A call past its timeout is no work. A pod with no call yet
 * proves nothing: a restarted executor passes over adopted pods on purpose, until routers have announced their slots.
 */
const wasNeedless = (fn: FunctionStatus, beganAgoMs: number): boolean =>
  fn.overdueMs > beganAgoMs + LAG_MS ||
  fn.pods.some((pod) => pod.state === "ready" && pod.calls > 0 && pod.idleMs > beganAgoMs + LAG_MS)

export class Diagnosis {
  /** When each start since the last review began. */
  private readonly unjudged = new Map<string, Array<number>>()
  private needless = new Map<string, ReadonlyArray<number>>()

  observe(event: PoolEvent, now: number): void {
    if (event._tag !== "ColdStart" || WANTED.has(event.reason._tag)) return
    const starts = this.unjudged.get(keyOf(event.fn)) ?? []
    starts.push(now - event.durationMs)
    this.unjudged.set(keyOf(event.fn), starts)
  }

  /** All that is wrong now, by function. */
  review(functions: ReadonlyArray<FunctionStatus>, now: number): Map<string, Array<Problem>> {
    const problems = new Map<string, Array<Problem>>()
    const needless = new Map<string, ReadonlyArray<number>>()
    const quiet = this.unjudged.size === 0 && this.needless.size === 0
    for (const fn of functions) {
      if (quiet && fn.overdueMs === 0) continue
      const key = keyOf(fn)
      const fresh = this.unjudged.get(key)?.filter((began) => wasNeedless(fn, now - began)) ?? []
      const starts = [...(this.needless.get(key) ?? []), ...fresh].filter((began) => now - began < WINDOW_MS)
      if (starts.length > 0) needless.set(key, starts.slice(-NEEDLESS_STARTS_MIN))
      const messages = [
        ...(starts.length >= NEEDLESS_STARTS_MIN ? [NEEDLESS] : []),
        ...(fn.overdueMs > LAG_MS ? [OVERDUE] : [])
      ]
      if (messages.length === 0) continue
      const subject = { kind: "Function", namespace: fn.namespace, name: fn.name, severity: "warning" } as const
      problems.set(
        key,
        messages.map((message) => ({ ...subject, message }))
      )
    }
    this.unjudged.clear()
    this.needless = needless
    return problems
  }
}

import type { Tally } from "../routing/Traffic.js"

const NONE: Tally = { calls: 0, failures: 0, clientErrors: 0 }

/** The calls that routers have counted since it began, from their running totals. */
export class Sample {
  private readonly last = new Map<string, Tally>()
  private sum = NONE

  /** A router's first totals only mark its start, since they may hold any earlier time. */
  add(totals: ReadonlyMap<string, Tally>): Tally {
    for (const [router, now] of totals) {
      const known = this.last.get(router) ?? now
      const before = now.calls < known.calls ? NONE : known
      const grown = (field: keyof Tally): number => this.sum[field] + Math.max(0, now[field] - before[field])
      this.sum = { calls: grown("calls"), failures: grown("failures"), clientErrors: grown("clientErrors") }
      this.last.set(router, now)
    }
    return this.sum
  }
}

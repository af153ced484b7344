import * as Effect from "effect/Effect"
import type { Delegator } from "../../domain/delegation/Delegator.js"
import type { Tally } from "../../domain/routing/Traffic.js"
import type { RouteCounts } from "../../services/RouteCounts.js"

/** A router of release 0.1 never answers. */
const ANSWER_MS = 500

/** Asks the connected routers. */
export const makeRouteCounts = (delegator: Delegator): RouteCounts["Type"] => {
  const open = new Map<number, (router: string, tally: Tally) => void>()
  let lastId = 0
  delegator.onCounted = (router, counted) => open.get(counted.id)?.(router, counted)

  return {
    of: Effect.fnUntraced(function* (fn, path) {
      const id = ++lastId
      const tallies = new Map<string, Tally>()
      const whole = yield* Effect.makeLatch()
      const asked = delegator.count(id, fn, path)
      if (asked === 0) return tallies
      open.set(id, (router, tally) => tallies.set(router, tally).size >= asked && whole.unsafeOpen())
      yield* Effect.ensuring(
        Effect.timeoutOption(whole.await, ANSWER_MS),
        Effect.sync(() => open.delete(id))
      )
      return tallies
    })
  }
}

import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { QueueUnavailable } from "../../../domain/calls/call.js"
import { rowsOf } from "./Database.js"
import type { Sessions } from "./session.js"
import { statements } from "./statements.js"

/** How stale a count may be when other processes change it too. */
const SHARED_FRESH_MS = 1000

/**
 * How many unsettled calls each queue has. Counting them takes time in proportion, so the count is kept here, and
 * changed with each call that this process stores or settles.
 */
export interface Backlogs {
  readonly sizeOf: (queue: string) => Effect.Effect<number, QueueUnavailable>
  readonly change: (queue: string, by: number) => void
  /** After a change whose extent is not known. */
  readonly forget: () => void
}

export const makeBacklogs = ({ use }: Sessions, shared: boolean): Backlogs => {
  const known = new Map<string, { size: number; readonly until: number }>()
  return {
    sizeOf: (queue) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const found = known.get(queue)
        if (found !== undefined && now < found.until) return Effect.succeed(found.size)
        return use(async ({ db }) => {
          const size = (await rowsOf<{ count: number }>(db, statements.unsettled, [queue]))[0]?.count ?? 0
          known.set(queue, { size, until: shared ? now + SHARED_FRESH_MS : Infinity })
          return size
        })
      }),
    change: (queue, by) => {
      const found = known.get(queue)
      if (found !== undefined) found.size += by
    },
    forget: () => known.clear()
  }
}

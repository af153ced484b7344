import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"

/** A sleep does not follow the date, which jumps when it is set or the machine wakes. */
const SLEEP_MS_MAX = 15 * 60_000

/** Until the date is this, in Unix milliseconds. */
export const sleepUntil = Effect.fnUntraced(function* (time: number) {
  for (let left; (left = time - (yield* Clock.currentTimeMillis)) > 0;)
    yield* Effect.sleep(Math.min(left, SLEEP_MS_MAX))
})

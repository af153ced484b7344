import { keyOf } from "../../domain/observe/history.js"
import type { TriggerStatus } from "../../domain/observe/status.js"
import type { Paint } from "../../domain/observe/style.js"
import { kindWords, nextOf, stateOf, timersAndOthers } from "../../domain/observe/triggerWords.js"
import { type Cell, table } from "./table.js"

/** Empty if there are none. */
export const triggerTables = (triggers: ReadonlyArray<TriggerStatus>, now: string, paint: Paint): string => {
  const { timers, others } = timersAndOthers(triggers)
  const state = (it: TriggerStatus): Cell => [stateOf(it, now), it.state?.failed ? "red" : undefined]
  return [
    table(
      paint,
      ["TIMER", "FUNCTION", "SCHEDULE", "NEXT", "LAST RUN"],
      timers.map((it) => [keyOf(it), it.function, it.subject, nextOf(it, now), state(it)])
    ),
    table(
      paint,
      ["TRIGGER", "KIND", "FUNCTION", "OF", "STATE"],
      others.map((it) => [keyOf(it), kindWords[it.kind], it.function, it.subject, state(it)])
    )
  ]
    .filter(Boolean)
    .join("\n\n")
}

/** How the page and the `status` command put triggers into words. */
import type { TriggerStatus } from "./status.js"
import { ago, span, UNKNOWN } from "./words.js"

export const kindWords: Readonly<Record<TriggerStatus["kind"], string>> = {
  TimeTrigger: "timer",
  KubernetesWatchTrigger: "watch",
  MessageQueueTrigger: "queue",
  CanaryConfig: "canary"
}

export const stateOf = ({ state }: TriggerStatus, now: string): string =>
  state === undefined ? UNKNOWN : state.time === undefined ? state.text : `${ago(state.time, now)}: ${state.text}`

export const nextOf = ({ next }: TriggerStatus, now: string): string =>
  next === undefined ? UNKNOWN : `${next} (in ${span(Math.ceil((Date.parse(next) - Date.parse(now)) / 1000) * 1000)})`

/** Timers have a table of their own. */
export const timersAndOthers = (triggers: ReadonlyArray<TriggerStatus>) => ({
  timers: triggers.filter(({ kind }) => kind === "TimeTrigger"),
  others: triggers.filter(({ kind }) => kind !== "TimeTrigger")
})

import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { triggerStatus } from "../../domain/conditions/triggerStatus.js"
import { conditionOf } from "../../domain/objects/conditions.js"
import { refOf } from "../../domain/objects/schemas.js"
import type { Problem, TriggerStatus } from "../../domain/observe/status.js"
import { isUnderWay } from "../../domain/triggers/canary.js"
import { QUEUE_NOT_SERVED, SWITCHES, type Trigger, TRIGGER_KINDS, triggerFault } from "../../domain/triggers/remarks.js"
import { Catalog } from "../../services/Catalog.js"
import { Problems } from "../../services/Problems.js"
import { read } from "../../services/settings/Setting.js"
import { triggerSwitches } from "../../services/settings/triggers.js"
import { TriggerView } from "../../services/TriggerView.js"

type Switch = keyof typeof triggerSwitches

/** Says what follows from a switch that is off, and how to turn it on there. */
export type OffAdvice = (name: Switch) => string

export const offOnCluster: OffAdvice = (name) =>
  `${name} are off, so only Fission's own controller would run it: set the chart's ${name}.enabled` +
  (name === "canaries" ? "" : ", with worker.enabled")

export const offInProcess: OffAdvice = (name) => {
  const { flag, variable } = triggerSwitches[name]
  if (name === "watches") return `it has no cluster to watch: give dev --${flag}, or the library layer({ watches })`
  return `it is held, since ${name} are off (${name === "timers" ? "--no-timers, " : ""}${variable})`
}

/** The conditions by which a controller in another process says what stops it. */
const TROUBLES = ["QueueUnavailable", "WatchStartFailed"]

/**
 * Lists the triggers that are no routes, and reports their problems. `isApart` is for a process whose worker is
 * another, and so can tell it of trouble only by the conditions. `watches` takes the place of that setting.
 */
export const triggerView = (
  offAdvice: OffAdvice,
  { isApart, ...decided }: { readonly isApart?: boolean; readonly watches?: boolean } = {}
): Layer.Layer<TriggerView, ConfigError, Catalog | Problems> =>
  Layer.scoped(
    TriggerView,
    Effect.gen(function* () {
      const catalog = yield* Catalog
      const problems = yield* Problems
      const switches = { ...(yield* read(triggerSwitches)), ...decided }
      const triggersIn = (namespace?: string): Array<Trigger> =>
        TRIGGER_KINDS.flatMap((kind) => [...catalog.list(kind, namespace)])

      const remarkOn = (trigger: Trigger): Pick<Problem, "message" | "severity"> | undefined => {
        const fault = triggerFault(trigger, catalog.get)
        const ready = conditionOf(trigger, "Ready")
        const warn = (message: string) => ({ message, severity: "warning" }) as const
        if (fault !== undefined) return { message: fault.message }
        if (trigger.kind === "MessageQueueTrigger") return ready?.status === "True" ? undefined : warn(QUEUE_NOT_SERVED)
        if (trigger.kind === "CanaryConfig" && !isUnderWay(trigger)) {
          return trigger.status.status === "failed" ? warn(ready?.message ?? "rolled back") : undefined
        }
        if (!switches[SWITCHES[trigger.kind]]) return warn(offAdvice(SWITCHES[trigger.kind]))
        if (isApart && ready && TROUBLES.includes(ready.reason)) return { message: ready.message }
        const lastRun = conditionOf(trigger, "LastRun")
        // Without the tick, since a problem is logged again whenever its text changes.
        return lastRun?.status === "False" ? warn(`its last run ${lastRun.message.replace(/^\S+ /, "")}`) : undefined
      }

      yield* catalog.subscribe((changes) => {
        for (const namespace of new Set(changes.map(({ ref }) => ref.namespace))) {
          const found = triggersIn(namespace).flatMap((it) => {
            const remark = remarkOn(it)
            return remark ? [{ ...refOf(it), ...remark }] : []
          })
          problems.set(`triggers of ${namespace}`, found)
        }
      })

      /** The page asks each second, and a tick takes a fifth of a millisecond to find. */
      const known = new WeakMap<Trigger, TriggerStatus>()
      const statusOf = (trigger: Trigger, now: number): TriggerStatus => {
        const earlier = known.get(trigger)
        if (earlier !== undefined && !(Date.parse(earlier.next ?? "") <= now)) return earlier
        const status = triggerStatus(trigger, switches.timers, now)
        known.set(trigger, status)
        return status
      }
      return { list: (now) => triggersIn().map((it) => statusOf(it, now)) }
    })
  )

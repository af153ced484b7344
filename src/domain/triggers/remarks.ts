/** What `check` and `status` say of timers, watch and queue triggers, and canaries. */
import * as Either from "effect/Either"
import type { CatalogObject, ObjectOf } from "../objects/schemas.js"
import type { Lookup } from "../workload/blueprint.js"
import { isUnderWay, rolloutOf } from "./canary.js"
import { type Fault, targetFault } from "./fault.js"
import { compileTimer } from "./timer.js"
import { compileWatch } from "./watch.js"

export const TRIGGER_KINDS = ["TimeTrigger", "KubernetesWatchTrigger", "MessageQueueTrigger", "CanaryConfig"] as const
export type Trigger = ObjectOf<(typeof TRIGGER_KINDS)[number]>

/** The name of each kind's setting, and of its part in the chart. */
export const SWITCHES = { TimeTrigger: "timers", KubernetesWatchTrigger: "watches", CanaryConfig: "canaries" } as const

export const isTrigger = (object: CatalogObject): object is Trigger => TRIGGER_KINDS.some((it) => it === object.kind)

/** The name of the Function that it calls, or rolls out. */
export const calledBy = (trigger: Trigger): string =>
  trigger.kind === "CanaryConfig" ? trigger.spec.newfunction : trigger.spec.functionref.name

const leftOf = <A>(result: Either.Either<A, Fault>): Fault | undefined => Either.getOrUndefined(Either.flip(result))

/** A canary that has ended needs nothing: its old function may well be gone. */
export const triggerFault = (trigger: Trigger, lookup: Lookup): Fault | undefined => {
  switch (trigger.kind) {
    case "TimeTrigger":
      return leftOf(compileTimer(trigger)) ?? targetFault(trigger, lookup)
    case "KubernetesWatchTrigger":
      return leftOf(compileWatch(trigger)) ?? targetFault(trigger, lookup)
    case "MessageQueueTrigger":
      return targetFault(trigger, lookup)
    case "CanaryConfig":
      return isUnderWay(trigger) ? leftOf(rolloutOf(trigger, lookup)) : undefined
  }
}

export const QUEUE_NOT_SERVED =
  "effission reads no message queue, so no message reaches the function until KEDA and Fission's connectors serve it (docs/triggers.md#message-queues)"

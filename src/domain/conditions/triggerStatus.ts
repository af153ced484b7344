/** What `status` and the page show of a trigger that is no route. It is all read from the object. */
import * as Either from "effect/Either"
import { conditionOf } from "../objects/conditions.js"
import { safeText } from "../observe/history.js"
import type { TriggerStatus } from "../observe/status.js"
import { calledBy, type Trigger } from "../triggers/remarks.js"
import { compileTimer, timeText } from "../triggers/timer.js"
import { lastRunOf } from "./timer.js"

const subjectOf = (trigger: Trigger): string => {
  switch (trigger.kind) {
    case "TimeTrigger":
      return trigger.spec.cron
    case "KubernetesWatchTrigger":
      return [trigger.spec.type, ...Object.entries(trigger.spec.labelselector).map((it) => it.join("="))].join(" ")
    case "MessageQueueTrigger":
      return `${trigger.spec.messageQueueType} ${trigger.spec.topic}`.trim()
    case "CanaryConfig":
      return `route ${trigger.spec.trigger}`
  }
}

/** `isOn` says whether triggers of its kind are run. */
export const triggerStatus = (trigger: Trigger, isOn: boolean, now: number): TriggerStatus => {
  const { kind, metadata } = trigger
  const ready = conditionOf(trigger, "Ready")
  const common = {
    kind,
    namespace: metadata.namespace,
    name: metadata.name,
    function: calledBy(trigger),
    subject: subjectOf(trigger)
  }
  if (trigger.kind !== "TimeTrigger") {
    const failed = ready?.status === "False" && !["InProgress", "Queued"].includes(ready.reason)
    return { ...common, state: ready && { text: safeText(ready.message), failed } }
  }
  const next = isOn ? Either.getOrUndefined(compileTimer(trigger))?.ticks.next(now) : undefined
  return { ...common, state: lastRunOf(trigger), next: next && Number.isFinite(next) ? timeText(next) : undefined }
}

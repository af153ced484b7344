/** A TimeTrigger's conditions: `Scheduled` and `Ready` as Fission writes them, and our own `LastRun`. */
import type { CallStatus } from "../calls/call.js"
import { conditionOf } from "../objects/conditions.js"
import type { TimeTrigger } from "../objects/schemas.js"
import type { TriggerStatus } from "../observe/status.js"
import { counted } from "../observe/words.js"
import type { Fault } from "../triggers/fault.js"
import { timeText } from "../triggers/timer.js"
import { isFalse, isTrue, isUnknown, type Verdict, type Verdicts } from "./verdict.js"

/** `trouble` says why the queue takes no tick. */
export const timerVerdicts = ({ spec }: TimeTrigger, fault: Fault | undefined, trouble?: string): Verdicts => {
  const failed = fault && isFalse(fault.reason, fault.message)
  const scheduled = isTrue("CronRegistered", `the schedule ${spec.cron} is registered`)
  // A tick waits in the queue for a function that is missing.
  return {
    Scheduled: failed && !fault.missing ? failed : scheduled,
    Ready: failed ?? (trouble ? isFalse("QueueUnavailable", trouble) : scheduled)
  }
}

/** The message starts with the tick, so that whoever holds the object knows when the run was due. */
export const runVerdict = (tick: number, { state, attempts, response, cause }: CallStatus): Verdict => {
  const say = (text: string): string => `${timeText(tick)}: ${text}`
  const tries = counted(attempts, "attempt")
  // Not the cause's message: a load error may quote a Secret, which a worker does not have and so cannot redact.
  const why = cause?.reason.replace(/^http_/, "status ").replaceAll("_", " ")
  if (state === "succeeded") {
    return isTrue("Succeeded", say(`succeeded with ${response?.status}${attempts > 1 ? `, in ${tries}` : ""}`))
  }
  if (state === "dead") return isFalse("Failed", say(`failed after ${tries}: ${why ?? "it waited too long"}`))
  if (state === "running") return isUnknown("Running", say(attempts > 1 ? `running, attempt ${attempts}` : "running"))
  return isUnknown("Waiting", say(`waiting${attempts > 0 ? ` after ${tries}` : ""}${why ? `: ${why}` : ""}`))
}

export const lastRunOf = (timer: TimeTrigger): TriggerStatus["state"] => {
  const { status, message = "" } = conditionOf(timer, "LastRun") ?? {}
  const [, time, text] = /^(\d{4}-\S+Z): (.+)$/s.exec(message) ?? []
  return time && text ? { time, text, failed: status === "False" } : undefined
}

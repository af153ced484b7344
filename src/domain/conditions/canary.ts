/** A CanaryConfig's status, with `Progressing` and `Ready` as Fission writes them. */
import { type Condition, conditionOf } from "../objects/conditions.js"
import type { Edit } from "../objects/edit.js"
import type { CanaryConfig } from "../objects/schemas.js"
import { conditionsOf, isFalse, isTrue } from "./verdict.js"

/** All but the last two leave the status `pending`. A fault gives its own reason. */
export type Stage = { readonly reason: string } | "Queued" | "InProgress" | "RollingBack" | "Succeeded" | "Failed"

export const canaryStatus = (canary: CanaryConfig, stage: Stage, message: string): Edit => {
  const reason = typeof stage === "string" ? stage : stage.reason
  const holds = (so: boolean) => (so ? isTrue : isFalse)(reason, message)
  return {
    status: { status: stage === "Succeeded" || stage === "Failed" ? stage.toLowerCase() : "pending" },
    conditions: conditionsOf(canary, {
      Progressing: holds(stage === "InProgress" || stage === "RollingBack"),
      Ready: holds(stage === "Succeeded")
    })
  }
}

/** For one whose status somebody has set to `aborted`. */
export const abortedConditions = (canary: CanaryConfig): ReadonlyArray<Condition> => {
  const verdict = isFalse("Aborted", "it was stopped, and the weights stay as they are")
  return conditionsOf(canary, { Progressing: verdict, Ready: verdict })
}

/** What its conditions say, if this version of its spec is at that stage. */
export const messageAt = (canary: CanaryConfig, stage: Stage): string | undefined => {
  const { reason, message, observedGeneration } = conditionOf(canary, "Progressing") ?? {}
  return reason === stage && observedGeneration === canary.metadata.generation ? message : undefined
}

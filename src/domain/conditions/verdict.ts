import type { Condition, StoredCondition } from "../objects/conditions.js"
import { safeText } from "../observe/history.js"

/** A condition, before it is given a type and a generation. */
export type Verdict = Pick<Condition, "status" | "reason" | "message">

const verdict =
  (status: Verdict["status"]) =>
  (reason: string, message: string): Verdict => ({ status, reason, message: safeText(message.trim()) })

export const isTrue = verdict("True")
export const isFalse = verdict("False")
export const isUnknown = verdict("Unknown")

/** By the type of their condition. */
export type Verdicts = Readonly<Record<string, Verdict | undefined>>

export const conditionsOf = (
  { metadata }: { readonly metadata: { readonly generation: number } },
  verdicts: Verdicts
): ReadonlyArray<Condition> =>
  Object.entries(verdicts).flatMap(([type, it]) => (it ? { type, ...it, observedGeneration: metadata.generation } : []))

export const storedVerdict = ({ status, reason, message }: StoredCondition): Verdict => ({
  status: status === "True" || status === "False" ? status : "Unknown",
  reason,
  message
})

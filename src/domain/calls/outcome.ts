/** What becomes of a call after an attempt. */
import type { Refusal } from "../routing/refusal.js"
import type { CallCause, CallResponse, CallState, DeadReason, NewCall } from "./call.js"

export interface TakenCall extends NewCall {
  /** From 1. */
  readonly attempt: number
  /** Since it was stored, by the queue's own clock. */
  readonly ageMs: number
  readonly cause: CallCause | undefined
}

/** What becomes of a taken call. */
export interface Settlement {
  readonly state: Exclude<CallState, "running">
  /** False if the function was not reached, so that the attempt is not counted. */
  readonly attempted: boolean
  /** For `queued`. */
  readonly delayMs?: number
  readonly deadReason?: DeadReason
  readonly cause?: CallCause | undefined
  /** Without an attempt, the earlier one stays. */
  readonly response?: CallResponse | undefined
  /** Stored in the same transaction, even into a full queue. */
  readonly next?: NewCall | undefined
}

/** The function's answer, or the router's own error. */
export type Delivered =
  | { readonly _tag: "Answered"; readonly response: CallResponse }
  | { readonly _tag: "Refused"; readonly refusal: Refusal }

export const WORKER_LOST: CallCause = { reason: "worker_lost", message: "the process that was running the call ended" }

/** A lost attempt is always made again, but not for ever: the call may be what ends the process. */
const LOST_ATTEMPTS_MAX = 10

/** For a call that must not be sent at all. */
export const overdue = ({ attempt, ageMs, policy, cause }: TakenCall): Settlement | undefined => {
  const dead = { state: "dead", attempted: false } as const
  if (attempt > policy.attemptsMax + LOST_ATTEMPTS_MAX) return { ...dead, deadReason: "retries_exhausted", cause }
  if (ageMs < policy.ageMaxMs) return undefined
  const unrun = { reason: "expired", message: `it waited for over ${policy.ageMaxMs / 1000} s, its maxAge` }
  return { ...dead, deadReason: "expired", cause: cause ?? unrun }
}

/** These say nothing of the function: we had no slot for it, or it is not deployed yet. */
const OURS: ReadonlySet<string> = new Set([
  "capacity_exceeded",
  "executor_unavailable",
  "namespace_unavailable",
  "package_not_built",
  "object_missing",
  "not_ready",
  "dial_error"
])

const EXCERPT_BYTES = 200
const MESSAGE_LENGTH_MAX = 2000

const causeOf = (delivered: Delivered): CallCause => {
  if (delivered._tag === "Refused") {
    return { reason: delivered.refusal.reason, message: delivered.refusal.message.slice(0, MESSAGE_LENGTH_MAX) }
  }
  const { status, body } = delivered.response
  const excerpt = Buffer.from(body.subarray(0, EXCERPT_BYTES)).toString().replace(/\s+/g, " ").trim()
  return { reason: `http_${status}`, message: `the function answered ${status}${excerpt && `: ${excerpt}`}` }
}

/** `call.ageMs` is its age now. `random` is from 0 to 1. */
export const settlementOf = (call: TakenCall, delivered: Delivered, random: number): Settlement => {
  const response = delivered._tag === "Answered" ? delivered.response : undefined
  const { status } = delivered._tag === "Answered" ? delivered.response : delivered.refusal
  if (status >= 200 && status < 300) return { state: "succeeded", attempted: true, response }
  const cause = causeOf(delivered)
  if (OURS.has(cause.reason)) return { state: "queued", attempted: false, cause }

  const failed = { attempted: true, cause, response }
  const { attemptsMax, backoffBaseMs, backoffCapMs, jitter, ageMaxMs } = call.policy
  if (status >= 400 && status < 500 && status !== 408 && status !== 429) {
    return { ...failed, state: "dead", deadReason: "http_4xx" }
  }
  if (call.attempt >= attemptsMax) return { ...failed, state: "dead", deadReason: "retries_exhausted" }
  const backoffMs = Math.min(backoffCapMs, backoffBaseMs * 2 ** (call.attempt - 1)) * (jitter ? random : 1)
  return { ...failed, state: "queued", delayMs: Math.ceil(Math.max(0, Math.min(backoffMs, ageMaxMs - call.ageMs))) }
}

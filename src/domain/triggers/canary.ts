/** What a CanaryConfig asks for, and what its counts decide. */
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { conditionOf } from "../objects/conditions.js"
import { show } from "../objects/scalars.js"
import type { CanaryConfig, HTTPTrigger, ObjectName } from "../objects/schemas.js"
import { compileRoute } from "../routing/route.js"
import type { Tally } from "../routing/Traffic.js"
import { goDurationMs } from "../util/goDuration.js"
import type { Lookup } from "../workload/blueprint.js"
import { type Fault, faultAt, missingAt } from "./fault.js"

export const MIN_CALLS_ANNOTATION = "effission/canary-min-calls"
export const COUNT_4XX_ANNOTATION = "effission/canary-count-4xx"

/** What the annotations lay over the installation's settings. */
export interface Sampling {
  readonly minCalls: number
  readonly count4xx: boolean
}

export interface Rollout extends Partial<Sampling> {
  readonly trigger: HTTPTrigger
  /** Under which the routers count the trigger's calls. */
  readonly path: string
  readonly fn: ObjectName
  readonly intervalMs: number
  /** The new function's weight. */
  readonly weight: number
  /** That and the old one's, which is all that is ever moved. */
  readonly total: number
}

const specFault = ({ spec, metadata: { annotations } }: CanaryConfig): Fault | undefined => {
  const at = (field: keyof typeof spec, cause: string) => faultAt(["spec", field], `${cause}, not ${show(spec[field])}`)
  const unnamed = (["trigger", "newfunction", "oldfunction"] as const).find((field) => spec[field] === "")
  const odd = (key: string, pattern: RegExp, expected: string): Fault | undefined =>
    annotations[key] === undefined || pattern.test(annotations[key])
      ? undefined
      : faultAt(["metadata", "annotations", key], `must be ${expected}, not ${show(annotations[key])}`)
  if (unnamed !== undefined) return faultAt(["spec", unnamed], "is missing")
  if (spec.newfunction === spec.oldfunction) return at("newfunction", "must differ from oldfunction")
  if (spec.weightincrement < 1 || spec.weightincrement > 100) return at("weightincrement", "must be 1 to 100")
  if (spec.failurethreshold < 0 || spec.failurethreshold > 100) return at("failurethreshold", "must be 0 to 100")
  if (!(goDurationMs(spec.duration) >= 1000)) return at("duration", "must be 1s or more, such as 30s or 2m")
  if (!["", "status-code"].includes(spec.failureType)) return at("failureType", "must be status-code")
  return (
    odd(MIN_CALLS_ANNOTATION, /^[1-9]\d{0,8}$/, "a whole number from 1") ??
    odd(COUNT_4XX_ANNOTATION, /^(true|false)$/, "true or false")
  )
}

export const rolloutOf = (canary: CanaryConfig, lookup: Lookup): Either.Either<Rollout, Fault> => {
  const { metadata, spec } = canary
  const { namespace, annotations } = metadata
  const invalid = specFault(canary)
  if (invalid !== undefined) return Either.left(invalid)
  const ref = { kind: "HTTPTrigger", namespace, name: spec.trigger } as const
  const trigger = Option.getOrUndefined(lookup(ref.kind, ref))
  if (trigger === undefined) return Either.left(missingAt(["spec", "trigger"], ref))
  for (const field of ["newfunction", "oldfunction"] as const) {
    const fn = { kind: "Function", namespace, name: spec[field] } as const
    if (Option.isNone(lookup(fn.kind, fn))) return Either.left(missingAt(["spec", field], fn))
  }
  const unfit = (cause: string) => faultAt(["spec", "trigger"], `names an HTTPTrigger ${cause}`, "UnfitTrigger")
  const { type, functionweights } = trigger.spec.functionref
  const weights = new Map(Object.entries(type === "function-weights" ? functionweights : {}))
  const weight = weights.get(spec.newfunction) ?? 0
  const total = weight + (weights.get(spec.oldfunction) ?? 0)
  if (total === 0) {
    return Either.left(
      unfit(`that gives neither function a weight: it needs type function-weights, and functionweights`)
    )
  }
  if (trigger.spec.invocationMode === "async") {
    return Either.left(unfit("that is asynchronous, so its answers say nothing of the function"))
  }
  const [minCalls, count4xx] = [annotations[MIN_CALLS_ANNOTATION], annotations[COUNT_4XX_ANNOTATION]]
  return Either.mapBoth(compileRoute(trigger), {
    onLeft: (cause) => unfit(`that is not served: ${cause}`),
    onRight: ({ path }) => ({
      trigger,
      path,
      fn: { namespace, name: spec.newfunction },
      intervalMs: goDurationMs(spec.duration),
      weight,
      total,
      ...(minCalls && { minCalls: Number(minCalls) }),
      ...(count4xx && { count4xx: count4xx === "true" })
    })
  })
}

/** An edit of the spec starts one that has ended again. */
export const isUnderWay = (canary: CanaryConfig): boolean =>
  ["", "pending"].includes(canary.status.status) ||
  (conditionOf(canary, "Progressing")?.observedGeneration ?? Infinity) < canary.metadata.generation

export const nextWeight = ({ spec }: CanaryConfig, { weight, total }: Rollout): number =>
  Math.min(total, weight + Math.max(1, Math.round((total * spec.weightincrement) / 100)))

export const failuresIn = ({ failures, clientErrors }: Tally, { count4xx }: Sampling): number =>
  failures + (count4xx ? clientErrors : 0)

/** What the calls since the last step say. `isDue` once they cover an interval. */
export const judge = (
  { spec: { failurethreshold: threshold } }: CanaryConfig,
  sampling: Sampling,
  tally: Tally,
  isDue: boolean
): "wait" | "pass" | "fail" => {
  if (tally.calls < sampling.minCalls) return "wait"
  const percent = Math.floor((100 * failuresIn(tally, sampling)) / tally.calls)
  if (isDue) return percent > threshold ? "fail" : "pass"
  // Looking often gives chance many tries, so only a plain failure ends an interval early.
  return percent > Math.min(2 * threshold, (threshold + 100) / 2) ? "fail" : "wait"
}

import type { FieldPath } from "../objects/lenient.js"
import type { FissionFunction } from "../objects/schemas.js"
import { isDeployed, REQUESTS_PER_POD_ANNOTATION } from "./executorType.js"

export const MIN_PODS_ANNOTATION = "effission/min-pods"
export const IDLE_POLICY_ANNOTATION = "effission/idle-policy"

export const IDLE_POLICIES = ["fixed", "learned"] as const
export type IdlePolicy = (typeof IDLE_POLICIES)[number]

/** A Function's limits, with Fission's meaning of zero and of absence applied. */
export interface Policy {
  /** True for `newdeploy` and `container`: calls go to the least busy pod, and pods are added without rounds. */
  readonly deployed: boolean
  /** Infinity for no limit. */
  readonly requestsPerPod: number
  /** The most pods serving or starting. */
  readonly concurrency: number
  readonly retainPods: number
  readonly minPods: number
  readonly onceOnly: boolean
  readonly idleMs: number
  /** Undefined for the executor's own. */
  readonly idlePolicy?: IdlePolicy | undefined
  readonly timeoutMs: number
  readonly specializationMs: number
}

export const DEFAULT_POLICY: Policy = {
  deployed: false,
  requestsPerPod: 1,
  concurrency: 500,
  retainPods: 0,
  minPods: 0,
  onceOnly: false,
  idleMs: 120_000,
  timeoutMs: 60_000,
  specializationMs: 120_000
}

/** Undefined when the annotation is there but is no count. */
const countOf = (fn: FissionFunction, annotation: string): number | undefined => {
  const value = fn.metadata.annotations[annotation]?.trim() ?? "0"
  return /^\d{1,6}$/.test(value) ? Number(value) : undefined
}

const idlePolicyOf = ({ metadata }: FissionFunction): IdlePolicy | undefined =>
  IDLE_POLICIES.find((name) => name === metadata.annotations[IDLE_POLICY_ANNOTATION]?.trim())

const pooledLimits = (fn: FissionFunction) => {
  const { concurrency, requestsPerPod, retainPods, onceOnly } = fn.spec
  return {
    deployed: false,
    requestsPerPod: onceOnly ? 1 : requestsPerPod || 1,
    concurrency: concurrency < 0 ? Infinity : concurrency || DEFAULT_POLICY.concurrency,
    retainPods,
    minPods: 0,
    onceOnly
  }
}

/** Fission's CLI writes `requestsPerPod: 1` for these too, and means no limit by it. */
const deployedLimits = (fn: FissionFunction) => {
  const { MinScale, MaxScale } = fn.spec.InvokeStrategy.ExecutionStrategy
  return {
    deployed: true,
    requestsPerPod: countOf(fn, REQUESTS_PER_POD_ANNOTATION) || Infinity,
    concurrency: Math.max(1, MinScale, MaxScale),
    retainPods: 0,
    minPods: MinScale,
    onceOnly: false
  }
}

export const policyOf = (fn: FissionFunction): Policy => {
  const { spec } = fn
  const limits = isDeployed(fn) ? deployedLimits(fn) : pooledLimits(fn)
  return {
    ...limits,
    minPods: Math.min(Math.max(limits.minPods, countOf(fn, MIN_PODS_ANNOTATION) ?? 0), limits.concurrency),
    idleMs: spec.idletimeout === undefined ? DEFAULT_POLICY.idleMs : spec.idletimeout * 1000,
    idlePolicy: idlePolicyOf(fn),
    timeoutMs: spec.functionTimeout * 1000 || DEFAULT_POLICY.timeoutMs,
    specializationMs:
      spec.InvokeStrategy.ExecutionStrategy.SpecializationTimeout * 1000 || DEFAULT_POLICY.specializationMs
  }
}

/** As status reports give it, since JSON has no Infinity: 0 for no limit. */
export const reportedLimit = ({ requestsPerPod }: Policy): number => (requestsPerPod === Infinity ? 0 : requestsPerPod)

/** What the Function says of its limits and does not get, and where it says so. */
export function* ignoredLimits(fn: FissionFunction): Iterable<readonly [FieldPath, message: string]> {
  const { ExecutorType, MinScale, MaxScale } = fn.spec.InvokeStrategy.ExecutionStrategy
  for (const name of [MIN_PODS_ANNOTATION, REQUESTS_PER_POD_ANNOTATION]) {
    const path = ["metadata", "annotations", name]
    if (countOf(fn, name) === undefined) yield [path, `the annotation ${name} is no whole number, and is ignored`]
    else if (name === REQUESTS_PER_POD_ANNOTATION && countOf(fn, name) && !isDeployed(fn)) {
      yield [path, `the annotation ${name} has no effect with poolmgr: set spec.requestsPerPod`]
    }
  }
  const policyPath = ["metadata", "annotations", IDLE_POLICY_ANNOTATION]
  if (IDLE_POLICY_ANNOTATION in fn.metadata.annotations && idlePolicyOf(fn) === undefined) {
    yield [policyPath, `the annotation ${IDLE_POLICY_ANNOTATION} is neither fixed nor learned, and is ignored`]
  } else if (idlePolicyOf(fn) === "learned" && policyOf(fn).onceOnly) {
    yield [policyPath, `the annotation ${IDLE_POLICY_ANNOTATION} has no effect with onceOnly`]
  }
  if (!isDeployed(fn)) return
  for (const field of ["onceOnly", "retainPods"] as const) {
    if (fn.spec[field]) yield [["spec", field], `spec.${field} has no effect with ${ExecutorType}`]
  }
  if (fn.spec.requestsPerPod > 1 && !countOf(fn, REQUESTS_PER_POD_ANNOTATION)) {
    const message = `spec.requestsPerPod has no effect with ${ExecutorType}: set the annotation ${REQUESTS_PER_POD_ANNOTATION}`
    yield [["spec", "requestsPerPod"], message]
  }
  if (MaxScale > 0 && MaxScale < MinScale) {
    const path = ["spec", "InvokeStrategy", "ExecutionStrategy", "MaxScale"]
    yield [path, `MaxScale is less than MinScale, and counts as ${MinScale}`]
  }
}

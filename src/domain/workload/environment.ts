import { digest } from "../util/digest.js"
import type { Environment, Metadata } from "../objects/schemas.js"

export const COMMAND_ANNOTATION = "effission/command"

export const hasCommand = ({ annotations }: Metadata): boolean => Boolean(annotations[COMMAND_ANNOTATION]?.trim())

/** Before version 3 Fission ignores `poolsize` and keeps three. */
export const warmPodsOf = ({ spec }: Environment): number => (spec.version < 3 ? 3 : spec.poolsize)

export const POOL_MAX_ANNOTATION = "effission/pool-max"

const ownPoolMax = ({ metadata }: Environment): number | undefined => {
  const value = metadata.annotations[POOL_MAX_ANNOTATION]?.trim() ?? ""
  return /^\d{1,4}$/.test(value) ? Number(value) : undefined
}

/** The most generic pods to which its pool may grow. */
export const poolMaxOf = (environment: Environment, fallback: number): number =>
  Math.max(warmPodsOf(environment), ownPoolMax(environment) ?? fallback)

export const ignoredPoolMax = (environment: Environment): string | undefined =>
  POOL_MAX_ANNOTATION in environment.metadata.annotations && ownPoolMax(environment) === undefined
    ? `the annotation ${POOL_MAX_ANNOTATION} is no whole number up to 9999, and is ignored`
    : undefined

/** Covers all that makes one Environment's pod differ from another's, and nothing else: not labels, not pool size. */
export const environmentDigest = ({ metadata, spec }: Environment): string => {
  const { poolsize, builder, ...podFields } = spec
  return digest([metadata.uid, metadata.annotations[COMMAND_ANNOTATION], podFields])
}

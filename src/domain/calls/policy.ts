import { isSubdomain } from "../objects/decode.js"
import type { FieldPath } from "../objects/lenient.js"
import { show } from "../objects/scalars.js"
import type { FissionFunction } from "../objects/schemas.js"
import { goDurationMs } from "../util/goDuration.js"
import type { CallPolicy } from "./call.js"

export const DEFAULT_CALL_POLICY: CallPolicy = {
  attemptsMax: 3,
  backoffBaseMs: 1000,
  backoffCapMs: 300_000,
  jitter: true,
  ageMaxMs: 6 * 3_600_000
}

/** The policy of a call made now. A Function that is not known gets the defaults. */
export const callPolicyOf = (fn: FissionFunction | undefined): CallPolicy => {
  const { retry, maxAge, onSuccess, onFailure } = fn?.spec.invocation ?? {}
  const backoffBaseMs = goDurationMs(retry?.backoffBase ?? "") || DEFAULT_CALL_POLICY.backoffBaseMs
  return {
    attemptsMax: retry?.maxAttempts || DEFAULT_CALL_POLICY.attemptsMax,
    backoffBaseMs,
    backoffCapMs: goDurationMs(retry?.backoffCap ?? "") || Math.max(backoffBaseMs, DEFAULT_CALL_POLICY.backoffCapMs),
    jitter: retry?.jitter ?? DEFAULT_CALL_POLICY.jitter,
    ageMaxMs: goDurationMs(maxAge ?? "") || DEFAULT_CALL_POLICY.ageMaxMs,
    // Any other name can be no queue's, and the call could then never be settled.
    ...(onSuccess?.function && isSubdomain(onSuccess.function.name) && { onSuccess: onSuccess.function.name }),
    ...(onFailure?.function && isSubdomain(onFailure.function.name) && { onFailure: onFailure.function.name })
  }
}

export const DESTINATIONS = ["onSuccess", "onFailure"] as const

/** What `spec.invocation` asks for and does not get, and where it says so. */
export function* ignoredDestinations({ spec }: FissionFunction): Iterable<readonly [FieldPath, message: string]> {
  for (const key of DESTINATIONS) {
    const destination = spec.invocation?.[key]
    const path = ["spec", "invocation", key]
    if (destination?.topic !== undefined) {
      yield [[...path, "topic"], `${path.join(".")}.topic is not supported, and nothing is published: name a function`]
    } else if (destination !== undefined && destination.function === undefined) {
      yield [path, `${path.join(".")} names no function, and has no effect`]
    } else if (destination?.function !== undefined && !isSubdomain(destination.function.name)) {
      const cause = `${show(destination.function.name)} can be no function's name`
      yield [[...path, "function", "name"], `${path.join(".")} has no effect: ${cause}`]
    }
  }
}

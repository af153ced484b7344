import type { FissionFunction } from "../objects/schemas.js"
import type { CallPolicy } from "./call.js"

export const DEFAULT_CALL_POLICY: CallPolicy = {
  attemptsMax: 3,
  backoffBaseMs: 1000,
  backoffCapMs: 300_000,
  jitter: true,
  ageMaxMs: 6 * 3_600_000
}

/** The policy of a call made now. A Function that is not known gets the defaults. */
export const callPolicyOf = (_fn: FissionFunction | undefined): CallPolicy => DEFAULT_CALL_POLICY

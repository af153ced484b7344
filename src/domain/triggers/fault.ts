import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { isSubdomain } from "../objects/decode.js"
import { type FieldPath, type Finding, findingAt } from "../objects/lenient.js"
import { show } from "../objects/scalars.js"
import { describeRef, type ObjectRef, type TimeTrigger } from "../objects/schemas.js"
import type { Lookup } from "../workload/blueprint.js"

/** Why a trigger or a canary cannot work. */
export interface Fault extends Finding {
  /** For its conditions. */
  readonly reason: string
  /** The object that it needs, if the fault is that there is none. */
  readonly missing?: ObjectRef
}

export const faultAt = (path: FieldPath, cause: string, reason = "Invalid"): Fault => ({
  ...findingAt(path, cause),
  reason
})

export const missingAt = (path: FieldPath, missing: ObjectRef): Fault => ({
  path,
  message: `${describeRef(missing)} does not exist`,
  reason: `${missing.kind}NotFound`,
  missing
})

/** A timer, a watch trigger or a queue trigger. */
export interface Caller {
  readonly metadata: TimeTrigger["metadata"]
  readonly spec: Pick<TimeTrigger["spec"], "functionref">
}

/** The name becomes a queue's, so one that no Function can have is refused, and not waited for. */
export const targetOf = ({
  metadata: { namespace },
  spec: { functionref }
}: Caller): Either.Either<ObjectRef, Fault> =>
  functionref.name === ""
    ? Either.left(faultAt(["spec", "functionref"], "must have the name of one Function; only routes have weights"))
    : isSubdomain(functionref.name)
      ? Either.right({ kind: "Function", namespace, name: functionref.name })
      : Either.left(
          faultAt(
            ["spec", "functionref", "name"],
            `must be the name of a Function in the same namespace, not ${show(functionref.name)}`
          )
        )

export const targetFault = (trigger: Caller, lookup: Lookup): Fault | undefined =>
  Either.match(targetOf(trigger), {
    onLeft: (fault) => fault,
    onRight: (fn) =>
      Option.isNone(lookup("Function", fn)) ? missingAt(["spec", "functionref", "name"], fn) : undefined
  })

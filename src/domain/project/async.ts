import type { InvocationSpec } from "../objects/invocation.js"
import type { ProjectFunction } from "./schema.js"

const destinationOf = (name: string | undefined) =>
  name === undefined ? undefined : ({ function: { type: "name", name } } as const)

/** A function's `async`, as its `spec.invocation`. */
export const invocationOf = (given: ProjectFunction["async"]): InvocationSpec | undefined => {
  if (!given) return undefined
  const { attempts = 3, backoff, maxAge, onSuccess, onFailure } = given === true ? {} : given
  return {
    retry: { maxAttempts: attempts, backoffBase: backoff },
    maxAge,
    onSuccess: destinationOf(onSuccess),
    onFailure: destinationOf(onFailure)
  }
}

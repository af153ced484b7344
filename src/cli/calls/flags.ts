import * as Either from "effect/Either"
import { type CallFilter, CallState, isCallId } from "../../domain/calls/call.js"
import { LISTED_MAX } from "../../domain/calls/workerApi.js"
import { integer, oneOf } from "../../services/settings/Setting.js"
import type { TargetFlags } from "../target/flags.js"

export interface Flags extends TargetFlags {
  readonly action: string
  readonly state: string | undefined
  readonly all: boolean
  readonly limit: string | undefined
  readonly json: boolean
}

export interface Wish {
  readonly action: "list" | "show" | "retry" | "purge"
  readonly filter: CallFilter
  readonly limit: number
}

const subjectOf = (given: string | undefined): Either.Either<CallFilter, string> => {
  if (given === undefined) return Either.right({})
  if (isCallId(given.toLowerCase())) return Either.right({ id: given.toLowerCase() })
  const [, namespace, name] = /^(?:([\w.-]+)\/)?([\w.-]+)$/.exec(given) ?? []
  return name === undefined
    ? Either.left(`${JSON.stringify(given)} is neither a call's id nor a function's name`)
    : Either.right({ namespace, name })
}

/** Why the flags do not go together, if so. */
const conflictOf = (flags: Flags, action: Wish["action"], { id, state }: CallFilter): string | false => {
  const changes = action === "retry" || action === "purge"
  if (action === "show" && id === undefined) return "show needs a call's whole id, which effission calls list gives"
  if (changes && flags.all === (flags.name !== undefined))
    return `${action} needs one of a call's id, a function or --all`
  if (!changes && flags.all) return "--all goes with retry and purge"
  if (action !== "list" && flags.limit !== undefined) return "--limit goes with list"
  if (id !== undefined && state !== undefined) return "--state does not go with an id"
  if (action === "retry" && (state ?? "dead") !== "dead") return "only dead calls can be retried"
  return action === "purge" && state === "running" && "a running call cannot be purged"
}

export const wishOf = (flags: Flags): Either.Either<Wish, string> =>
  Either.gen(function* () {
    const parsed = <A>(what: string, parse: (text: string) => Either.Either<A, string>, text: string) =>
      Either.mapLeft(parse(text), (expected) => `${what} must be ${expected}, not ${JSON.stringify(text)}`)
    const action = yield* parsed("the action", oneOf("list", "show", "retry", "purge").parse, flags.action)
    const limit = yield* parsed("--limit", integer(1, LISTED_MAX).parse, flags.limit ?? "50")
    const state =
      flags.state === undefined ? undefined : yield* parsed("--state", oneOf(...CallState.literals).parse, flags.state)
    const subject = yield* subjectOf(flags.name)
    const conflict = conflictOf(flags, action, { ...subject, state })
    if (conflict) return yield* Either.left(conflict)
    const usual = action !== "list" && subject.id === undefined ? "dead" : undefined
    return { action, limit, filter: { ...subject, state: state ?? usual } }
  })

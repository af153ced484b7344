import * as Clock from "effect/Clock"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import { type CallFilter, queueOf } from "../../domain/calls/call.js"
import { escapeControls } from "../../domain/observe/redact.js"
import { painter } from "../../domain/observe/style.js"
import { counted } from "../../domain/observe/words.js"
import { LISTED_MAX, type Operation, type Takes } from "../../domain/calls/workerApi.js"
import { request } from "../../layers/worker/request.js"
import type { Program } from "../command.js"
import { print } from "../output.js"
import { type AdminPort, ask, failure, noFunction, unreachable } from "../status/ask.js"
import { adminPortOf } from "../target/choose.js"
import { type Flags, type Wish, wishOf } from "./flags.js"
import { detailOf, jsonOf, listOf } from "./render.js"

/** Longer than the executor waits for the worker, which then names the cause. */
const PATIENCE_S = 70

const send = <O extends Operation>(port: AdminPort, operation: O, argument: Takes<O>) =>
  request(port, operation, argument).pipe(
    Effect.mapError((error) => (error._tag === "HttpError" ? unreachable(port.name, error) : failure(error.message))),
    Effect.timeoutFail({
      duration: PATIENCE_S * 1000,
      onTimeout: () => failure(`${port.name} did not answer within ${PATIENCE_S} s`)
    })
  )

const show = (port: AdminPort, id: string) =>
  Effect.flatMap(send(port, "show", { id }), (found) =>
    Effect.mapError(found, () =>
      failure(`${port.name} has no call ${id}; it may have been purged, or be past its keeping`)
    )
  )

/** Calls outlive their Function, so a name is good if either exists. A bare one is changed in one namespace only. */
const checked = Effect.fnUntraced(function* (port: AdminPort, { action, filter }: Wish) {
  const { namespace, name } = filter
  if (name === undefined) return filter
  const newest = yield* send(port, "list", { filter: { namespace, name }, limit: 1 })
  const { functions, asyncCalls } = yield* ask(port, {})
  const known = [...functions, ...[...newest, ...(asyncCalls?.functions ?? [])].map((it) => it.function)]
  const meant = known.filter((fn) => fn.name === name && (namespace ?? fn.namespace) === fn.namespace)
  const keys = [...new Set(meant.map(queueOf))]
  if (meant[0] === undefined) return yield* noFunction(port.name, namespace ? `${namespace}/${name}` : name, functions)
  if (action === "list") return filter
  if (keys.length > 1) return yield* failure(`several namespaces have a function ${name}: say ${keys.join(" or ")}`)
  return { ...filter, namespace: meant[0].namespace }
})

const change = Effect.fnUntraced(function* (port: AdminPort, action: "retry" | "purge", filter: CallFilter) {
  const count = yield* send(port, action, filter)
  if (count > 0 || filter.id === undefined) return count
  const { state } = yield* show(port, filter.id)
  const rule = action === "retry" ? "only a dead one can be retried" : "it can be purged when that has ended"
  return yield* failure(`the call ${filter.id} ${state === "succeeded" ? "has" : "is"} ${state}; ${rule}`)
})

export const run = (flags: Flags): Program =>
  Effect.gen(function* () {
    const wish = yield* Effect.mapError(wishOf(flags), failure)
    const { action, limit } = wish
    const port = yield* adminPortOf({ ...flags, name: wish.filter.name && flags.name })
    const filter = yield* checked(port, wish)
    const paint = painter(process.stdout.isTTY && process.stdout.hasColors())
    const say = (json: unknown, text: string) =>
      print(`${flags.json ? JSON.stringify(json, undefined, 2).split("\n").map(escapeControls).join("\n") : text}\n`)
    const noun = [filter.state, "call"].filter(Boolean).join(" ")

    if (action === "show") {
      const call = yield* show(port, filter.id ?? "")
      return yield* say(jsonOf(call), detailOf(call, paint))
    }
    if (action !== "list") {
      const count = yield* change(port, action, filter)
      return yield* say(
        { count },
        `${action === "retry" ? "Queued" : "Purged"} ${counted(count, noun)}${action === "retry" ? " again" : ""}.`
      )
    }
    const found = yield* send(port, "list", { filter, limit: Math.min(limit + 1, LISTED_MAX) })
    const calls = found.slice(0, limit)
    yield* say(calls.map(jsonOf), listOf(calls, yield* Clock.currentTimeMillis, paint) || `No ${noun}s.`)
    if (found.length > limit || found.length === LISTED_MAX) {
      yield* Console.error(`effission: these are the newest ${limit}; --limit, --state or a function gives others`)
    }
  })

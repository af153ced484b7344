/** What timers and watch triggers keep in the queue's store. All keys of one trigger start with `keyOf` it. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { type CallRequest, type NewCall, newCallId } from "../../domain/calls/call.js"
import { callPolicyOf } from "../../domain/calls/policy.js"
import type { Kind, ObjectName, ObjectRef } from "../../domain/objects/schemas.js"
import { CallQueue } from "../../services/CallQueue.js"
import { Catalog } from "../../services/Catalog.js"

const SWEEP_MS = 3_600_000

export const keyOf = ({ kind, namespace, name }: ObjectRef): string => `${kind}/${namespace}/${name}/`

/** A record that cannot be read counts as none, but its text is still what a swap must expect. */
export const recordAt = <A, I>(queue: CallQueue["Type"], key: string, schema: Schema.Schema<A, I>) => {
  const decode = Schema.decodeUnknownOption(Schema.parseJson(schema))
  return Effect.map(queue.records(key), (records) => {
    const text = records.get(key)
    return { text, value: Option.getOrUndefined(decode(text)) }
  })
}

export const callOf = (catalog: Catalog["Type"], source: ObjectRef, fn: ObjectName, request: CallRequest): NewCall => ({
  id: newCallId(),
  function: fn,
  request,
  policy: callPolicyOf(Option.getOrUndefined(catalog.get("Function", fn))),
  source: { kind: source.kind, name: source.name }
})

/** Gives the keys that it has kept. */
const forget = Effect.fnUntraced(function* (kind: Kind, isUnwanted: (key: string) => boolean) {
  const queue = yield* CallQueue
  const kept: Array<string> = []
  for (const [key, expected] of yield* queue.records(`${kind}/`)) {
    if (isUnwanted(key)) yield* queue.swapRecord({ key, expected, value: undefined })
    else kept.push(key)
  }
  return kept
})

/** In the background, as soon as the queue answers. */
export const forgetAll = (kind: Kind) =>
  forget(kind, () => true).pipe(
    Effect.tapError(() => Effect.sleep("10 seconds")),
    Effect.eventually,
    Effect.interruptible,
    Effect.forkScoped
  )

/** Only a trigger that two sweeps have missed is forgotten: a host program withdraws its own as it shuts down. */
export const sweepRecords = Effect.fnUntraced(function* (kind: Kind) {
  const catalog = yield* Catalog
  const isOrphan = (key: string): boolean => {
    const [, namespace = "", name = ""] = key.split("/")
    return Option.isNone(catalog.get(kind, { namespace, name }))
  }
  let orphans = new Set<string>()
  yield* forget(kind, (key) => orphans.has(key) && isOrphan(key)).pipe(
    Effect.map((kept) => (orphans = new Set(kept.filter(isOrphan)))),
    Effect.ignore,
    Effect.delay(SWEEP_MS),
    Effect.forever,
    Effect.interruptible,
    Effect.forkScoped
  )
})

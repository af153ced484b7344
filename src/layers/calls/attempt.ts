import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Random from "effect/Random"
import * as Schedule from "effect/Schedule"
import { newCallId, queueOf } from "../../domain/calls/call.js"
import { DEPTH_MAX, destinationOf, reportOf } from "../../domain/calls/followUp.js"
import { overdue, type Settlement, settlementOf, type TakenCall, WORKER_LOST } from "../../domain/calls/outcome.js"
import { callPolicyOf } from "../../domain/calls/policy.js"
import { CallQueue } from "../../services/CallQueue.js"
import { CallSender } from "../../services/CallSender.js"
import { Catalog } from "../../services/Catalog.js"

/** The function may have had it, so it counts. */
const INTERRUPTED: Settlement = { state: "queued", attempted: true, cause: WORKER_LOST }

/** Gives what runs a taken call once, and stores how that ended. `decided` is told first. */
export const makeAttempt = Effect.fnUntraced(function* (responseMax: number) {
  const [queue, sender, catalog] = yield* Effect.all([CallQueue, CallSender, Catalog])

  const decide = Effect.fnUntraced(function* (call: TakenCall) {
    const began = yield* Clock.currentTimeMillis
    const delivered = yield* sender.send(call, responseMax)
    const ageMs = call.ageMs + (yield* Clock.currentTimeMillis) - began
    return settlementOf({ ...call, ageMs }, delivered, yield* Random.next)
  })

  const warn = ({ id, function: fn }: TakenCall, message: string): Effect.Effect<void> =>
    Effect.annotateLogs(Effect.logWarning(message), { function: queueOf(fn), invocationId: id })

  const followUpOf = (call: TakenCall, settlement: Settlement): Effect.Effect<Settlement["next"]> => {
    const name = destinationOf(call, settlement)
    const depth = (call.depth ?? 0) + 1
    if (name === undefined) return Effect.succeed(undefined)
    if (depth > DEPTH_MAX) {
      return Effect.as(warn(call, `${name} is not called: a chain ends after ${DEPTH_MAX} further calls`), undefined)
    }
    const fn = { namespace: call.function.namespace, name }
    return Effect.succeed({
      id: newCallId(),
      function: fn,
      request: reportOf(call, settlement),
      policy: callPolicyOf(Option.getOrUndefined(catalog.get("Function", fn))),
      source: { kind: "Call", name: call.id },
      depth
    })
  }

  return Effect.fnUntraced(function* (call: TakenCall, decided: (settlement: Settlement) => void) {
    const putBack = Effect.ignore(queue.settle(call, INTERRUPTED))
    const settlement = overdue(call) ?? (yield* Effect.onInterrupt(decide(call), () => putBack))
    decided(settlement)
    const next = yield* followUpOf(call, settlement)
    // The result waits here for a queue that is down, so that the call need not run again.
    const isStored = yield* Effect.orDie(
      Effect.retry(queue.settle(call, { ...settlement, next }), Schedule.spaced(250))
    )
    if (isStored && settlement.state === "dead") {
      yield* warn(call, `an asynchronous call is dead, ${settlement.deadReason}: ${settlement.cause?.message}`)
    }
    return isStored
  })
})

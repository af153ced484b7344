/** Faults to put into the code, by a Layer or a patch, to show that the simulation would notice them. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { DelegatedPool } from "../../src/domain/delegation/DelegatedPool.js"
import { Delegate } from "../../src/domain/delegation/Delegate.js"
import { RouterSession } from "../../src/domain/delegation/RouterSession.js"
import { Delegator } from "../../src/domain/delegation/Delegator.js"
import { BackOff } from "../../src/domain/ledger/BackOff.js"
import { Starter } from "../../src/domain/ledger/Starter.js"
import { Delegations } from "../../src/domain/ledger/Delegations.js"
import { Ledger } from "../../src/domain/ledger/Ledger.js"
import { Reaper } from "../../src/domain/ledger/Reaper.js"
import { Attempt } from "../../src/layers/router/Attempt.js"
import { Executor } from "../../src/services/Executor.js"
import { type Result, simulate } from "./simulate.js"
import type { Options } from "./System.js"

/** Takes and returns slots by hand, as Fission does. */
export const byHand =
  (releaseKey: (fn) => string, validate: (fn, namespacesAtStart: Set<string>) => void): Options["tamper"] =>
  (system) =>
    Layer.effect(
      Executor,
      Effect.map(Executor, (real) => {
        const taken = new Map<string, Array<Scope.CloseableScope>>()
        const namespacesAtStart = new Set(system.api.namespaces)
        const withLease = (fn, use) =>
          Effect.gen(function* () {
            const scope = yield* Scope.make()
            const lease = yield* Scope.extend(real.acquire(fn), scope)
            taken.set(fullKey(fn), [...(taken.get(fullKey(fn)) ?? []), scope])
            // The panic is recovered, and the router asks again.
            if (Exit.isFailure(yield* Effect.exit(Effect.sync(() => validate(fn, namespacesAtStart))))) {
              return yield* real.withLease(fn, use)
            }
            const release = Effect.suspend(() =>
              taken.get(releaseKey(fn))?.includes(scope) ? Scope.close(scope, Exit.void) : Effect.void
            )
            return yield* Effect.ensuring(use(lease), release)
          })
        return { ...real, withLease }
      })
    )

export const fullKey = ({ uid, resourceVersion, generation = 0 }): string => `${uid}_${resourceVersion}_${generation}`

export interface Mutant {
  readonly rule: string
  readonly fault: string
  /** Where the search starts. It only saves time: after a change to the code, a later seed may be the first. */
  readonly seed: number
  readonly tamper?: Options["tamper"]
  /** A class, a method, and what runs in its place. */
  readonly patch?: readonly [{ prototype: object }, string, (self, original, ...args) => unknown]
}

const ignored = (): void => {}

export const mutants: ReadonlyArray<Mutant> = [
  {
    rule: "G1",
    fault: "the incident's release, which rebuilds its key without the generation",
    seed: 1,
    tamper: byHand(({ uid, resourceVersion }) => fullKey({ uid, resourceVersion }), ignored)
  },
  {
    rule: "G1",
    fault: "the incident's panic with the slot taken, in a namespace that one map of listers lacks",
    seed: 2,
    tamper: byHand(fullKey, ({ namespace }, namespacesAtStart) => {
      if (!namespacesAtStart.has(namespace)) throw new TypeError("nil lister")
    })
  },
  {
    rule: "G2",
    fault: "a slot handed out twice: its router returns it, and keeps it",
    seed: 5,
    patch: [
      DelegatedPool,
      "returnSlot",
      (pool, returnSlot, slot, outcome) => {
        returnSlot(slot, outcome)
        if (outcome === "abandoned" && !slot.revoked) pool.free.set(slot)
      }
    ]
  },
  {
    rule: "G2",
    fault: "a vanished router's slot granted again",
    seed: 232,
    patch: [RouterSession, "close", (_, close) => close(0)]
  },
  { rule: "G2", fault: "an adopted pod's slots granted at once", seed: 105, patch: [Reaper, "withhold", ignored] },
  {
    rule: "G2",
    fault: "a drain that the next executor forgets",
    seed: 6,
    patch: [Ledger, "adopt", (_, adopt, adopted) => adopt({ ...adopted, draining: false })]
  },
  {
    rule: "G2",
    fault: "a slot returned when its caller hangs up",
    seed: 23,
    patch: [Attempt, "hangUp", (attempt) => attempt.finish("abandoned", { _tag: "Left" })]
  },
  { rule: "G3", fault: "a pod started in place of a recall", seed: 2, patch: [Delegations, "recallFor", ignored] },
  { rule: "G4", fault: "a defect in an alarm", seed: 1, patch: [Reaper, "sweep", (reaper) => reaper.absent.pods] },
  { rule: "G5", fault: "a drain that does not wait", seed: 1, patch: [Reaper, "drainDeadline", () => 0] },
  {
    rule: "G6",
    fault: "a retry of a call that may have run",
    seed: 1,
    patch: [Attempt, "fail", (_, fail, failure, detail) => fail(failure === "broken" ? "local" : failure, detail)]
  },
  { rule: "G7", fault: "a revocation ignored", seed: 4, patch: [DelegatedPool, "revoke", ignored] },
  { rule: "vouching", fault: "a connection on nobody's word", seed: 8, patch: [Delegate, "vouchesFor", () => true] },
  {
    rule: "starved",
    fault: "a router that never gives a slot back",
    seed: 11,
    patch: [DelegatedPool, "recall", ignored]
  },
  {
    rule: "outage",
    fault: "pods that time out together counted as failures in a row",
    seed: 14,
    patch: [BackOff, "podFailed", (backOff, podFailed, ...args) => ((backOff.countedRank = -1), podFailed(...args))]
  },
  { rule: "outage", fault: "a round that waits for a straggler", seed: 5, patch: [Starter, "stragglers", () => 0] },
  { rule: "outage", fault: "a call that is not handed on", seed: 32, patch: [Delegate, "holderOf", ignored] },
  {
    rule: "outage",
    fault: "an executor that stops with a warm pod's slot",
    seed: 88,
    patch: [Delegator, "delegateIdlePods", ignored]
  },
  { rule: "quiet", fault: "a withheld slot that is never freed", seed: 2, patch: [Reaper, "countGraceDown", ignored] }
]

export const simulateWith = ({ tamper, patch }: Mutant, seed: number): Result => {
  if (patch === undefined) return simulate(seed, { tamper })
  const [{ prototype }, method, replacement] = patch
  const original = prototype[method]
  if (original === undefined) throw new Error(`there is no method ${method} to patch`)
  prototype[method] = function (...args) {
    return replacement(this, original.bind(this), ...args)
  }
  try {
    return simulate(seed)
  } finally {
    prototype[method] = original
  }
}

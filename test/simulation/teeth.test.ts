/** Puts faults into the code, by a Layer or a patch, to show that the simulation would notice them. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { afterEach, expect, it, vi } from "vitest"
import { Account } from "../../src/domain/delegation/Account.js"
import { Borrower } from "../../src/domain/delegation/Borrower.js"
import { RouterBook } from "../../src/domain/delegation/RouterBook.js"
import { Loans } from "../../src/domain/ledger/Loans.js"
import { Reaper } from "../../src/domain/ledger/Reaper.js"
import { Attempt } from "../../src/layers/router/Attempt.js"
import { Executor } from "../../src/services/Executor.js"
import { describeFailure, simulate } from "./simulate.js"
import type { Options } from "./Site.js"

afterEach(() => void vi.restoreAllMocks())

/** The first of the seeds to break the rule. */
const caught = async (rule: string, options?: Options): Promise<string> => {
  for (let seed = 1; seed <= 150; seed++) {
    const result = simulate(seed, options)
    if (result.violation?.rule === rule) return describeFailure(result)
    await new Promise(setImmediate)
  }
  return "no seed"
}

/** Takes and returns slots by hand, as Fission does. */
const byHand =
  (releaseKey: (fn) => string, validate: (fn, namespacesAtStart: Set<string>) => void): Options["tamper"] =>
  (site) =>
    Layer.effect(
      Executor,
      Effect.map(Executor, (real) => {
        const taken = new Map<string, Array<Scope.CloseableScope>>()
        const namespacesAtStart = new Set(site.api.namespaces)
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

const fullKey = ({ uid, resourceVersion, generation = 0 }): string => `${uid}_${resourceVersion}_${generation}`

it("finds no fault in slots that are taken and returned by hand, if that is done right", () => {
  const tamper = byHand(fullKey, () => {})
  for (const seed of [1, 2, 3, 4, 5]) expect(simulate(seed, { tamper }).violation).toBeUndefined()
})

it("catches the incident's first cause: a release that rebuilds its key without the generation", async () => {
  const tamper = byHand(
    ({ uid, resourceVersion }) => fullKey({ uid, resourceVersion }),
    () => {}
  )
  expect(await caught("G1", { tamper })).toMatch(/holds 1 slots for 0 exchanges\n.* npm run simulate -- --seed \d+/)
})

it("catches its second: a panic with the slot taken, in a namespace that one map of listers lacks", async () => {
  const tamper = byHand(fullKey, ({ namespace }, namespacesAtStart) => {
    if (!namespacesAtStart.has(namespace)) throw new TypeError("nil lister")
  })
  expect(await caught("G1", { tamper })).toMatch(/holds \d+ slots/)
})

const wrap = (owner, method: string, replacement: (self, original, ...args) => unknown): void => {
  const original = owner.prototype[method]
  vi.spyOn(owner.prototype, method).mockImplementation(function (...args) {
    return replacement(this, original.bind(this), ...args)
  })
}

it.each([
  [
    "G2",
    "a slot that a router returns, and keeps",
    () =>
      wrap(Account, "giveBack", (account, giveBack, slot, outcome) => {
        giveBack(slot, outcome)
        if (outcome === "abandoned" && !slot.revoked) account.free.set(slot)
      })
  ],
  ["G2", "a vanished router's slot lent again", () => wrap(RouterBook, "close", (_, close) => close(0))],
  ["G2", "an adopted pod's slots lent at once", () => wrap(Reaper, "withhold", () => {})],
  [
    "G2",
    "a slot returned when its caller hangs up",
    () => wrap(Attempt, "hangUp", (attempt) => attempt.finish("abandoned", { _tag: "Left" }))
  ],
  ["G3", "a pod started in place of a recall", () => wrap(Loans, "recallFor", () => {})],
  ["G4", "a defect in an alarm", () => wrap(Reaper, "sweep", (reaper) => reaper.absent.pods)],
  ["G5", "a drain that does not wait", () => wrap(Reaper, "drainDeadline", () => 0)],
  [
    "G6",
    "a retry of a call that may have run",
    () => wrap(Attempt, "fail", (_, fail, failure, detail) => fail(failure === "broken" ? "local" : failure, detail))
  ],
  ["G7", "a revocation ignored", () => wrap(Account, "revoke", () => {})],
  ["vouching", "a connection on nobody's word", () => wrap(Borrower, "vouchesFor", () => true)],
  ["starved", "a router that never gives a slot back", () => wrap(Account, "recall", () => {})],
  ["quiet", "a withheld slot that is never freed", () => wrap(Reaper, "countGraceDown", () => {})]
])("catches a breach of %s: %s", { timeout: 300_000 }, async (rule, _, patch) => {
  patch()
  expect(await caught(rule)).toContain(`breaks ${rule}`)
})

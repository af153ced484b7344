import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { fifoSemaphore } from "../../../src/layers/util/fifoSemaphore.js"
import { pass, settle } from "../../support/core.js"

it.effect("runs as many at once as it has permits, in the order of their arrival", () =>
  Effect.gen(function* () {
    const withPermit = fifoSemaphore(2)
    const begun = []
    const work = (name) =>
      withPermit(
        Effect.andThen(
          Effect.sync(() => begun.push(name)),
          Effect.sleep(10)
        )
      )
    for (const name of "abcde") yield* Effect.fork(work(name))
    yield* settle
    expect(begun.join("")).toBe("ab")
    yield* pass(10, 10)
    expect(begun.join("")).toBe("abcd")
  })
)

it.effect("loses no permit to a failure, or to an interrupt of a waiter or a holder", () =>
  Effect.gen(function* () {
    const withPermit = fifoSemaphore(1)
    yield* Effect.flip(withPermit(Effect.fail("no")))
    const fibers = yield* Effect.forEach([1, 2, 3], () => Effect.fork(withPermit(Effect.never)))
    yield* settle
    yield* Fiber.interrupt(fibers[2])
    yield* Fiber.interruptAll(fibers)
    expect(yield* withPermit(Effect.succeed("ran"))).toBe("ran")
  })
)

import type * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import { queueOf } from "../../domain/calls/call.js"
import type { Settlement, TakenCall } from "../../domain/calls/outcome.js"
import { windowOf } from "../../domain/calls/window.js"
import type { ObjectName } from "../../domain/objects/schemas.js"
import type { Alarm } from "../../domain/util/Timers.js"
import { DEFAULT_POLICY, policyOf } from "../../domain/workload/policy.js"
import { CallQueue } from "../../services/CallQueue.js"
import type { CallSender } from "../../services/CallSender.js"
import { Catalog } from "../../services/Catalog.js"
import { deliverySettings } from "../../services/settings/calls.js"
import { listenerSettings } from "../../services/settings/router.js"
import { read } from "../../services/settings/Setting.js"
import { makeTimers } from "../util/timers.js"
import { makeAttempt } from "./attempt.js"

/** How often a queue is looked at that others use too, or that is down. */
const POLL_MS = 1000

/** While there is no slot for a function. A change to it ends the pause. */
const PAUSE_MS = { least: 250, most: 5000, whileMissing: 60_000 }

/** One function's calls, for as long as any is due or running here. */
interface Lane {
  readonly fn: ObjectName
  running: number
  isTaking: boolean
  /** Calls may be due. */
  hasMore: boolean
  /** A look found calls due, and so did not see when the others are. */
  mayHaveLater: boolean
  pause: Alarm | undefined
  pauseMs: number
}

const make = Effect.gen(function* () {
  const { responseMax, shutdownGraceMs, ...limits } = yield* read({
    ...deliverySettings,
    shutdownGraceMs: listenerSettings.shutdownGraceMs
  })
  const queue = yield* CallQueue
  const catalog = yield* Catalog
  const timers = yield* makeTimers
  const attempt = yield* makeAttempt(responseMax)
  const fibers = yield* FiberSet.make()
  const runFork = yield* FiberSet.runtime(fibers)()
  const fork = (work: Effect.Effect<void>): void =>
    void runFork(
      Effect.interruptible(Effect.catchAllDefect(work, (defect) => Effect.logError("delivery failed", defect)))
    )
  const lanes = new Map<string, Lane>()
  /** Those that have room of their own, and wait for the worker's. */
  const heldBack = new Set<Lane>()
  /** `runningMax`, less the calls that are running or being taken. */
  let free = limits.runningMax
  const lookAgain = yield* Effect.makeLatch(true)
  const nextLook = timers.alarm(() => lookAgain.unsafeOpen())
  let state: "starting" | "running" | "closing" = "starting"

  const laneOf = (fn: ObjectName): Lane => {
    const idle = { running: 0, isTaking: false, hasMore: false, mayHaveLater: false, pause: undefined, pauseMs: 0 }
    const lane = lanes.get(queueOf(fn)) ?? { fn, ...idle }
    lanes.set(queueOf(fn), lane)
    return lane
  }

  /** Takes as many calls as the function has room for, one batch at a time. */
  const advance = (lane: Lane): void => {
    heldBack.delete(lane)
    if (state !== "running" || lane.isTaking || lane.pause !== undefined) return
    if (!lane.hasMore) return void (lane.running === 0 && lanes.delete(queueOf(lane.fn)))
    const policy = Option.match(catalog.get("Function", lane.fn), {
      onNone: () => ({ ...DEFAULT_POLICY, concurrency: 1 }),
      onSome: policyOf
    })
    const wanted = windowOf(policy, limits, lanes.size) - lane.running
    if (wanted <= 0) return
    // Calls that began while shares were larger still run, so the shares alone do not bound the sum.
    const room = Math.min(wanted, Math.max(free, lane.running === 0 ? 1 : 0))
    if (room === 0) return void heldBack.add(lane)
    free -= room
    let unused = room
    lane.isTaking = true
    lane.hasMore = false
    const start = (calls: ReadonlyArray<TakenCall>): void => {
      lane.running += calls.length
      unused -= calls.length
      for (const call of calls) fork(run(lane, call))
      if (calls.length === room) lane.hasMore = true
      else if (lane.mayHaveLater) {
        lane.mayHaveLater = false
        lookAgain.unsafeOpen()
      }
    }
    const taken = Effect.match(queue.take(lane.fn, room), { onSuccess: start, onFailure: () => pause(lane, POLL_MS) })
    fork(
      Effect.map(taken, () => {
        lane.isTaking = false
        release(unused)
        advance(lane)
      })
    )
  }

  const release = (count: number): void => {
    free += count
    for (const lane of heldBack) {
      if (free <= 0) return
      advance(lane)
    }
  }

  const wake = (lane: Lane): void => {
    lane.hasMore = true
    advance(lane)
  }

  const resume = (lane: Lane): void => {
    lane.pause?.cancel()
    lane.pause = undefined
    wake(lane)
  }

  const pause = (lane: Lane, mostMs: number): void => {
    if (lane.pause !== undefined) return
    lane.pauseMs = Math.min(mostMs, lane.pauseMs * 2 || PAUSE_MS.least)
    lane.pause = timers.alarm(() => resume(lane))
    lane.pause.set(timers.now() + lane.pauseMs)
  }

  const run = (lane: Lane, call: TakenCall): Effect.Effect<void> => {
    const decided = ({ state, attempted }: Settlement): void => {
      if (attempted) lane.pauseMs = 0
      else if (state === "queued") {
        pause(lane, Option.isNone(catalog.get("Function", lane.fn)) ? PAUSE_MS.whileMissing : PAUSE_MS.most)
      }
    }
    const end = Effect.sync(() => {
      lane.running--
      release(1)
      advance(lane)
    })
    // A call that is no longer ours has been queued again.
    const settled = Effect.flatMap(attempt(call, decided), (isStored) => (isStored ? Effect.void : lookAgain.open))
    return Effect.ensuring(settled, end)
  }

  /** Finds the calls of which this process was not told: those from before it, of others, and whose time has come. */
  const look = Effect.gen(function* () {
    yield* lookAgain.await
    yield* lookAgain.close
    const due = Option.getOrUndefined(yield* Effect.option(queue.due))
    let nextMs = queue.shared || due === undefined ? POLL_MS : Infinity
    for (const { function: fn, inMs } of due ?? []) {
      if (inMs > 0) nextMs = Math.min(nextMs, inMs)
      else wake(Object.assign(laneOf(fn), { mayHaveLater: !queue.shared }))
    }
    if (nextMs === Infinity) nextLook.cancel()
    else nextLook.set(timers.now() + nextMs)
  })

  yield* queue.subscribe(({ function: fn, settlement }) => {
    if (settlement === undefined) wake(laneOf(fn))
    else if (settlement.state === "queued") lookAgain.unsafeOpen()
  })
  yield* catalog.subscribe((changes) => {
    for (const { ref } of changes) {
      const lane = ref.kind === "Function" ? lanes.get(queueOf(ref)) : undefined
      // In a fiber of its own, so that the router and the pool have seen the change too.
      if (lane?.pause !== undefined) fork(Effect.map(Effect.yieldNow(), () => resume(lane)))
    }
  })
  const begin = Effect.map(catalog.synced, () => {
    if (state === "starting") state = "running"
    for (const lane of lanes.values()) advance(lane)
  })
  yield* Effect.forkScoped(Effect.interruptible(Effect.zipRight(begin, Effect.forever(look))))

  const finish = Effect.suspend(() => {
    state = "closing"
    return Effect.timeoutOption(Effect.interruptible(FiberSet.awaitEmpty(fibers)), shutdownGraceMs)
  })
  // In a fiber of its own, which the interruption that closes the Scope does not reach.
  yield* Scope.addFinalizer(yield* Effect.scope, Effect.flatten(Effect.forkDaemon(finish)))
})

/**
 * Runs the queue's calls. When it closes it takes no more, gives those that are running the grace period, and puts the
 * rest back.
 */
export const DeliveryLive: Layer.Layer<never, ConfigError.ConfigError, CallQueue | CallSender | Catalog> =
  Layer.scopedDiscard(make)

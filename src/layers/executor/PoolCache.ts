import type { ConfigError } from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Queue from "effect/Queue"
import { Ledger } from "../../domain/ledger/Ledger.js"
import type { Slot } from "../../domain/ledger/PodEntry.js"
import type { Pool } from "../../domain/ledger/Pool.js"
import { poolStatus } from "../../domain/ledger/snapshot.js"
import type { Start } from "../../domain/ledger/Starter.js"
import type { Admission } from "../../domain/ledger/Ticket.js"
import type { ObjectName } from "../../domain/objects/schemas.js"
import {
  type ColdStart,
  PoolCache,
  type PoolCacheService,
  type PoolChange,
  type PoolCommand
} from "../../services/PoolCache.js"
import { PoolLedger } from "../../services/PoolLedger.js"
import { PoolStates } from "../../services/PoolStates.js"
import { PoolView } from "../../services/PoolView.js"
import { poolSettings, queueSettings } from "../../services/settings/pools.js"
import { read } from "../../services/settings/Setting.js"
import { makeListeners } from "../util/listeners.js"
import { makeTimers } from "../util/timers.js"
import { makeLeasing } from "./leasing.js"
import { makePoolEvents } from "./poolEvents.js"

const update = (ledger: Ledger, change: PoolChange): void => {
  switch (change._tag) {
    case "Defined":
      return ledger.define(change.fn, change.policy, change.definition)
    case "Removed":
      return ledger.remove(change.fn)
    case "Gate":
      return ledger.setGate(change.namespace, change.gate)
    case "Drain":
      return ledger.drain(change.namespace, change.reason)
    case "Adopted":
      return ledger.adopt(change.adopted)
    case "Lost":
      return ledger.lose(change.uid, change.loss)
    case "Scaled":
      return ledger.scale(change.fn, change.pods)
    case "Deleted":
      return ledger.deleted(change.pod)
    case "Leading":
      ledger.leads = change.isConfirmed
  }
}

const coldStartOf = (
  ledger: Ledger,
  start: Start,
  afterStep: () => void,
  onBlocked: (fn: ObjectName) => void
): ColdStart => ({
  blueprint: start.blueprint,
  reason: start.reason,
  timeoutMs: start.specializationMs,
  trace: start.trace,
  timed: (phase, millis) => (start.phases[phase] = millis),
  blocked: (cause) => {
    if (cause === (start.blocked ?? "")) return
    start.blocked = cause || undefined
    onBlocked(start.fn)
  },
  makeRoom: () => ledger.makeRoom(start),
  isAhead: () => start.isAhead && !ledger.pools.get(start.fn)?.waiting,
  claimed: () => {
    start.blocked = undefined
    start.claimedAt = ledger.timers.now()
  },
  finish: (pod, error) => {
    ledger.finish(start, pod, error)
    afterStep()
  }
})

const make = Effect.gen(function* () {
  const limits = yield* read({ ...queueSettings, ...poolSettings })
  const timers = yield* makeTimers
  const commands = yield* Queue.unbounded<PoolCommand>()
  const events = yield* makePoolEvents
  const changed = makeListeners<ObjectName>()
  const starts = new WeakMap<Start, ColdStart>()
  const steps = new Set<Parameters<PoolStates["Type"]["beforeServing"]>[0]>()
  const emptying = new Map<string, Effect.Latch>()

  const order = (_tag: "Start" | "Cancel", start: Start): void => {
    const known = starts.get(start) ?? {
      ...coldStartOf(ledger, start, events.deliver, changed.emit),
      beforeServing: steps
    }
    starts.set(start, known)
    commands.unsafeOffer({ _tag, start: known })
  }

  const ledger: Ledger = new Ledger(timers, limits, {
    start: (start) => order("Start", start),
    cancel: (start) => order("Cancel", start),
    draining: (pod) => commands.unsafeOffer({ _tag: "RecordDraining", pod }),
    delete: (pod) => commands.unsafeOffer({ _tag: "Delete", pod }),
    hold: (fn, hold) => commands.unsafeOffer({ _tag: "ReportHold", fn, hold }),
    event: events.publish,
    emptied: (namespace) => {
      emptying.get(namespace)?.unsafeOpen()
      emptying.delete(namespace)
    }
  })

  const admission: Admission<Slot<Pool>> = {
    enter: (fn, trace, releaseLagMs) => ledger.enter(fn, trace, releaseLagMs),
    leave: (ticket) => {
      ledger.leave(ticket)
      events.deliver()
    }
  }

  const cache: PoolCacheService = {
    leases: (unfit) =>
      makeLeasing(admission, ({ pod }) => {
        const fault = unfit(pod)
        if (Option.isNone(fault)) return "fit"
        if ("_tag" in fault.value) return fault.value
        ledger.lose(pod.uid, fault.value)
        return "again"
      }),
    update: (change) => {
      update(ledger, change)
      if ("fn" in change) changed.emit(change.fn)
      else if (change._tag === "Adopted") changed.emit(change.adopted.fn)
      events.deliver()
    },
    nextCommand: Queue.take(commands),
    emptied: (namespace) =>
      Effect.suspend(() => {
        if (ledger.isEmpty(namespace)) return Effect.void
        const latch = emptying.get(namespace) ?? Effect.unsafeMakeLatch()
        emptying.set(namespace, latch)
        return latch.await
      })
  }

  const functions = () => {
    const now = timers.now()
    return Array.from(ledger.pools.values(), (pool) => poolStatus(pool, now))
  }
  const stateOf: PoolStates["Type"]["of"] = (fn) => {
    const pool = ledger.pools.get(fn)
    if (pool === undefined) return undefined
    const blocked = [...pool.starter.starts].find((start) => start.blocked !== undefined)?.blocked
    return { definition: pool.definition, serving: pool.readyCount > 0, blocked }
  }
  const states: PoolStates["Type"] = {
    of: stateOf,
    subscribe: changed.subscribe,
    beforeServing: (step) =>
      Effect.acquireRelease(
        Effect.sync(() => steps.add(step)),
        () => Effect.sync(() => steps.delete(step))
      )
  }
  return Context.make(PoolCache, cache).pipe(
    Context.add(PoolLedger, ledger),
    Context.add(PoolStates, states),
    Context.add(PoolView, { functions, subscribe: events.subscribe })
  )
})

export const PoolCacheWithLedger: Layer.Layer<PoolCache | PoolView | PoolLedger | PoolStates, ConfigError> =
  Layer.scopedContext(make)

/** The pure ledger, given a clock. */
export const PoolCacheLive: Layer.Layer<PoolCache | PoolView, ConfigError> = PoolCacheWithLedger

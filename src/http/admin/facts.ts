import { hostname } from "node:os"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { CallCounts as Counts } from "../../domain/calls/call.js"
import { keyOf } from "../../domain/observe/history.js"
import { type Facts, uncalledFunction } from "../../domain/observe/reportOf.js"
import type { FunctionTraffic } from "../../domain/routing/Traffic.js"
import { VERSION } from "../../domain/version.js"
import { policyOf, reportedLimit } from "../../domain/workload/policy.js"
import { ArchiveStore } from "../../services/ArchiveStore.js"
import type { CallAdmin } from "../../services/CallAdmin.js"
import { CallQueue } from "../../services/CallQueue.js"
import { Catalog } from "../../services/Catalog.js"
import { DelegationServer } from "../../services/DelegationServer.js"
import { History } from "../../services/History.js"
import { Namespaces } from "../../services/Namespaces.js"
import { PoolView } from "../../services/PoolView.js"
import { Problems } from "../../services/Problems.js"
import { Project } from "../../services/Project.js"
import { PublicPort } from "../../services/PublicPort.js"
import { Readiness } from "../../services/Readiness.js"
import { RouterView } from "../../services/RouterView.js"
import { TriggerView } from "../../services/TriggerView.js"
import { WarmPools } from "../../services/WarmPools.js"
import { bearsOn } from "./bearing.js"

export type Services = Context.Context<Readiness>
/** By function. */
export type CallCounts = ReadonlyMap<string, number>

const finder =
  (services: Services) =>
  <I, S>(tag: Context.Tag<I, S>): S | undefined =>
    Option.getOrUndefined(Context.getOption(services, tag))

/** A separate executor sees no responses, so it goes by the calls that were made in its slots. */
export const callCountsOf = (services: Services): CallCounts => {
  const find = finder(services)
  const traffic = find(RouterView)?.traffic.functions
  if (traffic) return new Map(Array.from(traffic, (fn) => [keyOf(fn), fn.latency.count]))
  return new Map(
    find(PoolView)
      ?.functions()
      .map((fn) => [keyOf(fn), fn.warmHits + (fn.coldCalls ?? 0)])
  )
}

const errorsByStatus = ({ byRoute }: FunctionTraffic): Record<string, number> => {
  const counts: Record<string, number> = {}
  for (const [status, { count }] of [...byRoute.values()].flatMap((byStatus) => [...byStatus])) {
    if (status >= 400) counts[status] = (counts[status] ?? 0) + count
  }
  return counts
}

const unquoted = (counts: Counts): Counts => ({
  ...counts,
  causes: counts.causes.map((cause) => (cause.reason.startsWith("http_") ? { ...cause, message: "" } : cause))
})

/** Apart from the other facts, since it must be waited for. A cause may quote what a function answered. */
export const asyncCallsOf = (
  admin: Option.Option<CallAdmin["Type"]>,
  withQuotes: boolean
): Effect.Effect<Facts["asyncCalls"]> =>
  Option.isNone(admin)
    ? Effect.succeed(undefined)
    : Effect.match(admin.value.counts, {
        onSuccess: (functions) => ({ functions: withQuotes ? functions : functions.map(unquoted) }),
        onFailure: ({ message }) => ({ functions: [], unknown: message })
      })

/** Reads whichever services the process has. `earlier` are the counts of a few seconds ago. */
export const factsOf = (services: Services, time: Date, earlier: CallCounts = new Map()): Facts => {
  const find = finder(services)
  const [catalog, router, warmPools] = [find(Catalog), find(RouterView), find(WarmPools)]
  const poolless = find(ArchiveStore) ? "store" : "standby"
  const routing = find(CallQueue) ? "worker" : "router"
  const role = warmPools ? (router ? "dev" : "executor") : router ? routing : poolless
  const pools = find(PoolView)?.functions() ?? []
  const pooled = new Set(pools.map(keyOf))
  const traffic = new Map(Array.from(router?.traffic.functions ?? [], (fn) => [keyOf(fn), fn]))
  const calls = callCountsOf(services)
  return {
    time,
    process: { role, host: hostname(), pid: process.pid, version: VERSION, port: find(PublicPort) },
    pending: Context.get(services, Readiness).pending(),
    namespaces:
      find(Namespaces)?.list() ?? [...(catalog?.namespaces() ?? [])].map((name) => ({ name, state: "ready" })),
    problems: find(Problems)?.list() ?? [],
    pools,
    // A standby would show each of them as having no pod.
    uncalled: [...(role === "standby" ? [] : (catalog?.list("Function") ?? []))]
      .filter((fn) => !pooled.has(keyOf(fn.metadata)))
      .map((fn) => uncalledFunction(fn.metadata, reportedLimit(policyOf(fn)))),
    trafficOf:
      router &&
      ((fn) => {
        const { latency, errors = 0 } = traffic.get(keyOf(fn)) ?? {}
        return { calls: latency?.count ?? 0, errors, latencyMs: (latency?.sum ?? 0) * 1000 }
      }),
    errorsOf: (fn) => {
      const own = traffic.get(keyOf(fn))
      return own && errorsByStatus(own)
    },
    recentCallsOf: (fn) => Math.max(0, (calls.get(keyOf(fn)) ?? 0) - (earlier.get(keyOf(fn)) ?? 0)),
    bearsOn: (fn) => bearsOn(fn, catalog, find(Project)),
    routes: router?.routes() ?? [],
    triggers: find(TriggerView)?.list(time.getTime()) ?? [],
    routers: find(DelegationServer)?.routers() ?? [],
    warmPools: warmPools?.status() ?? [],
    history: find(History)?.newestFirst() ?? []
  }
}

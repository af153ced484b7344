/** The steps in the life of a claimed pod with a fetcher, whichever source it came from. */
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { Annotation } from "../../../domain/kubernetes/labels.js"
import type { PodView } from "../../../domain/kubernetes/podView.js"
import { specializeRequestOf } from "../../../domain/protocols/fetcher.js"
import type { Blueprint, Pod } from "../../../domain/workload/pod.js"
import { internalAuthSettings } from "../../../services/settings/internalAuth.js"
import { read } from "../../../services/settings/Setting.js"
import type { StartProgress } from "../../../services/WarmPools.js"
import { recordFetcherSpans } from "../../observe/tracing/spans.js"
import type { KubeClient } from "../client/KubeApi.js"
import { annotate, type Annotations } from "./claimWrites.js"
import { awaitWork, callFetcher, fetcherAt, tellDrained } from "./fetcherClient.js"
import type { Provisions } from "./provision.js"

/** How long a clean stop waits for the annotations that the next executor will read. */
const FLUSH_MS = 2_000

export interface Site {
  readonly now: () => number
  readonly provisions: Provisions
}

export const makeClaimedPods = Effect.fnUntraced(function* (api: KubeClient, fetcherIsOurs: boolean) {
  const scope = yield* Effect.scope
  const auth = yield* read(internalAuthSettings)
  const annotating = yield* FiberSet.make()
  yield* Effect.addFinalizer(() =>
    Effect.timeoutOption(Effect.interruptible(FiberSet.awaitEmpty(annotating)), FLUSH_MS)
  )

  const record = (
    pod: Pod,
    annotations: Annotations,
    after: Effect.Effect<unknown> = Effect.void
  ): Effect.Effect<void> =>
    Effect.asVoid(
      FiberSet.run(annotating, Effect.interruptible(Effect.zipRight(after, annotate(api, pod, annotations))))
    )
  const recordDraining = (pod: Pod): Effect.Effect<void> => record(pod, { [Annotation.draining]: "true" })

  const load = Effect.fnUntraced(function* (
    { now, provisions }: Site,
    pod: Pod,
    { ip, awaitsFetcher }: PodView,
    blueprint: Blueprint,
    progress: StartProgress
  ) {
    const began = now()
    const target = { ...fetcherAt(ip, pod.namespace, auth, fetcherIsOurs), isStarting: awaitsFetcher }
    const { fetchMs = 0, loadMs } = yield* callFetcher(target, specializeRequestOf(blueprint, pod)).pipe(
      // Someone may have deleted the fetcher's rights.
      Effect.tapError(() => Effect.forkIn(Effect.ignore(provisions.ensure), scope))
    )
    const times = { fetchMs, loadMs: loadMs ?? now() - began }
    progress.timed("fetchMs", times.fetchMs)
    progress.timed("loadMs", times.loadMs)
    yield* recordFetcherSpans(pod, times)
  })

  /** A hook that is running cannot tell a router's idle connection from a call. Waits for work that goes on. */
  const endCalls = Effect.fnUntraced(function* (pod: Pod, ip: string) {
    const target = fetcherAt(ip, pod.namespace, auth, true)
    if (!fetcherIsOurs || !(yield* tellDrained(target, pod.uid))) return
    // Or the next executor would give it calls again.
    yield* recordDraining(pod)
    yield* awaitWork(target, pod.uid)
  })

  return { record, recordDraining, load, endCalls }
})

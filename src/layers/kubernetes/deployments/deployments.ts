/** All functions' Deployments: fed by the Catalog and the watches, and reconciled while their namespace is served. */
import * as Effect from "effect/Effect"
import { FISSIONS_SELECTOR, fissionDeploymentOf, fissionPodViewOf } from "../../../domain/deployments/adoption.js"
import { planDeployment } from "../../../domain/deployments/manifests.js"
import { autoscalerViewOf, functionDeploymentViewOf } from "../../../domain/deployments/views.js"
import { deploymentName, Label, POOLMGR } from "../../../domain/kubernetes/labels.js"
import { type PodView, podViewOf } from "../../../domain/kubernetes/podView.js"
import type { PoolOptions } from "../../../domain/kubernetes/poolManifests.js"
import { resources } from "../../../domain/kubernetes/resources.js"
import { NameMap } from "../../../domain/objects/NameMap.js"
import type { ObjectName } from "../../../domain/objects/schemas.js"
import type { Alarm } from "../../../domain/util/Timers.js"
import { type ExecutorType, executorTypeOf } from "../../../domain/workload/executorType.js"
import type { PodLoss } from "../../../domain/workload/pod.js"
import { Problems } from "../../../services/Problems.js"
import type { WarmPools } from "../../../services/WarmPools.js"
import { makeListeners } from "../../util/listeners.js"
import { makeTimers } from "../../util/timers.js"
import { KubeApi } from "../client/KubeApi.js"
import { mirror } from "../client/mirror.js"
import { makeWorkQueue } from "../client/workQueue.js"
import type { PodSources } from "../poolmgr/podSources.js"
import type { Provisions } from "../poolmgr/provision.js"
import { makeAdoption } from "./adoption.js"
import { type Declared, FunctionDeployment, type Host } from "./FunctionDeployment.js"
import { makeReconcile, type Takeover } from "./reconcile.js"

const WRITERS = 8

export interface OpenNamespace {
  readonly now: () => number
  readonly provisions: Provisions
  /** Until the Catalog has been read, no Deployment may be taken for a leftover. */
  kept: boolean
}

export const makeDeployments = Effect.fnUntraced(function* (
  sources: PodSources,
  options: PoolOptions,
  types: ReadonlyArray<ExecutorType>,
  takeover: Takeover
) {
  const { api, addresses } = sources
  const { installation } = options
  const problems = yield* Problems
  const timers = yield* makeTimers
  const reconcile = makeReconcile(api, takeover)
  const adoption = makeAdoption()
  const all = new NameMap<FunctionDeployment>()
  const byFunction = new NameMap<FunctionDeployment>()
  const opened = new Map<string, OpenNamespace>()
  const alarms = new WeakMap<FunctionDeployment, Alarm>()
  const losses = makeListeners<{ readonly pod: PodView; readonly loss: PodLoss }>()
  const scales = makeListeners<{ readonly fn: ObjectName; readonly pods: number }>()

  const report = ({ namespace, name, declared, fissions }: FunctionDeployment, message: string | undefined): void => {
    const about = declared
      ? { kind: "Function", namespace, name: declared.fn.metadata.name }
      : fissions && { kind: "Deployment", namespace, name, severity: "warning" as const }
    problems.set(`deployment ${namespace}/${name}`, message && about ? [{ ...about, message }] : [])
  }

  const changed: Host["changed"] = yield* makeWorkQueue(WRITERS, (state: FunctionDeployment, failures) =>
    Effect.gen(function* () {
      const open = opened.get(state.namespace)
      if (open?.kept) {
        const alarm = alarms.get(state) ?? timers.alarm(() => changed(state))
        alarms.set(state, alarm)
        const around = {
          ...open,
          report: (message: string | undefined) => report(state, message),
          wakeAt: (time: number) => alarm.setBy(time),
          replace: (cause: string) => {
            if (state.fissions) state.fissions.failure ??= cause
            if (state.declared) place(state.declared)
          }
        }
        yield* reconcile(state, around, failures)
        yield* adoption.relieve(state)
      } else report(state, undefined)
      if (state.isUnknown && all.get(state) === state) all.delete(state)
    })
  )

  const host: Host = {
    now: () => timers.now(),
    addresses,
    fetcherIsOurs: options.fetcher.isOurs,
    changed,
    isServed: (namespace) => opened.get(namespace)?.kept === true,
    scaled: ({ metadata }, pods) => scales.emit({ fn: metadata, pods }),
    lost: (pod, loss) => losses.emit({ pod, loss })
  }
  const stateOf = (namespace: string, name: string): FunctionDeployment => {
    const state = all.get({ namespace, name }) ?? new FunctionDeployment(namespace, name, host)
    all.set(state, state)
    return state
  }

  sources.join({
    lose: ({ namespace, pool: name, uid }, loss) => all.get({ namespace, name })?.lose(uid, loss),
    uses: (namespace) => opened.has(namespace) && byFunction.hasAnyIn(namespace)
  })

  /** Gives a function its Deployment: the one that Fission made while that will do, and else ours. */
  const place = (declared: Declared): void => {
    const { metadata } = declared.fn
    const own = { namespace: metadata.namespace, name: deploymentName(installation, metadata) }
    const state = adoption.choose(declared, all.get(own), opened.has(own.namespace)) ?? stateOf(own.namespace, own.name)
    const before = byFunction.get(metadata)
    if (before === state && state.declared === declared) return
    const size =
      before?.declared?.fn.metadata.uid === metadata.uid && before.fissions?.adopted && before.latest?.replicas
    if (before !== state) before?.declare(undefined)
    byFunction.set(metadata, state)
    state.declare(declared)
    if (before === state || !size) return
    state.initial = size
    state.hold()
  }

  const declare: NonNullable<WarmPools["Type"]["declare"]> = (name, declared) => {
    if (declared && types.includes(executorTypeOf(declared.fn))) {
      const { fn, blueprint } = declared
      return place({ fn, ...(blueprint && { blueprint, plan: planDeployment(blueprint, options) }) })
    }
    byFunction.get(name)?.declare(undefined)
    byFunction.delete(name)
  }

  /** Once the watches have settled, the choices that were made without them are made again. */
  const open = (namespace: string, site: OpenNamespace): void => {
    opened.set(namespace, site)
    for (const { declared } of [...byFunction.in(namespace)]) if (declared) place(declared)
  }

  const seePod = (before: PodView | undefined, after: PodView | undefined): void => {
    sources.moveAddress(before, after)
    // Someone may relabel a pod out of its Deployment.
    const moved = before !== undefined && after !== undefined && before.pool !== after.pool
    if (before && (moved || !after)) stateOf(before.namespace, before.pool).seePod(before, undefined)
    if (after) stateOf(after.namespace, after.pool).seePod(moved ? undefined : before, after)
  }

  /** With no takeover, only what this selects is ever changed, so the objects of Fission's executor are safe. */
  const labelSelector = `${Label.installation}=${installation},${Label.executorType}!=${POOLMGR},${Label.functionUid},${Label.pool}`

  const watchFissions = (namespace: string | undefined) =>
    Effect.all({
      pods: mirror({
        resource: resources.Pod,
        namespace,
        labelSelector: FISSIONS_SELECTOR,
        keep: fissionPodViewOf,
        onChanges: (changes) => changes.forEach(({ before, after }) => seePod(before, after))
      }),
      deployments: mirror({
        resource: resources.Deployment,
        namespace,
        labelSelector: FISSIONS_SELECTOR,
        keep: (deployment) => ({ ...functionDeploymentViewOf(deployment), view: fissionDeploymentOf(deployment) }),
        onChanges: (changes) => {
          for (const { namespace, name, before, after } of changes) {
            const state = stateOf(namespace, name)
            // Fission's executor makes a deleted one again, under its name.
            if (after) state.fissions = { ...(before?.uid === after.uid && state.fissions), view: after.view }
            state.seeDeployment(after)
            adoption.see(state)
            const { declared } = byFunction.get({ namespace, name: state.fissions?.view.functionName ?? "" }) ?? {}
            if (declared) place(declared)
          }
        }
      })
    })

  const watch = (namespace: string | undefined) =>
    Effect.all({
      fissions: takeover === "off" ? Effect.succeed(undefined) : watchFissions(namespace),
      pods: mirror({
        resource: resources.Pod,
        namespace,
        labelSelector,
        keep: podViewOf,
        onChanges: (changes) => changes.forEach(({ before, after }) => seePod(before, after))
      }),
      deployments: mirror({
        resource: resources.Deployment,
        namespace,
        labelSelector,
        keep: functionDeploymentViewOf,
        onChanges: (changes) => changes.forEach((it) => stateOf(it.namespace, it.name).seeDeployment(it.after))
      }),
      autoscalers: mirror({
        resource: resources.HorizontalPodAutoscaler,
        namespace,
        labelSelector,
        keep: autoscalerViewOf,
        onChanges: (changes) =>
          changes.forEach((it) => changed(Object.assign(stateOf(it.namespace, it.name), { autoscaler: it.after })))
      })
    }).pipe(Effect.provideService(KubeApi, api), Effect.provideService(Problems, problems))

  return { all, byFunction, opened, open, losses, scales, declare, watch, seePod, changed, now: host.now }
})

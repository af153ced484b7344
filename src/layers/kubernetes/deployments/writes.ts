/** The requests that bring a function's Deployment, HPA and pods to what is wanted. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { DeploymentPlan } from "../../../domain/deployments/manifests.js"
import { autoscalerViewOf, functionDeploymentViewOf } from "../../../domain/deployments/views.js"
import { Annotation } from "../../../domain/kubernetes/labels.js"
import { type Manifest, type Resource, resources } from "../../../domain/kubernetes/resources.js"
import type { ObjectName } from "../../../domain/objects/schemas.js"
import { digest } from "../../../domain/util/digest.js"
import { type KubeClient, type KubeError, unlessGone } from "../client/KubeApi.js"
import type { Provisions } from "../poolmgr/provision.js"
import type { FunctionDeployment, Member } from "./FunctionDeployment.js"

/** A ReplicaSet that shrinks removes, of its ready pods, those with the lowest first. */
export const DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"

const orElseOn = <A>(first: Effect.Effect<A, KubeError>, code: number, second: Effect.Effect<A, KubeError>) =>
  Effect.catchIf(
    first,
    ({ status }) => status === code,
    () => second
  )

export const makeWrites = (api: KubeClient) => {
  /** Whole, since server-side apply would keep what others have added. */
  const put = <M>(resource: Resource<M>, name: ObjectName, manifest: Manifest<NoInfer<M>>, exists: boolean) => {
    const create = api.create(resource, name.namespace, manifest)
    const replace = api.replace(resource, name, manifest)
    return exists ? orElseOn(replace, 404, create) : orElseOn(create, 409, replace)
  }

  const deployment = Effect.fnUntraced(function* (state: FunctionDeployment, replicas: number, provisions: Provisions) {
    const { seen, latest, written } = state
    const plan = state.fissions ? undefined : state.plan
    const edited = seen !== undefined && seen.generation >= (latest?.generation ?? 0) && seen.shape !== written?.shape
    const rewrite = Effect.fnUntraced(function* ({ deployment, applied }: DeploymentPlan) {
      const { metadata, spec } = deployment(replicas)
      const manifest = { metadata: { ...metadata, annotations: seen?.annotations }, spec }
      yield* provisions.ensure
      state.attempted = replicas
      state.latest = functionDeploymentViewOf(yield* put(resources.Deployment, state, manifest, latest !== undefined))
      state.written = { applied, shape: state.latest.shape }
      state.initial = 0
    })
    if (plan !== undefined && (written?.applied !== plan.applied || edited)) yield* rewrite(plan)
    else if (latest !== undefined && (latest.replicas !== replicas || state.attempted !== undefined)) {
      state.attempted = replicas
      const resize = Effect.map(api.patch(resources.Deployment, state, { spec: { replicas } }), (reply) => {
        state.latest = functionDeploymentViewOf(reply)
      })
      // The watch may not have shown its deletion yet.
      yield* plan ? orElseOn(resize, 404, rewrite(plan)) : resize
    }
    state.attempted = undefined
  })

  const autoscaler = Effect.fnUntraced(function* (state: FunctionDeployment, plan: DeploymentPlan | undefined) {
    const { latest, autoscaler: seen, autoscalerWritten: written } = state
    if (plan === undefined || latest === undefined || state.fissions) return
    const manifest = plan.autoscaler(latest.uid, state.floor)
    const applied = digest(manifest)
    if (written?.applied === applied && written.shape === seen?.shape) return
    state.autoscaler = autoscalerViewOf(yield* put(resources.HorizontalPodAutoscaler, state, manifest, !!seen))
    state.autoscalerWritten = { applied, shape: state.autoscaler.shape }
  })

  const mark = Effect.fnUntraced(function* (member: Member) {
    const annotations = { [DELETION_COST]: "-1000", [Annotation.draining]: "true" }
    yield* unlessGone(api.patch(resources.Pod, member.view, { metadata: { annotations } }))
    member.marked = true
  })

  // The Deployment's controller copies annotations to the ReplicaSet, and any change to that has it synced at once.
  const nudge = Effect.fnUntraced(function* (state: FunctionDeployment) {
    const annotations = { [Annotation.nudged]: new Date(yield* Clock.currentTimeMillis).toISOString() }
    yield* unlessGone(api.patch(resources.Deployment, state, { metadata: { annotations } }))
  })

  /** So that the next executor knows which revision the pods run. */
  const adoption = Effect.fnUntraced(function* (state: FunctionDeployment) {
    const { view, adopted } = state.fissions ?? {}
    if (adopted === undefined || view?.adoption !== undefined) return
    const annotations = { [Annotation.adopted]: adopted }
    yield* unlessGone(api.patch(resources.Deployment, state, { metadata: { annotations } }))
  })

  /** The HPA first, or it would complain of its target. */
  const remove = Effect.fnUntraced(function* (state: FunctionDeployment) {
    yield* unlessGone(api.delete(resources.HorizontalPodAutoscaler, state))
    if (state.fissions) yield* unlessGone(api.delete(resources.Service, state))
    yield* unlessGone(api.delete(resources.Deployment, state))
    state.latest = state.written = state.autoscalerWritten = undefined
  })

  /** With its own grace, in which its hook lets running calls end. */
  const removePod = ({ view }: Member) => unlessGone(api.delete(resources.Pod, view))

  return { deployment, autoscaler, adoption, mark, nudge, remove, removePod }
}

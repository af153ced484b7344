import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import {
  planHttpRoute,
  planIngress,
  type Planner,
  type RouteOptions,
  type RoutePlan
} from "../../../domain/ingress/externalRoute.js"
import { gatewayRefusals } from "../../../domain/ingress/httpRoute.js"
import { Annotation, ingressName, Label } from "../../../domain/kubernetes/labels.js"
import { type Resource, resources, type Stored } from "../../../domain/kubernetes/resources.js"
import type { CatalogObject, ObjectRef } from "../../../domain/objects/schemas.js"
import { Catalog } from "../../../services/Catalog.js"
import { Problems } from "../../../services/Problems.js"
import { ingressSettings, scopeSettings } from "../../../services/settings/kubernetes.js"
import { read } from "../../../services/settings/Setting.js"
import { KubeApi, type KubeError, unlessGone } from "../client/KubeApi.js"
import { type Mirror, mirror } from "../client/mirror.js"
import { makeWorkQueue } from "../client/workQueue.js"

interface Provider<M> {
  readonly resource: Resource<M>
  readonly plan: Planner
  /** False if we may not touch the kind. Triggers that ask for it are only reported. */
  readonly isOn: boolean
  readonly refusalsOf?: (object: Stored<M>) => ReadonlyArray<string>
}

interface Seen {
  readonly applied: string
  readonly refusals: ReadonlyArray<string>
}

const isAsking = (object: CatalogObject | undefined): boolean =>
  object?.kind === "HTTPTrigger" && (object.spec.createingress || object.spec.routeConfig !== undefined)

const keepRoutes = Effect.fnUntraced(function* <M>(
  { resource, plan, isOn, refusalsOf }: Provider<M>,
  namespace: string,
  options: RouteOptions
) {
  const api: KubeApi["Type"] = yield* KubeApi
  const catalog = yield* Catalog
  const problems = yield* Problems
  const { kind } = resource
  const wanted = new Map<string, { readonly trigger: ObjectRef; readonly plan: Either.Either<RoutePlan, string> }>()

  const reconcile = Effect.fnUntraced(function* (name: string) {
    if (existing === undefined) return
    // Against a half-read Catalog, a good route would look like a leftover.
    yield* catalog.synced
    yield* existing.settled
    const outcome = wanted.get(name)?.plan
    const planned = outcome && Either.getOrUndefined(outcome)
    if (existing.get({ namespace, name })?.applied === planned?.applied) return
    if (planned === undefined) yield* unlessGone(api.delete(resource, { namespace, name }))
    else yield* api.apply<unknown>(resource, { namespace, name }, planned.manifest)
  })

  const report = (name: string, error?: KubeError): void => {
    const { trigger, plan } = wanted.get(name) ?? {}
    const cause = error?.message ?? (plan?._tag === "Left" ? plan.left : undefined)
    const seen = existing?.get({ namespace, name })
    const lack = seen && error ? `still has its earlier ${kind}` : `has no ${kind}`
    const what = trigger === undefined ? "has no trigger, but cannot be deleted" : lack
    const messages = cause === undefined ? seen?.refusals : [`${what}: ${cause}`]
    const subject = trigger ?? { kind, namespace, name }
    problems.set(`${kind} ${name}`, messages?.map((message) => ({ ...subject, message })) ?? [])
  }

  const enqueue: (name: string) => void = yield* makeWorkQueue(4, (name: string) =>
    Effect.tapBoth(reconcile(name), {
      onFailure: (error) => Effect.sync(() => report(name, error)),
      onSuccess: () => Effect.sync(() => report(name))
    })
  )

  const watch = mirror({
    resource,
    namespace,
    labelSelector: `${Label.installation}=${options.installation},${Label.triggerName}`,
    metadataOnly: refusalsOf === undefined,
    keep: (object): Seen => ({
      applied: object.metadata.annotations?.[Annotation.applied] ?? "",
      refusals: refusalsOf?.(object) ?? []
    }),
    onChanges: (changes) => {
      for (const { name, before, after } of changes) {
        if (before === undefined || after === undefined) enqueue(name)
        // An update is a Gateway's, or another router's. Answering it would set routers of two releases fighting.
        else if (String(before.refusals) !== String(after.refusals)) report(name)
      }
    }
  })
  const existing: Mirror<Seen> | undefined = isOn ? yield* watch : undefined

  yield* catalog.subscribe((changes) => {
    for (const { ref, before, after } of changes) {
      if (!isAsking(before) && !isAsking(after)) continue
      const name = ingressName(options.installation, ref)
      const planned = after?.kind === "HTTPTrigger" ? plan(after, options) : undefined
      if (planned !== undefined) wanted.set(name, { trigger: ref, plan: planned })
      else if (!wanted.delete(name)) continue
      enqueue(name)
    }
  })
})

/**
 * Keeps an Ingress or an HTTPRoute for each HTTPTrigger that asks for one, and no other. Every router does so, and they
 * agree, so none has to lead.
 */
export const ExternalRoutes = Layer.scopedDiscard(
  Effect.gen(function* () {
    const { installation, ownNamespace } = yield* read(scopeSettings)
    const { routerService, routerServicePort, gatewayApi, defaultGateway } = yield* read(ingressSettings)
    const backend = { name: routerService || `${installation}-router`, port: routerServicePort }
    const options = { installation, backend, gatewayApi, defaultParents: defaultGateway }
    yield* keepRoutes({ resource: resources.Ingress, plan: planIngress, isOn: true }, ownNamespace, options)
    yield* keepRoutes(
      { resource: resources.HTTPRoute, plan: planHttpRoute, isOn: gatewayApi, refusalsOf: gatewayRefusals },
      ownNamespace,
      options
    )
  })
)

/** What leads from outside the cluster to a trigger. It reaches only Services beside it, so it is in the routers' namespace. */
import * as Either from "effect/Either"
import type { HTTPTrigger } from "../objects/schemas.js"
import { type ParentRef, routeConfigOf } from "../routing/routeConfig.js"
import { digest } from "../util/digest.js"
import { type Backend, httpRouteSpec } from "./httpRoute.js"
import { ingressSpec } from "./ingress.js"
import { Annotation, ingressName, inherited, Label, labelValue, ownLabels } from "../kubernetes/labels.js"
import type { Json, TextMap } from "../kubernetes/resources.js"

export interface RouteOptions {
  readonly installation: string
  readonly backend: Backend
  readonly gatewayApi: boolean
  readonly defaultParents: ReadonlyArray<ParentRef>
}

export interface RoutePlan {
  /** Tells whether the object on the cluster is this one. */
  readonly applied: string
  readonly manifest: Json
}

/** Undefined if the trigger asks for no such object; a cause if it cannot have one. */
export type Planner = (trigger: HTTPTrigger, options: RouteOptions) => Either.Either<RoutePlan, string> | undefined

const planOf = ({ metadata, spec }: HTTPTrigger, installation: string, given: TextMap, routeSpec: Json): RoutePlan => {
  const labels = {
    ...ownLabels(installation),
    [Label.triggerName]: labelValue(metadata.name),
    [Label.triggerNamespace]: metadata.namespace,
    [Label.functionName]: labelValue(spec.functionref.name)
  }
  const applied = digest([labels, given, routeSpec])
  const annotations = { ...inherited(given), [Annotation.applied]: applied }
  return {
    applied,
    manifest: { metadata: { name: ingressName(installation, metadata), labels, annotations }, spec: routeSpec }
  }
}

/** The route table warns of a `routeConfig` that cannot be read. */
const usableConfig = (trigger: HTTPTrigger) => Either.getOrUndefined(routeConfigOf(trigger))

/** `routeConfig` overrides `createingress`, but only where it is acted on: an upgrade must take no Ingress away. */
export const planIngress: Planner = (trigger, { installation, backend, gatewayApi }) => {
  const config = usableConfig(trigger)
  const own = config?.provider === "ingress" ? config : undefined
  if (own === undefined && (!trigger.spec.createingress || (config !== undefined && gatewayApi))) return undefined
  const { annotations } = own ?? trigger.spec.ingressconfig
  return Either.right(planOf(trigger, installation, annotations, ingressSpec(trigger, own, backend.name)))
}

export const planHttpRoute: Planner = (trigger, { installation, backend, gatewayApi, defaultParents }) => {
  const config = usableConfig(trigger)
  if (config?.provider !== "gateway") return undefined
  if (!gatewayApi) return Either.left("the chart's gateway.enabled is off")
  return Either.map(httpRouteSpec(trigger, config, backend, defaultParents), (spec) =>
    planOf(trigger, installation, config.annotations, spec)
  )
}

/** What Fission has made or stored, and would not work after a takeover. */
import type { V1Deployment } from "@kubernetes/client-node"
import * as Option from "effect/Option"
import { fissionDeploymentOf, whyOutdated, whyUnfit } from "../deployments/adoption.js"
import { FISSIONS_FINALIZER } from "../kubernetes/labels.js"
import type { ApiObject, Stored } from "../kubernetes/resources.js"
import { type FissionFunction, type Package, refOf } from "../objects/schemas.js"
import type { Problem } from "../observe/status.js"
import { nameInUrl } from "../protocols/storage.js"
import type { Lookup } from "../workload/blueprint.js"
import { containerEnvironment } from "../workload/container.js"
import { isContainer } from "../workload/executorType.js"
import { type Component, isFissions, mayServe } from "./components.js"

/** For a function's Deployment that Fission made. */
export const unadoptable = (deployment: Stored<V1Deployment>, lookup: Lookup): ReadonlyArray<Problem> => {
  const { namespace = "", name } = deployment.metadata
  const view = fissionDeploymentOf(deployment)
  const outdated = (fn: FissionFunction): string | undefined => {
    const named = lookup("Environment", { namespace, name: fn.spec.environment.name })
    const environment = isContainer(fn) ? containerEnvironment(fn) : Option.getOrUndefined(named)
    return view.adoption === undefined && environment ? whyOutdated(view, fn, environment) : undefined
  }
  const why = Option.match(lookup("Function", { namespace, name: view.functionName }), {
    onNone: () => "its namespace has no such Function",
    onSome: (fn) => whyUnfit(view, fn) ?? outdated(fn)
  })
  const message = `is Fission's, and a takeover does not use it, since ${why}`
  return why === undefined ? [] : [{ kind: "Deployment", namespace, name, message, severity: "warning" }]
}

/** For a Function as the API server has it. */
export const undeletable = ({ metadata }: ApiObject, all: ReadonlyArray<Component>): ReadonlyArray<Problem> => {
  const { namespace = "", name, finalizers = [] } = metadata
  const removesIt = (it: Component): boolean =>
    it.role === "executor" &&
    it.isRunning &&
    mayServe(it, namespace) &&
    (isFissions(it) || it.variables["EFFISSION_TAKEOVER"] === "alone")
  if (!finalizers.includes(FISSIONS_FINALIZER) || all.some(removesIt)) return []
  const message = `cannot be deleted, since nothing removes its finalizer ${FISSIONS_FINALIZER}: serve it with takeover=alone`
  return [{ kind: "Function", namespace, name, message, severity: "warning" }]
}

/**
 * Only a URL that names an archive by the host `<service>.<namespace>` of an existing namespace is judged, since any
 * other host may be outside the cluster. `services` are such hosts.
 */
export const unreachable = (pkg: Package, services: ReadonlySet<string>, namespaces: ReadonlySet<string>) => {
  const urls = [pkg.spec.deployment, pkg.spec.source].flatMap(({ url, literal }) => (literal ? [] : [url]))
  const hosts = urls.filter((url) => Option.isSome(nameInUrl(url))).map((url) => new URL(url).hostname)
  return [...new Set(hosts)].flatMap((host): ReadonlyArray<Problem> => {
    const [, name, namespace = ""] = /^([^.]+)\.([^.]+)(\.svc(\..+)?)?$/.exec(host) ?? []
    if (!namespaces.has(namespace) || services.has(`${name}.${namespace}`)) return []
    return [{ ...refOf(pkg), message: `its archive is at ${host}, but there is no Service ${namespace}/${name}` }]
  })
}

/** Fission may pull an OCI package with the credentials of the node or of its fetcher's account, and we do not. */
export const unpullable = (pkg: Package, all: ReadonlyArray<Component>): ReadonlyArray<Problem> => {
  const { oci } = pkg.spec.deployment
  const isFissionsNow = all.some((it) => isFissions(it) && it.role === "executor" && it.isRunning)
  if (oci === undefined || oci.imagePullSecrets.length > 0 || !isFissionsNow) return []
  const message = "names no pull secret. Unless its image is public it will need one, since we use no other credentials"
  return [{ ...refOf(pkg), message, severity: "warning" }]
}

/** For a NetworkPolicy of Fission's chart. Our own policy adds our routers for our pods, but not for Fission's. */
export const shutsUsOut = ({ metadata: { namespace = "", name, labels } }: ApiObject): ReadonlyArray<Problem> => {
  if (name !== "functionpods-allow-internal" || !labels?.["chart"]?.startsWith("fission-all-")) return []
  const message =
    "keeps our routers and executors from the pods of Fission's Deployments: before a takeover, admit the pods " +
    "labelled app.kubernetes.io/name=effission in Fission's namespace"
  return [{ kind: "NetworkPolicy", namespace, name, message, severity: "warning" }]
}

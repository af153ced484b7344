/** Objects as `kubectl apply` takes them, under our CRDs and those of Fission 1.22 and 1.27. */
import * as Arr from "effect/Array"
import { stringify } from "yaml"
import { tidyObject } from "../objects/decode.js"
import { type CatalogObject, type HTTPTrigger, kindNames, kinds, type ObjectName } from "../objects/schemas.js"
import { asJson, isMapping } from "../objects/scalars.js"
import { hasVariables } from "../objects/variables.js"
import { mountedConfigMaps, VARIABLES_GUARD } from "../workload/variables.js"
import type { Entry } from "./specFile.js"

export type Manifest = Readonly<Record<string, unknown>>

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
const ANNOTATION_BYTES_MAX = 256 * 1024
/** For the annotations that others add. */
const MARGIN_BYTES = 2048

/** An object that was copied from a cluster has these, and another cluster would refuse them or act on them. */
const SERVER_FIELDS = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "ownerReferences",
  "selfLink"
]

export const mappingOf = (value: unknown): Manifest => (isMapping(value) ? value : {})

export const without = (value: unknown, ...keys: ReadonlyArray<string>): Manifest =>
  Object.fromEntries(Object.entries(mappingOf(value)).filter(([key]) => !keys.includes(key)))

/** Lays `over` on `base`, mapping by mapping. */
const overlay = (base: unknown, over: Manifest): Manifest => ({
  ...mappingOf(base),
  ...Object.fromEntries(
    Object.entries(over).flatMap(([key, value]) =>
      value === undefined ? [] : [[key, isMapping(value) ? overlay(mappingOf(base)[key], value) : value]]
    )
  )
})

/** The fields that a CRD requires, or that its rules read without asking whether they are there. */
const requiredOf = (object: CatalogObject): Manifest => {
  const reference = ({ namespace, name }: ObjectName) => ({ name, namespace: namespace || object.metadata.namespace })
  const unlessEmpty = <A>(items: ReadonlyArray<A>) => (items.length === 0 ? undefined : items)
  // The CRDs key these lists by name, and refuse a second entry.
  const references = (names: ReadonlyArray<ObjectName>) =>
    unlessEmpty(Arr.dedupeWith(names.map(reference), (a, b) => a.name === b.name && a.namespace === b.namespace))
  const pod = (podspec: Manifest | undefined) => podspec && { containers: podspec["containers"] ?? [] }
  const targetOf = ({ functionref: { type, name } }: Pick<HTTPTrigger["spec"], "functionref">) => ({ type, name })
  switch (object.kind) {
    case "Function": {
      const { environment, package: pkg, secrets, InvokeStrategy, podspec } = object.spec
      const guard = hasVariables(object.spec) ? [{ namespace: "", name: VARIABLES_GUARD }] : []
      const configmaps = [...mountedConfigMaps(object), ...guard]
      const { StrategyType, ExecutionStrategy } = InvokeStrategy
      return {
        environment: reference(environment),
        package: { packageref: pkg.packageref.name ? reference(pkg.packageref) : undefined },
        secrets: references(secrets),
        configmaps: references(configmaps),
        InvokeStrategy: { StrategyType, ExecutionStrategy: { ExecutorType: ExecutionStrategy.ExecutorType } },
        podspec: pod(podspec)
      }
    }
    case "Environment": {
      const { version, runtime } = object.spec
      const container = runtime.container && { name: runtime.container["name"] || object.metadata.name }
      return { version, runtime: { image: runtime.image, container, podspec: pod(runtime.podspec) } }
    }
    case "Package":
      return { environment: reference(object.spec.environment) }
    case "HTTPTrigger": {
      const { relativeurl, method, methods } = object.spec
      return {
        relativeurl,
        method: method.toUpperCase() || undefined,
        methods: unlessEmpty(methods.map((name) => name.toUpperCase())),
        functionref: targetOf(object.spec)
      }
    }
    case "TimeTrigger":
      return { cron: object.spec.cron, functionref: targetOf(object.spec) }
    case "KubernetesWatchTrigger": {
      const { namespace, type } = object.spec
      return { namespace: namespace || object.metadata.namespace, type, functionref: targetOf(object.spec) }
    }
    case "MessageQueueTrigger":
      return { topic: object.spec.topic, functionref: targetOf(object.spec) }
    case "CanaryConfig":
      // Fission's controller has no defaults.
      return { ...object.spec, failureType: object.spec.failureType || undefined }
    default:
      return {}
  }
}

const withoutServerFields = (manifest: Manifest): Manifest => {
  const metadata = without(manifest["metadata"], ...SERVER_FIELDS)
  const annotations = metadata["annotations"] ? without(metadata["annotations"], LAST_APPLIED) : undefined
  return { ...without(manifest, "status"), metadata: { ...metadata, annotations } }
}

export const manifestOf = ({ value: object, raw }: Entry<CatalogObject>): Manifest => {
  const { kind, metadata } = object
  const head = {
    apiVersion: kinds[kind].apiVersion,
    kind,
    metadata: { name: metadata.name, namespace: metadata.namespace }
  }
  const written = withoutServerFields({ ...head, ...mappingOf(tidyObject(kind, raw)) })
  return overlay(written, { ...head, spec: "spec" in object ? requiredOf(object) : undefined })
}

/** An object of a kind that we ignore may be meant for the cluster all the same, as a Service is. */
export const foreignManifestOf = ({ raw, name }: Entry<undefined>): Manifest | undefined => {
  const manifest = mappingOf(asJson(raw, false))
  return name === "" || manifest["apiVersion"] === undefined ? undefined : withoutServerFields(manifest)
}

/** `kubectl apply` keeps a copy of the whole object in an annotation, and annotations have a limit. */
export const fitsApply = (manifest: Manifest): boolean => {
  const own = mappingOf(manifest["metadata"])["annotations"] ?? {}
  // Go writes each of these as six characters.
  const json = JSON.stringify([manifest, own]).replace(/[<>&]/g, "______")
  return Buffer.byteLength(json) <= ANNOTATION_BYTES_MAX - MARGIN_BYTES
}

/** Each kind comes after those that it refers to. */
const ORDER = ["Namespace", ...kindNames]

const rankOf = ({ kind }: Manifest): number =>
  ORDER.includes(String(kind)) ? ORDER.indexOf(String(kind)) : ORDER.length

/** Quotes whatever either version of YAML would take for something other than text. */
export const yamlOf = (manifests: ReadonlyArray<object>): string =>
  manifests.map((it) => stringify(it, { compat: "yaml-1.1", lineWidth: 0, aliasDuplicateObjects: false })).join("---\n")

export const inApplyOrder = (manifests: ReadonlyArray<Manifest>): Array<Manifest> =>
  manifests.toSorted((a, b) => rankOf(a) - rankOf(b))

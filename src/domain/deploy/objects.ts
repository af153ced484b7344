/** The objects that `deploy` writes, as JSON: it must pass on the fields and the kinds that we do not read. */
import * as Either from "effect/Either"
import { recordOf } from "../kubernetes/merge.js"
import { type Json, type Resource, resources, type TextMap } from "../kubernetes/resources.js"
import { decodeObject } from "../objects/decode.js"
import { isKind, kindNames, type ObjectName } from "../objects/schemas.js"
import { referencesOf } from "../workload/blueprint.js"

export interface KubeObject extends Json {
  readonly kind: string
  readonly metadata: ObjectName & {
    readonly uid?: string
    readonly resourceVersion?: string
    readonly generation?: number
    readonly labels?: TextMap | undefined
    readonly annotations?: TextMap | undefined
    readonly managedFields?: ReadonlyArray<Json>
  }
}

/** Each comes after those that it refers to. */
export const deployedKinds: ReadonlyArray<string> = kindNames

export const resourceOf = (kind: string): Resource =>
  isKind(kind) ? resources[kind] : { apiVersion: "fission.io/v1", kind, plural: `${kind.toLowerCase()}s` }

/** Tells the objects of one namespace apart. */
export const idOf = ({ kind, metadata }: KubeObject): string => `${kind} ${metadata.name}`

export const fieldAt = (value: unknown, ...path: ReadonlyArray<string>): unknown =>
  path.reduce((inner, key) => recordOf(inner)[key], value)

export const withField = <A>(value: A, [key, ...rest]: ReadonlyArray<string>, leaf: unknown): A =>
  (key === undefined ? leaf : { ...recordOf(value), [key]: withField(recordOf(value)[key], rest, leaf) }) as A

export const specOf = (object: KubeObject | undefined): Json => recordOf(object?.["spec"])

export const environmentIdOf = (object: KubeObject): string =>
  `Environment ${String(fieldAt(object, "spec", "environment", "name"))}`

export const packageIdOf = (fn: KubeObject): string =>
  `Package ${String(fieldAt(fn, "spec", "package", "packageref", "name"))}`

/** The ids of what a Function or a Package cannot do without. */
export const needsOf = (object: KubeObject): Array<string> => {
  if (object.kind === "Package") return [environmentIdOf(object)]
  const fn = object.kind === "Function" ? Either.getOrUndefined(decodeObject("Function", object))?.object : undefined
  return fn?.kind === "Function" ? referencesOf(fn).map(({ kind, name }) => `${kind} ${name}`) : []
}

/** The fields of a podspec that refer to an object, with its kind. */
const SOURCE_KINDS: Readonly<Record<string, string>> = {
  secretRef: "Secret",
  secretKeyRef: "Secret",
  secret: "Secret",
  imagePullSecrets: "Secret",
  imagepullsecret: "Secret",
  configMapRef: "ConfigMap",
  configMapKeyRef: "ConfigMap",
  configMap: "ConfigMap"
}

/** The ids of the Secrets and ConfigMaps that Kubernetes itself gives to the pods of this spec. */
export const podNeedsOf = (value: unknown, key = ""): Array<string> => {
  if (Array.isArray(value)) return value.flatMap((it) => podNeedsOf(it, key))
  const { name, secretName } = recordOf(value)
  if (Object.hasOwn(SOURCE_KINDS, key)) return [`${SOURCE_KINDS[key]} ${String(secretName ?? name ?? value)}`]
  return Object.entries(recordOf(value)).flatMap(([key, it]) => podNeedsOf(it, key))
}

/** The ids of the Functions that a trigger of any kind leads to. */
export const targetsOf = (trigger: KubeObject): Array<string> => {
  const { name, functionweights } = recordOf(fieldAt(trigger, "spec", "functionref"))
  return [name, ...Object.keys(recordOf(functionweights))].flatMap((it) => (it ? `Function ${it as string}` : []))
}

export const hasSource = (pkg: KubeObject): boolean =>
  ["literal", "url"].some((key) => fieldAt(pkg, "spec", "source", key))

/** The same object in another namespace, with its references. */
export const movedTo = (namespace: string, object: KubeObject): KubeObject => {
  const move = (key: string, value: unknown): unknown =>
    key === "namespace" && value === object.metadata.namespace ? namespace : value
  const spec: unknown = object["spec"] && JSON.parse(JSON.stringify(object["spec"]), move)
  return { ...object, metadata: { ...object.metadata, namespace }, spec }
}

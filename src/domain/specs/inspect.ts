/** What is wrong with objects that each decode: their references, their routes, and what they ask of a cluster. */
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { type Definition, type Lookup, makeDefine, referencesOf } from "../workload/blueprint.js"
import { isClusterLabel, isLabel, isSubdomain } from "../objects/decode.js"
import { NO_COMMAND } from "../workload/container.js"
import { COMMAND_ANNOTATION, hasCommand, ignoredPoolMax } from "../workload/environment.js"
import { imageOf, ociImageOf, UNPINNED } from "../workload/ociImage.js"
import { builderAsRuntime } from "../builds/manifests.js"
import { DESTINATIONS, ignoredDestinations } from "../calls/policy.js"
import { httpRouteFault } from "../ingress/httpRoute.js"
import { containerPodSpec } from "../kubernetes/containerPodSpec.js"
import { droppedFields } from "../kubernetes/merge.js"
import { poolPodSpec } from "../kubernetes/podSpec.js"
import { secretFault, tenantFaults, type TenantOptions } from "../kubernetes/tenantRules.js"
import { type FieldPath, findingAt } from "../objects/lenient.js"
import { didYouMean } from "../util/nearest.js"
import {
  type CatalogObject,
  describeRef,
  type Environment,
  type FissionFunction,
  type HTTPTrigger,
  type Package,
  type Kind,
  type ObjectName,
  type ObjectOf,
  type ObjectRef
} from "../objects/schemas.js"
import { executorTypeOf, isContainer } from "../workload/executorType.js"
import { ignoredLimits } from "../workload/policy.js"
import { conditionOf } from "../objects/conditions.js"
import { contentOf } from "../objects/content.js"
import {
  LOST_VARIABLES,
  lostVariables,
  mountedConfigMaps,
  reservedWarning,
  resolveVariables,
  type Source,
  sourcesOf
} from "../workload/variables.js"
import { compileRoute, missingFunction, routeWarning } from "../routing/route.js"
import { RouteTable } from "../routing/RouteTable.js"
import { isError, type Problem } from "../observe/status.js"
import { isTrigger, QUEUE_NOT_SERVED, type Trigger, triggerFault } from "../triggers/remarks.js"
import { type Entry, keyOf, problemAt } from "./specFile.js"
import { fieldOf } from "./yaml.js"

export interface Inspection extends TenantOptions {
  /** A cluster's objects are all there is. Specs may leave Secrets to the cluster, whose operator may allow more. */
  readonly onCluster: boolean
  readonly ownNamespace: string
  /** Already reported. Nothing is blamed for referring to an object that has an error among these. */
  readonly known: ReadonlyArray<Problem>
}

interface Context extends Inspection {
  readonly lookup: Lookup
  readonly define: (fn: FissionFunction) => Definition
  readonly isFaulty: (ref: ObjectRef) => boolean
  /** The objects that some known problem is about. */
  readonly explained: ReadonlySet<string>
  readonly hint: (ref: ObjectRef) => string
}

type Remark = readonly [path: FieldPath, message: string, severity?: "warning" | undefined]

const NO_TOOLS: Remark = [["spec", "tool"], "spec.tool needs Fission's MCP server; effission has none", "warning"]

const onlyOnCluster = ({ onCluster }: Context): "warning" | undefined => (onCluster ? undefined : "warning")

const CODE_PATHS: ReadonlyArray<FieldPath> = [
  ["spec", "environment", "name"],
  ["spec", "package", "packageref", "name"]
]

/** In the order of `referencesOf`. */
const referencePaths = (fn: FissionFunction): ReadonlyArray<FieldPath> => [
  ...(isContainer(fn) ? [] : CODE_PATHS),
  ...fn.spec.secrets.map((_, index) => ["spec", "secrets", index]),
  ...mountedConfigMaps(fn).map((it) => ["spec", "configmaps", fn.spec.configmaps.indexOf(it)]),
  ...sourcesOf(fn.spec).map(({ path }) => path)
]

function* referenceRemarks(fn: FissionFunction, context: Context): Iterable<Remark> {
  const paths = referencePaths(fn)
  const optional = new Set(sourcesOf(fn.spec).flatMap(({ path, optional }) => (optional ? [path.join()] : [])))
  for (const [index, ref] of referencesOf(fn).entries()) {
    const path = paths[index] ?? []
    const found = Option.getOrUndefined(context.lookup(ref.kind, ref))
    const barred = found?.kind === "Secret" ? secretFault(context.installation, found) : undefined
    if (ref.name === "") yield [path, `the Function names no ${ref.kind}`]
    else if (ref.namespace !== fn.metadata.namespace) {
      yield [path, `${describeRef(ref)} is in another namespace; a Function may use only its own`]
    } else if (barred !== undefined) yield [path, `${describeRef(ref)} ${barred}`, onlyOnCluster(context)]
    else if (found !== undefined || context.isFaulty(ref) || optional.has(path.join())) continue
    else if (context.onCluster || ref.kind === "Environment" || ref.kind === "Package") {
      yield [path, `${describeRef(ref)} does not exist${context.hint(ref)}`]
    } else if (!context.explained.has(keyOf(ref))) {
      const message = `${describeRef(ref)} is not in the specs, so the Function runs only on a cluster that has it`
      yield [path, message + context.hint(ref), "warning"]
    }
  }
}

/** A missing object is `referenceRemarks`' to report. A cluster's objects are read without their data. */
function* variableRemarks(fn: FissionFunction, { lookup, onCluster }: Context): Iterable<Remark> {
  if (lostVariables(fn)) yield [["spec", "configmaps"], LOST_VARIABLES]
  if (onCluster) return
  const find = ({ kind, name }: Source) => Option.getOrUndefined(lookup(kind, { ...fn.metadata, name }))
  const resolved = resolveVariables(fn.spec, (source) => {
    const found = find(source)
    return found ? contentOf(found) : source.key === undefined ? {} : { [source.key]: "" }
  })
  if (Either.isLeft(resolved)) yield [resolved.left.source?.path ?? ["spec", "env"], resolved.left.message]
  else if (resolved.right.reserved.length > 0) {
    yield [["spec", "envFrom"], reservedWarning(resolved.right.reserved), "warning"]
  }
}

function* containerRemarks(fn: FissionFunction, context: Context): Iterable<Remark> {
  const isLocal = !context.onCluster && hasCommand(fn.metadata)
  const pod = containerPodSpec(fn, { ...context, runtimePullPolicy: "", podSpecPatch: {} })
  for (const fault of Either.isLeft(pod) ? pod.left : []) {
    yield [["spec", "podspec"], context.onCluster ? fault : `on a cluster, ${fault}`, isLocal ? "warning" : undefined]
  }
  if (!context.onCluster && !isLocal) yield [["metadata", "annotations"], NO_COMMAND, "warning"]
}

function* destinationRemarks(fn: FissionFunction, context: Context): Iterable<Remark> {
  yield* ignoredDestinations(fn)
  for (const key of DESTINATIONS) {
    const name = fn.spec.invocation?.[key]?.function?.name
    const ref = name && isSubdomain(name) && ({ kind: "Function", namespace: fn.metadata.namespace, name } as const)
    if (!ref || Option.isSome(context.lookup("Function", ref)) || context.isFaulty(ref)) continue
    const message = `${key} names ${describeRef(ref)}, which does not exist${context.hint(ref)}`
    yield [["spec", "invocation", key, "function", "name"], message]
  }
}

function* functionRemarks(fn: FissionFunction, context: Context): Iterable<Remark> {
  const { blueprint } = context.define(fn)
  const cause = Either.isLeft(blueprint) ? blueprint.left : undefined
  yield* referenceRemarks(fn, context)
  yield* variableRemarks(fn, context)
  if (fn.metadata.namespace === context.ownNamespace) {
    const message = `on a cluster, no function is served in the installation's own namespace`
    yield [["metadata", "namespace"], message, onlyOnCluster(context)]
  }
  if (cause?._tag === "NotSupported") {
    yield [["spec", "environment"], cause.message]
  } else if (cause?._tag === "PackageNotBuilt" && !referencesOf(fn).some(context.isFaulty)) {
    yield [["spec", "package"], cause.message]
  }
  for (const [path, message] of ignoredLimits(fn)) yield [path, message, "warning"]
  yield* destinationRemarks(fn, context)
  if (isContainer(fn)) yield* containerRemarks(fn, context)
  else if (fn.spec.podspec !== undefined) {
    const message = `spec.podspec has no effect with ${executorTypeOf(fn)}; set it on the Environment`
    yield [["spec", "podspec"], message, "warning"]
  }
}

function* environmentRemarks(environment: Environment, context: Context): Iterable<Remark> {
  const { runtime } = environment.spec
  const path = ["spec", "runtime"]
  const where = context.onCluster ? "" : "on a cluster, "
  const fetcher = { image: "fetcher", pullPolicy: "", resources: {}, isOurs: true, hasKeys: true }
  const pod = poolPodSpec(environment, { ...context, fetcher, runtimePullPolicy: "", podSpecPatch: {} })
  const isCommandOnly = runtime.image === "" && COMMAND_ANNOTATION in environment.metadata.annotations
  for (const fault of Either.isLeft(pod) ? pod.left : []) {
    yield [path, where + fault, runtime.image === "" && !isCommandOnly ? undefined : onlyOnCluster(context)]
  }
  for (const field of droppedFields(runtime.podspec ?? {})) {
    yield [[...path, "podspec", field], `spec.runtime.podspec.${field} has no effect, here as in Fission`, "warning"]
  }
  const ignored = ignoredPoolMax(environment)
  if (ignored !== undefined) yield [["metadata", "annotations"], ignored, "warning"]
  if (environment.spec.builder?.["image"]) yield* builderRemarks(environment, context)
}

/** Only warnings, since the builds may be Fission's. */
function* builderRemarks(environment: Environment, context: Context): Iterable<Remark> {
  const path = ["spec", "builder"]
  if (environment.spec.version < 2) return yield [path, "spec.builder has no effect without version 2 or 3", "warning"]
  const builder = builderAsRuntime(environment)
  for (const fault of tenantFaults(builder, context)) yield [path, `its builder cannot run: ${fault}`, "warning"]
  for (const field of droppedFields(builder.spec.runtime.podspec ?? {})) {
    yield [[...path, "podspec", field], `spec.builder.podspec.${field} has no effect, here as in Fission`, "warning"]
  }
}

function* packageRemarks({ metadata: { namespace }, spec }: Package, context: Context): Iterable<Remark> {
  if (imageOf(spec.source)) yield [["spec", "source", "oci"], "only a Package's deployment can be an OCI image"]
  const { oci, url, literal } = spec.deployment
  const path = ["spec", "deployment", "oci"]
  if (oci === undefined) return
  if (url !== "") return yield [path, "oci has no effect beside a url, and a cluster refuses the two", "warning"]
  if (literal !== "") return yield [path, "oci has no effect beside a literal", "warning"]
  const image = ociImageOf(oci)
  if (Either.isLeft(image)) return yield [path, image.left]
  if (image.right.digest === undefined) yield [path, `the image ${UNPINNED}`, "warning"]
  for (const { name } of oci.imagePullSecrets) {
    const ref = { kind: "Secret", namespace, name } as const
    if (Option.isSome(context.lookup("Secret", ref)) || context.isFaulty(ref)) continue
    const cause = context.onCluster ? "does not exist" : "is not in the specs; the cluster may have it"
    yield [[...path, "imagePullSecrets"], `${describeRef(ref)} ${cause}${context.hint(ref)}`, onlyOnCluster(context)]
  }
}

function* triggerRemarks(trigger: Trigger, context: Context): Iterable<Remark> {
  const { path = [], message, missing } = triggerFault(trigger, context.lookup) ?? {}
  if (message !== undefined && !(missing && context.isFaulty(missing))) {
    yield [path, message + (missing ? context.hint(missing) : "")]
  }
  const isServed = context.onCluster && conditionOf(trigger, "Ready")?.status === "True"
  if (trigger.kind === "MessageQueueTrigger" && !isServed) yield [[], QUEUE_NOT_SERVED, "warning"]
}

/** What works in specs, but is refused on the way to a cluster. */
function* metadataRemarks({ kind, metadata }: CatalogObject): Iterable<Remark> {
  if ((kind === "Function" || kind === "Environment") && !isLabel(metadata.name)) {
    yield [["metadata", "name"], "Fission refuses a name with a dot or with more than 63 characters", "warning"]
  }
  for (const [key, value] of Object.entries(metadata.labels)) {
    if (isClusterLabel(key, value)) continue
    const cause = "would be refused by a cluster: keys and values take at most 63 letters, digits, -, _ and ."
    const { path, message } = findingAt(["metadata", "labels", key], cause)
    yield [path, message, "warning"]
  }
}

function* routeProblems(entries: ReadonlyArray<Entry<HTTPTrigger>>, context: Context): Iterable<Problem> {
  const table = new RouteTable()
  const served = []
  for (const entry of entries) {
    const path = ["spec", entry.value.spec.prefix ? "prefix" : "relativeurl"]
    const route = compileRoute(entry.value)
    if (Either.isLeft(route)) {
      const field = /\b(functionref|functionweights|host|corsConfig|method)\b/.exec(route.left)?.[1]
      const at = field?.startsWith("function") ? "functionref" : field === "method" ? "methods" : field
      yield problemAt(entry, { path: at === undefined ? path : ["spec", at], message: route.left })
      continue
    }
    const missing = route.right.functions
      .map(([name]): ObjectRef => ({ kind: "Function", namespace: entry.namespace, name }))
      .filter((ref) => Option.isNone(context.lookup(ref.kind, ref)))
    for (const ref of missing.filter((ref) => !context.isFaulty(ref))) {
      const message = missingFunction(ref.namespace, ref.name) + context.hint(ref)
      yield problemAt(entry, { path: ["spec", "functionref", "name"], message })
    }
    if (missing.length > 0) continue
    table.add(route.right)
    served.push({ entry, path, route: route.right })
  }
  for (const { entry, path, route } of served) {
    const message = routeWarning(route, table.shadowOf(route))
    const at = message?.startsWith("host ") ? ["spec", "host"] : path
    if (message !== undefined) yield problemAt(entry, { path: at, message }, "warning")
    const fault = httpRouteFault(route.trigger)
    if (fault === undefined) continue
    yield problemAt(entry, { path: ["spec", "routeConfig"], message: `it can have no HTTPRoute: ${fault}` }, "warning")
  }
}

export const lookupIn = (entries: ReadonlyArray<Entry<CatalogObject>>): Lookup => {
  const objects = new Map(entries.map((entry) => [keyOf(entry), entry.value]))
  return <K extends Kind>(kind: K, name: ObjectName) =>
    Option.fromNullable(objects.get(keyOf({ ...name, kind })) as ObjectOf<K> | undefined)
}

/** Comparing each missing name with all that exist is quadratic. */
const HINTS_MAX = 50

export const inspect = (entries: ReadonlyArray<Entry<CatalogObject>>, inspection: Inspection): Array<Problem> => {
  const faulty = new Set(inspection.known.filter(isError).map(keyOf))
  const lookup = lookupIn(entries)
  let hints = 0
  const context: Context = {
    ...inspection,
    lookup,
    define: makeDefine({ lookup }),
    explained: new Set(inspection.known.map(keyOf)),
    isFaulty: (ref) => {
      const object = Option.getOrUndefined(lookup(ref.kind, ref))
      // In specs, a failed build is an archive that could not be packed.
      const unpacked = !inspection.onCluster && object?.kind === "Package" && object.status.buildstatus === "failed"
      return faulty.has(keyOf(ref)) || (unpacked && object.spec.source.url.startsWith("archive:"))
    },
    hint: (ref) => {
      if (++hints > HINTS_MAX) return ""
      const kin = entries.filter(({ kind }) => kind === ref.kind)
      const elsewhere = kin.find(({ name }) => name === ref.name)
      const near = kin.filter(({ namespace }) => namespace === ref.namespace).map(({ name }) => name)
      return elsewhere ? `; the namespace ${elsewhere.namespace} has one` : didYouMean(ref.name, near)
    }
  }
  const remarksOf = ({ value: object, raw }: Entry<CatalogObject>): Array<Remark> => [
    ...(inspection.onCluster ? [] : metadataRemarks(object)),
    ...(object.kind === "Function" ? functionRemarks(object, context) : []),
    ...(object.kind === "Function" && fieldOf(fieldOf(raw, "spec"), "tool") ? [NO_TOOLS] : []),
    ...(object.kind === "Package" ? packageRemarks(object, context) : []),
    ...(object.kind === "Environment" ? environmentRemarks(object, context) : []),
    ...(isTrigger(object) ? triggerRemarks(object, context) : [])
  ]
  const triggers = entries.filter((entry): entry is Entry<HTTPTrigger> => entry.kind === "HTTPTrigger")
  return [
    ...entries.flatMap((entry) =>
      Array.from(remarksOf(entry), ([path, message, severity]) => problemAt(entry, { path, message }, severity))
    ),
    ...routeProblems(triggers, context)
  ]
}

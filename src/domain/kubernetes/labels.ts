/**
 * The names, labels and annotations by which an executor knows what an earlier one left on the cluster. They are a
 * stored format: a release must read what every earlier release wrote, so add to them but never change a meaning.
 */
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { digest } from "../util/digest.js"
import type { Metadata, ObjectName } from "../objects/schemas.js"
import { idOf, nameInUrl } from "../protocols/storage.js"
import type { AdoptedPod, Revision } from "../workload/pod.js"
import { type Json, LAST_APPLIED, type Resource, type TextMap } from "./resources.js"

export const FORMAT = "1"

export const Label = {
  installation: "effission/installation",
  format: "effission/format",
  /** The name of the pod's Deployment: a pool's, or a function's own. */
  pool: "effission/pool",
  /** A digest of the pod spec. */
  template: "effission/template",
  /** On a generic pod that the executor made itself, outside the Deployment. */
  spare: "effission/spare",
  /** The name of an Environment's builder Deployment. */
  builder: "effission/builder",
  /** On a builder pod: `warm`, or the UID of the Package that it has been given to. */
  build: "effission/build",
  /** On executors' pods; the value is the installation. */
  executor: "effission/executor",
  leader: "effission/leader",
  // Fission's, which its CLI selects by. Its executor also selects by `environmentUid`, so we never set that one.
  executorType: "executorType",
  managed: "managed",
  environmentName: "environmentName",
  environmentNamespace: "environmentNamespace",
  functionName: "functionName",
  functionNamespace: "functionNamespace",
  functionUid: "functionUid",
  triggerName: "triggerName",
  triggerNamespace: "triggerNamespace"
} as const

export const Annotation = {
  /** On a Deployment or an Ingress: a digest of the manifest last applied. */
  applied: "effission/applied",
  /** On a Deployment: changed to make its ReplicaSet try again at once. */
  nudged: "effission/nudged",
  /** On a pod, once the function has loaded: a `Specialization` as JSON. */
  specialized: "effission/specialized",
  /** Beside that, if the code came from a store: the archive's id, which keeps it from being pruned. */
  archive: "effission/archive",
  /** On a pod that must get no further call. */
  draining: "effission/draining",
  /** On a `container` function's pod: the port that takes its calls. */
  port: "effission/port",
  /** On a function's Deployment that Fission made: the revision and limits for which it serves. */
  adopted: "effission/adopted",
  /** On the Lease. */
  epoch: "effission/epoch"
} as const

export const POOLMGR = "poolmgr"

/** Fission's executor puts it on every Function. */
export const FISSIONS_FINALIZER = "fission.io/function-cleanup"

const withDigest = (text: string, of: string, lengthMax: number): string =>
  `${text.slice(0, lengthMax - 9).replace(/[-.]+$/, "")}-${digest(of).slice(0, 8)}`

/** An object's name may be four times as long as a label's value. */
export const labelValue = (name: string): string => (name.length <= 63 ? name : withDigest(name, name, 63))

/** Depends on names alone, so it survives every edit. The digest keeps apart names that are cut or joined alike. */
export const poolName = (installation: string, environment: string): string =>
  withDigest(`${installation}-${environment.replaceAll(".", "-")}`, `${installation}/${environment}`, 52)

/** Of the Deployment and the Service. Fission's tools want the Environment's name first, and a Service a letter. */
export const builderName = (installation: string, environment: string): string =>
  withDigest(
    `${environment.replaceAll(".", "-").replace(/^\d/, "env-$&")}-builder`,
    `builder ${installation}/${environment}`,
    52
  )

/** Of a function's Deployment and its HPA. A Function that is made again under its old name gets new ones. */
export const deploymentName = (installation: string, { name, uid }: Metadata): string =>
  withDigest(`${installation}-fn-${name.replaceAll(".", "-")}`, `${installation}/function/${uid}`, 52)

export const ingressName = (installation: string, { namespace, name }: ObjectName): string =>
  withDigest(`${installation}-${name.replaceAll(".", "-")}`, `${installation}/${namespace}/${name}`, 63)

/** Of the ServiceAccount, its RoleBinding and the ClusterRole that this binds. */
export const fetcherName = (installation: string): string => `${installation}-fetcher`
export const keysName = (installation: string): string => `${installation}-keys`
/** Not the name of the chart's own policy, since Helm would refuse to make that one once the namespace is listed. */
export const policyName = (installation: string): string => `${installation}-function-pods`
export const leaseName = (installation: string): string => `${installation}-executor`

export const ownLabels = (installation: string): TextMap => ({
  [Label.installation]: installation,
  [Label.format]: FORMAT
})

export const poolSelector = (installation: string, environment: string): TextMap => ({
  [Label.installation]: installation,
  [Label.pool]: poolName(installation, environment),
  [Label.managed]: "true"
})

export const poolLabels = (installation: string, environment: ObjectName): TextMap => ({
  ...ownLabels(installation),
  ...poolSelector(installation, environment.name),
  [Label.executorType]: POOLMGR,
  [Label.environmentName]: labelValue(environment.name),
  [Label.environmentNamespace]: environment.namespace
})

export const functionLabels = (fn: Metadata): TextMap => ({
  [Label.functionName]: labelValue(fn.name),
  [Label.functionNamespace]: fn.namespace,
  [Label.functionUid]: fn.uid
})

const RESERVED = new Set<string>([
  ...Object.values(Label),
  LAST_APPLIED,
  "pod-template-hash",
  // With these, Fission's executor would take the pod for its own.
  "environmentUid",
  "executorInstanceId",
  "svcHost"
])

/** An Environment's or a Function's labels or annotations, less those that would disguise its pods. */
export const inherited = (entries: TextMap): TextMap =>
  Object.fromEntries(
    Object.entries(entries).filter(
      ([key, value]) =>
        !RESERVED.has(key) &&
        !/^(effission|deployment\.kubernetes\.io)\//.test(key) &&
        // Fission's CLI looks in every namespace for its router and storage service under this label.
        !(key === "application" && value.startsWith("fission-"))
    )
  )

export const ownerReference = ({ apiVersion, kind }: Resource, { name, uid }: Metadata): Json => ({
  apiVersion,
  kind,
  name,
  uid,
  controller: true
})

const Specialization = Schema.parseJson(
  Schema.Struct({
    function: Schema.String,
    revision: Schema.String,
    parts: Schema.Record({ key: Schema.String, value: Schema.String }),
    /** Of all containers, when the function was loaded. A restarted runtime has forgotten it. */
    restarts: Schema.NonNegativeInt
  })
)

export const specializedAnnotations = (fn: ObjectName, revision: Revision, restarts: number): TextMap => ({
  [Annotation.specialized]: Schema.encodeSync(Specialization)({
    function: fn.name,
    revision: revision.id,
    parts: revision.parts,
    restarts
  })
})

/** The id and not the URL, which may hold a password. */
export const archiveAnnotations = (url: string): TextMap =>
  Option.match(nameInUrl(url), { onNone: () => ({}), onSome: (name) => ({ [Annotation.archive]: idOf(name) }) })

export type Specialized = Omit<AdoptedPod, "pod"> & { readonly restarts: number }

/** None for a pod that is half specialized, or was labelled by a later release in a way that we cannot read. */
export const specializedOf = (namespace: string, labels: TextMap, annotations: TextMap): Option.Option<Specialized> => {
  const uid = labels[Label.functionUid]
  if (labels[Label.format] !== FORMAT || uid === undefined) return Option.none()
  return Option.map(Schema.decodeUnknownOption(Specialization)(annotations[Annotation.specialized]), (record) => ({
    fn: { uid, namespace, name: record.function },
    revision: { id: record.revision, parts: record.parts },
    restarts: record.restarts,
    ...(Annotation.draining in annotations && { draining: true })
  }))
}

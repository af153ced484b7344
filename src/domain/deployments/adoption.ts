/** When a Deployment that Fission made for a function may go on serving it. `docs/takeover.md` has the rules. */
import type { V1Container, V1Deployment, V1Pod } from "@kubernetes/client-node"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Annotation, FORMAT, Label, POOLMGR } from "../kubernetes/labels.js"
import { runtimePort } from "../kubernetes/podSpec.js"
import { type PodView, podViewOf } from "../kubernetes/podView.js"
import type { Stored, Wire } from "../kubernetes/resources.js"
import { FETCHER_CONTAINER } from "../kubernetes/tenantRules.js"
import type { Environment, FissionFunction } from "../objects/schemas.js"
import { digest } from "../util/digest.js"
import { executorTypeOf, isContainer, REQUESTS_PER_POD_ANNOTATION } from "../workload/executorType.js"
import type { Blueprint } from "../workload/pod.js"
import { policyOf } from "../workload/policy.js"

/** Selects the Deployments and pods of Fission's `newdeploy` and `container` functions. */
export const FISSIONS_SELECTOR = [
  Label.executorType,
  `${Label.executorType}!=${POOLMGR}`,
  Label.functionUid,
  `!${Label.installation}`
].join()

/** What a Deployment of Fission's says that it runs. */
export interface FissionDeployment {
  readonly functionName: string
  readonly functionUid: string
  readonly executorType: string
  readonly images: ReadonlyArray<string | undefined>
  /** For `newdeploy`, a digest of the Package's name and the entry point. */
  readonly code: string | undefined
  /** Whether pods of an earlier template remain. */
  readonly isRolling: boolean
  /** The `adoptionOf` that an executor wrote on it. */
  readonly adoption: string | undefined
}

const SpecializeRequest = Schema.parseJson(
  Schema.Struct({
    FetchReq: Schema.Struct({ package: Schema.Struct({ name: Schema.String }) }),
    LoadReq: Schema.Struct({ functionName: Schema.String })
  })
)

const codeOf = (containers: ReadonlyArray<Wire<V1Container>>): string | undefined => {
  const command = containers.find(({ name }) => name === FETCHER_CONTAINER)?.command ?? []
  return Schema.decodeUnknownOption(SpecializeRequest)(command[command.indexOf("-specialize-request") + 1]).pipe(
    Option.map(({ FetchReq, LoadReq }) => digest([FetchReq.package.name, LoadReq.functionName])),
    Option.getOrUndefined
  )
}

export const fissionDeploymentOf = ({ metadata, spec, status }: Stored<V1Deployment>): FissionDeployment => {
  const { labels = {}, annotations = {} } = metadata
  const containers = spec?.template.spec?.containers ?? []
  return {
    functionName: labels[Label.functionName] ?? "",
    functionUid: labels[Label.functionUid] ?? "",
    executorType: labels[Label.executorType] ?? "",
    images: containers.map(({ image }) => image),
    code: codeOf(containers),
    isRolling: (status?.updatedReplicas ?? 0) < (status?.replicas ?? 0),
    adoption: annotations[Annotation.adopted]
  }
}

/** A Deployment is adopted for one revision, and for the limits that its HPA has. */
export const adoptionOf = ({ revision, fn }: Blueprint): string =>
  digest([revision.id, fn.spec.InvokeStrategy.ExecutionStrategy])

/** What keeps a Deployment from serving its Function, whether or not it has been adopted. */
export const whyUnfit = (deployment: FissionDeployment, fn: FissionFunction): string | undefined => {
  if (deployment.functionUid !== fn.metadata.uid) return "it is of an earlier Function of that name"
  if (deployment.executorType !== executorTypeOf(fn)) return "the Function has another executor type"
  if (fn.spec.env?.length || fn.spec.envFrom?.length) return "Fission does not set the Function's `env` and `envFrom`"
  const isLimited = policyOf(fn).requestsPerPod < Infinity
  return isLimited ? `its HPA does not follow ${REQUESTS_PER_POD_ANNOTATION}` : undefined
}

/** Fission notes no revision, so at first the Deployment is compared with the objects as far as it can be. */
export const whyOutdated = (
  { images, code, isRolling }: FissionDeployment,
  fn: FissionFunction,
  { spec: { runtime } }: Environment
): string | undefined => {
  const { packageref, functionName } = fn.spec.package
  if (![runtime.image, runtime.container?.["image"]].some((image) => image && images.some((it) => it === image))) {
    return "it runs another image"
  }
  if (!isContainer(fn) && code !== digest([packageref.name, functionName])) return "it loads other code"
  return isRolling ? "it is in the middle of an update" : undefined
}

const FORGOTTEN = "a runtime has restarted, and Fission's fetcher loads the code only once"

/** Reads a pod of Fission's as one of ours that needs no load. */
export const fissionPodViewOf = (pod: Stored<V1Pod>): PodView => {
  const { labels = {}, ownerReferences = [] } = pod.metadata
  const replicaSet = ownerReferences.find(({ kind }) => kind === "ReplicaSet")?.name ?? ""
  const pool = replicaSet.slice(0, replicaSet.lastIndexOf("-"))
  const own = { ...labels, [Label.format]: FORMAT, [Label.pool]: pool }
  const view = { ...podViewOf({ ...pod, metadata: { ...pod.metadata, labels: own } }), awaitsFetcher: false }
  if (!view.hasFetcher) {
    const containers = pod.spec?.containers ?? []
    const main = containers.find(({ name }) => name === labels[Label.functionName]) ?? containers[0]
    return { ...view, port: main?.ports?.[0]?.containerPort ?? runtimePort, isUnprobed: !main?.readinessProbe }
  }
  const hasForgotten = pod.status?.containerStatuses?.some(
    ({ name, restartCount }) => name === labels[Label.environmentName] && restartCount > 0
  )
  const forgotten = hasForgotten && { ready: false, fault: { message: FORGOTTEN, hopeless: true } }
  return { ...view, hasFetcher: false, port: runtimePort, ...forgotten }
}

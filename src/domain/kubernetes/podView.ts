/** The little that we keep of a pod, and what it says about the pod's fitness. */
import type { V1ContainerStatus, V1Pod } from "@kubernetes/client-node"
import type * as Option from "effect/Option"
import type { Pod, PodLoss } from "../workload/pod.js"
import { Annotation, Label, type Specialized, specializedOf } from "./labels.js"
import { runtimePort } from "./podSpec.js"
import { FETCHER_CONTAINER } from "./tenantRules.js"
import type { Stored, Wire } from "./resources.js"

type ApiPod = Stored<V1Pod>

/** Why a pod does not come up. It is `hopeless` when waiting a little longer will not help. */
export interface PodFault {
  readonly message: string
  readonly hopeless: boolean
  readonly crashing?: boolean
}

export interface PodView {
  readonly uid: string
  readonly namespace: string
  readonly name: string
  /** Empty until it has one, and once it has finished. */
  readonly ip: string
  readonly port: number
  /** All of ours have one but those of `container` functions. */
  readonly hasFetcher: boolean
  /** When it got its network, as an ISO date. */
  readonly networkedAt: string
  readonly pool: string
  readonly template: string
  readonly generic: boolean
  readonly spare: boolean
  /** A ReplicaSet owns it, as for a moment after its claim too. */
  readonly replica: boolean
  readonly ready: boolean
  /** Set if it counts as ready before it listens. */
  readonly isUnprobed?: boolean
  /** Its containers have just started, and only the probe of its fetcher keeps it from being ready. */
  readonly awaitsFetcher: boolean
  /** Set while it is terminating. */
  readonly graceSeconds: number | undefined
  /** Set when it will never run again: why. */
  readonly finished: string | undefined
  readonly restarts: number
  /** How a container last exited, if one has. */
  readonly exit: string | undefined
  /** Whether a container has exited and does not run again yet. */
  readonly isDown: boolean
  /** The exit, as a pool's problem, with what the container last printed. */
  readonly crash: string | undefined
  readonly fault: PodFault | undefined
  readonly specialized: Option.Option<Specialized>
}

const HOPELESS = new Set(["ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"])
const NORMAL = new Set(["ContainerCreating", "PodInitializing", "CrashLoopBackOff"])
const LOG_LINES = 10
const LOG_LENGTH_MAX = 800

const exitOf = ({ name, state, lastState }: Wire<V1ContainerStatus>): string | undefined => {
  const exit = state?.terminated ?? lastState?.terminated
  return (
    exit && `container ${name} exited with code ${exit.exitCode}${exit.reason === "OOMKilled" ? ", out of memory" : ""}`
  )
}

/** A container that is down now is blamed before one that has recovered. Init containers are meant to exit with 0. */
const crashedContainer = ({ status = {} }: ApiPod): Wire<V1ContainerStatus> | undefined => {
  const inits = status.initContainerStatuses?.filter(({ state }) => state?.terminated?.exitCode !== 0) ?? []
  const exited = [...inits, ...(status.containerStatuses ?? [])].filter(exitOf)
  return exited.find(({ ready }) => !ready) ?? exited[0]
}

export const CRASHING = "its pods crash: "

const describeCrash = (container: Wire<V1ContainerStatus>): string => {
  const { message = "" } = container.state?.terminated ?? container.lastState?.terminated ?? {}
  const log = message.trim().split("\n").slice(-LOG_LINES).join("\n").slice(-LOG_LENGTH_MAX)
  return `${CRASHING}${exitOf(container)}${log && `. Its log ends:\n${log}`}`
}

/** The messages name no pod and no time, so that one fault is one problem however often it recurs. */
const faultOf = ({ status = {} }: ApiPod, crashed: Wire<V1ContainerStatus> | undefined): PodFault | undefined => {
  const scheduled = status.conditions?.find(({ type }) => type === "PodScheduled")
  if (scheduled?.status === "False") {
    return { message: `its pods cannot be scheduled: ${scheduled.message ?? scheduled.reason}`, hopeless: false }
  }
  for (const container of [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])]) {
    const { reason, message } = container.state?.waiting ?? {}
    if (reason === undefined || NORMAL.has(reason)) continue
    const hopeless = HOPELESS.has(reason)
    if (reason.includes("Image")) return { message: `the image ${container.image} cannot be pulled`, hopeless }
    return { message: `container ${container.name} does not start: ${message ?? reason}`, hopeless }
  }
  if (crashed === undefined) return undefined
  // While the kubelet backs off, it shows the container as waiting or as terminated.
  const { waiting, terminated } = crashed.state ?? {}
  const hopeless = waiting?.reason === "CrashLoopBackOff" || (terminated !== undefined && crashed.restartCount > 0)
  return { message: describeCrash(crashed), hopeless, crashing: true }
}

export const podViewOf = (pod: ApiPod): PodView => {
  const { metadata, status = {} } = pod
  const { namespace = "", labels = {}, annotations = {} } = metadata
  const containers = status.containerStatuses ?? []
  const condition = (wanted: string) => status.conditions?.find(({ type }) => type === wanted)
  const finished = /^(Failed|Succeeded)$/.test(status.phase ?? "") ? (status.reason ?? status.phase) : undefined
  // When a node stops reporting, only the pod's condition changes.
  const ready =
    status.phase === "Running" &&
    Boolean(status.podIP) &&
    condition("Ready")?.status === "True" &&
    containers.every(({ ready }) => ready)
  const crashed = crashedContainer(pod)
  return {
    uid: metadata.uid,
    namespace,
    name: metadata.name,
    ip: finished === undefined ? (status.podIP ?? "") : "",
    port: Number(annotations[Annotation.port]) || runtimePort,
    hasFetcher: labels[Label.executorType] !== "container",
    networkedAt: condition("PodReadyToStartContainers")?.lastTransitionTime ?? status.startTime ?? "",
    pool: labels[Label.pool] ?? "",
    template: labels[Label.template] ?? "",
    generic: labels[Label.managed] === "true" && labels[Label.functionUid] === undefined,
    spare: labels[Label.spare] === "true",
    replica: labels[Label.managed] === "true" && labels[Label.spare] !== "true",
    ready,
    awaitsFetcher:
      status.phase === "Running" &&
      Boolean(status.podIP) &&
      !pod.spec?.readinessGates?.length &&
      containers.some(({ ready }) => !ready) &&
      containers.every(
        (it) => it.state?.running && it.restartCount === 0 && (it.ready || it.name === FETCHER_CONTAINER)
      ),
    graceSeconds: metadata.deletionTimestamp === undefined ? undefined : (metadata.deletionGracePeriodSeconds ?? 0),
    finished,
    restarts: containers.reduce((sum, { restartCount }) => sum + restartCount, 0),
    exit: containers.map(exitOf).find(Boolean),
    isDown: containers.some((container) => exitOf(container) && !container.state?.running),
    crash: crashed && describeCrash(crashed),
    fault: ready ? undefined : faultOf(pod, crashed),
    specialized: specializedOf(namespace, labels, annotations)
  }
}

export const addressOf = (ip: string, port: number): string => `${ip.includes(":") ? `[${ip}]` : ip}:${port}`

export const podOf = ({ uid, namespace, name, ip, port }: PodView): Pod => ({
  uid,
  namespace,
  name,
  address: addressOf(ip, port)
})

/** It runs, or may yet. */
export const isLive = (view: PodView): boolean => view.graceSeconds === undefined && view.finished === undefined

/** Why a pod that was claimed as `claimed` must get no further call, now that it is `view`. */
export const lossOf = (claimed: Pick<PodView, "ip" | "restarts">, view: PodView | undefined): PodLoss | undefined => {
  if (view === undefined) return { crashed: false, detail: "it was deleted" }
  if (view.graceSeconds !== undefined) return { crashed: false, detail: "it is being deleted" }
  if (view.finished !== undefined) return { crashed: false, detail: `it has ended: ${view.finished}` }
  if (view.restarts !== claimed.restarts) return { crashed: true, detail: view.exit ?? "a container restarted" }
  if (!view.ready) return { crashed: view.isDown, detail: (view.isDown && view.exit) || "it is not ready" }
  return view.ip === claimed.ip ? undefined : { crashed: false, detail: "its address changed" }
}

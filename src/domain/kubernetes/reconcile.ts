/** From what is known of a namespace's pools to what must be done. `docs/pools.md` describes the rules. */
import * as Data from "effect/Data"
import * as Option from "effect/Option"
import type { Environment } from "../objects/schemas.js"
import { describePodRefusal, isQuotaFull } from "./deploymentView.js"
import { runtimePort } from "./podSpec.js"
import { isLive, lossOf, type PodFault } from "./podView.js"
import type { PoolPlan } from "./poolManifests.js"
import type { Attempt, NamespaceState, Pool, SeenPod, Waiting } from "./poolState.js"
import { DRAINED_GRACE_SECONDS, genericPods, planOf, readyPods, SETTLED_MS, sizeOf } from "./poolState.js"

/** Requests to the API server. Each is asked for until what is seen shows that it is no longer needed. */
export type Write = Data.TaggedEnum<{
  ApplyDeployment: { pool: Pool; plan: PoolPlan; replicas: number }
  DeleteDeployment: { pool: Pool }
  NudgeReplicaSet: { pool: Pool }
  /** For a call that the Deployment will not serve soon. It is generic like any other, and goes to whoever is first. */
  CreateSpare: { pool: Pool; plan: PoolPlan }
  DeletePod: { pod: SeenPod; graceSeconds: number }
  Provision: { pool: Pool }
  ReportFault: { pool: Pool; environment: Environment; message: string }
}>
export const Write = Data.taggedEnum<Write>()

/** What to give up for a call that the quota refuses: these spares, else growth, else an idle specialized pod, else `shrink`. */
export interface QuotaRelief {
  readonly spares: ReadonlyArray<SeenPod>
  readonly shrink: { readonly pool: Pool; readonly cap: number; readonly hasGrown: boolean } | undefined
}

/** Writes of one key must not overlap. With the same content too, they are the same write. */
export const identify = (write: Write): readonly [key: string, content: string] => {
  if (write._tag === "DeletePod") return [`${write.pod.uid} ${write.graceSeconds}`, ""]
  const { _tag, pool } = write
  if (_tag === "ApplyDeployment") return [pool.name, `${write.plan.applied} ${write.replicas}`]
  if (_tag === "DeleteDeployment") return [pool.name, ""]
  return [`${_tag} ${pool.name}`, "message" in write ? write.message : (planOf(pool)?.applied ?? "")]
}

/** For a claimed pod that we cannot adopt. Its executor may have delegated a slot just before it died. */
const STRAY_GRACE_SECONDS = 30
/** The quota controller needs a moment to count a pod as gone. */
export const QUOTA_LAG_MS = 750
/** How long the watch may take to show a write. A pod unseen by then came and went while the watch listed again. */
export const WATCH_LAG_MS = 10_000
/** How long a healthy ReplicaSet is trusted to replace the pods that were claimed. */
const REFILL_MS = 1_500
/** A spare pod outlasts the last waiter by this much, since a burst asks in rounds. */
const SPARE_IDLE_MS = 5_000
const STARTING: PodFault = { message: "no pod is ready yet", hopeless: false }
const NEVER_READY = `its pods run but do not become ready: does the runtime listen on port ${runtimePort}?`

/** A lingering pod would hold its quota until its long grace ends, so an unused one gets none. */
export const unusedGrace = (pod: SeenPod | undefined): number => (pod?.lingering ? 0 : DRAINED_GRACE_SECONDS)

interface Pass {
  readonly state: NamespaceState
  readonly generic: ReturnType<typeof genericPods>
  readonly anyWaits: boolean
  /** Whether the time has come. If not, the next pass is due by then. */
  readonly reached: (time: number) => boolean
}

/** The grace with which to delete the pod, if it is to go. */
const graceOf = ({ state, reached }: Pass, pod: SeenPod): number | undefined => {
  const claim = state.claims.get(pod.uid)
  if (pod.lingering && pod.graceSeconds !== 0 && (claim?.drained ?? pod.generic)) return 0
  if (claim !== undefined || pod.graceSeconds !== undefined) return undefined
  if (!pod.generic) {
    const crashed = Option.exists(pod.specialized, ({ restarts }) => !!lossOf({ ...pod, restarts }, pod)?.crashed)
    return crashed ? DRAINED_GRACE_SECONDS : STRAY_GRACE_SECONDS
  }
  if (pod.finished !== undefined || state.discarded.has(pod.uid)) return DRAINED_GRACE_SECONDS
  if (!pod.spare || state.environmentCount === undefined) return undefined
  const pool = state.pools.get(pod.pool)
  const outdated = pool === undefined || pod.template !== planOf(pool)?.template
  const unwanted = outdated || (pool.waiters.size === 0 && reached(pool.wantedAt + SPARE_IDLE_MS))
  return unwanted ? DRAINED_GRACE_SECONDS : undefined
}

const attemptAt = ({ state }: Pass, write: Write | undefined): Attempt | undefined => {
  const [key = "", content] = write ? identify(write) : []
  const attempt = state.attempts.get(key)
  return attempt?.content === content ? attempt : undefined
}

/** A ReplicaSet that shrinks might choose such a pod to delete. */
const hasClaimedReplica = ({ claims, pods }: NamespaceState, { name }: Pool): boolean =>
  [...pods.values()].some((pod) => pod.pool === name && pod.replica && isLive(pod) && claims.has(pod.uid))

const deploymentWrite = ({ state, reached }: Pass, pool: Pool, plan: PoolPlan | undefined): Write | undefined => {
  const { deployment } = pool
  if (plan === undefined) return pool.written || deployment ? Write.DeleteDeployment({ pool }) : undefined
  const replicas = Math.min(sizeOf(pool, plan, reached), pool.cap)
  if (deployment?.applied === plan.applied) {
    if (replicas === deployment.replicas) return undefined
    if (replicas < deployment.replicas && hasClaimedReplica(state, pool)) return undefined
  }
  return Write.ApplyDeployment({ pool, plan, replicas })
}

/** Whether the waiters outnumber the pods on their way. */
const needsSpare = ({ reached }: Pass, pool: Pool, plan: PoolPlan, pods: ReadonlyArray<SeenPod>): boolean => {
  const [first] = pool.waiters
  // More pods of a template whose pods do not start would not start either.
  if (first === undefined || pods.some(({ fault }) => fault !== undefined)) return false
  const refilling = pool.deployment?.refusal === undefined && !reached(first.since + REFILL_MS)
  const expected = refilling ? Math.min(sizeOf(pool, plan, reached), pool.cap) : 0
  const spares = pods.filter(({ spare }) => spare).length
  const unseen = [...pool.created.values()].filter((at) => !reached(at + WATCH_LAG_MS)).length
  return pool.waiters.size > Math.max(pods.length - spares, expected) + spares + unseen
}

/** What keeps a pool from having its pods, given how its Deployment's write fared and the quota's last word. */
const faultOf = (pass: Pass, pool: Pool, pods: ReadonlyArray<SeenPod>, applied?: Attempt, quota?: string) => {
  if (pool.declared?.plan._tag === "Left") return { message: pool.declared.plan.left.join("; "), hopeless: true }
  if (applied?.error !== undefined && (!applied.error.transient || applied.failures > 2)) {
    const { message, transient } = applied.error
    // Server-side apply answers 500 to a field that does not exist or has the wrong type.
    const lasting = !transient || message.includes("typed patch object")
    return { message: `its pool cannot be written: ${message}`, hopeless: lasting && pods.length === 0 }
  }
  const fault = pods.find(({ fault }) => fault !== undefined)?.fault
  if (fault !== undefined) return { message: fault.message, hopeless: pods.every((pod) => pod.fault?.hopeless) }
  // A runtime may listen for a while between its crashes.
  const crash = pods.find(({ crash, since }) => crash !== undefined && !pass.reached(since + SETTLED_MS))?.crash
  // A pod's status gives no reason when its probe keeps failing, so only time tells.
  const overdue = pods.some(({ ready, since }) => !ready && pass.reached(since + SETTLED_MS))
  const neverReady = overdue && readyPods(pass.state, pool, pass.generic).length === 0
  const { warmPods = 0 } = planOf(pool) ?? {}
  const { replicas = 0, refusal } = pool.deployment ?? {}
  // Pods beyond `poolsize` are had only where there is room.
  const onlyGrowthIsRefused = replicas > warmPods && pods.length >= warmPods
  const message = crash ?? (neverReady ? NEVER_READY : (quota ?? (onlyGrowthIsRefused ? undefined : refusal)))
  return message === undefined ? undefined : { message, hopeless: false }
}

/** Gives up nothing while what was freed before may still make room. */
const reliefFor = ({ state, generic }: Pass, refusedAt: number): QuotaRelief | undefined => {
  const ending = [...state.pods.values()].some(({ graceSeconds = Infinity }) => graceSeconds <= DRAINED_GRACE_SECONDS)
  // A pod on a lost node never ends.
  if (refusedAt - state.freedAt < (ending ? WATCH_LAG_MS : QUOTA_LAG_MS)) return undefined
  const others = [...state.pools.values()].flatMap((other) => {
    const pods = generic.get(other.name)
    return pods && other.waiters.size === 0 ? { pool: other, pods, spares: pods.filter(({ spare }) => spare) } : []
  })
  const spares = others.find(({ spares }) => spares.length > 0)?.spares ?? []
  others.sort((a, b) => b.pods.length - a.pods.length)
  const grown = others.find(({ pool, pods }) => pods.length > (planOf(pool)?.warmPods ?? Infinity))
  const giver = grown ?? others[0]
  return { spares, shrink: giver && { pool: giver.pool, cap: giver.pods.length - 1, hasGrown: giver === grown } }
}

const reconcilePool = <P extends Pool>(pass: Pass, pool: P) => {
  const plan = planOf(pool)
  const pods = (pass.generic.get(pool.name) ?? []).filter(({ template }) => template === plan?.template)
  const deployment = deploymentWrite(pass, pool, plan)
  const spare = plan && needsSpare(pass, pool, plan, pods) ? Write.CreateSpare({ pool, plan }) : undefined
  const { error, endedAt = 0 } = attemptAt(pass, spare) ?? {}
  // A conflict is two writers counting against one quota.
  const refusal = error && !error.transient && error.status !== 409 ? describePodRefusal(error.message) : undefined
  const quota = refusal !== undefined && isQuotaFull(refusal) ? refusal : undefined
  const fault = faultOf(pass, pool, pods, attemptAt(pass, deployment), quota)
  const environment = pool.declared?.environment
  const writes = [
    deployment,
    spare,
    fault && environment && Write.ReportFault({ pool, environment, message: fault.message }),
    // Someone may have deleted the account or the keys.
    fault && plan && !deployment && Write.Provision({ pool }),
    // Free quota goes to a waiting call first.
    plan && !pass.anyWaits && pass.reached(pool.nudgeAt) && Write.NudgeReplicaSet({ pool })
  ]
  return {
    pool,
    writes: writes.flatMap((write) => write || []),
    /** Why its waiters wait. If that is hopeless, they fail. */
    cause: refusal && !quota ? { message: refusal, hopeless: true } : (fault ?? STARTING),
    isRefused: quota !== undefined,
    relief: quota === undefined ? undefined : reliefFor(pass, endedAt),
    /** No call needs the quota that it gave up. */
    uncap: pool.cap < Infinity && !pass.anyWaits,
    gone: !environment && !deployment
  }
}

/** Expects that ready pods have gone to the waiters. Decide again after any change, and at `wakeAt`. */
export const reconcile = <W extends Waiting>(state: NamespaceState<W>, now: number) => {
  let wakeAt = Infinity
  const reached = (time: number): boolean => {
    if (time > now) wakeAt = Math.min(wakeAt, time)
    return time <= now
  }
  const known = state.environmentCount === undefined ? [] : [...state.pools.values()]
  const pass = { state, reached, generic: genericPods(state), anyWaits: known.some(({ waiters }) => waiters.size > 0) }
  const deletions = [...state.pods.values()].flatMap((pod) => {
    const graceSeconds = graceOf(pass, pod)
    return graceSeconds === undefined ? [] : Write.DeletePod({ pod, graceSeconds })
  })
  const pools = known.map((pool) => reconcilePool(pass, pool))
  return { pools, writes: [...deletions, ...pools.flatMap(({ writes }) => writes)], wakeAt }
}

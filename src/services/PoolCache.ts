import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type { InvokeError, NamespaceUnavailable, PodUnavailable, SpecializationFailed } from "../domain/errors.js"
import type { Hold } from "../domain/ledger/BackOff.js"
import type { TraceParent } from "../domain/ledger/Ticket.js"
import type { ObjectName } from "../domain/objects/schemas.js"
import type { EndReason, StartReason } from "../domain/observe/events.js"
import type { Definition } from "../domain/workload/blueprint.js"
import type { AdoptedPod, Blueprint, Pod, PodLoss } from "../domain/workload/pod.js"
import type { Policy } from "../domain/workload/policy.js"
import type { ExecutorService } from "./Executor.js"
import type { StartProgress } from "./WarmPools.js"

/** What the Executor tells the cache. Later releases add cases, so pass on or ignore those that you do not know. */
export type PoolChange =
  /** A Function came, or an object that it uses changed. Pods of other `parts` must get no further call. */
  | { readonly _tag: "Defined"; readonly fn: ObjectName; readonly policy: Policy; readonly definition: Definition }
  | { readonly _tag: "Removed"; readonly fn: ObjectName }
  /** The namespace's calls wait while it is `opening`, and fail while it has an error. Undefined forgets it. */
  | { readonly _tag: "Gate"; readonly namespace: string; readonly gate: "open" | "opening" | InvokeError | undefined }
  /** All the namespace's pods are to be deleted when their calls have ended. */
  | { readonly _tag: "Drain"; readonly namespace: string; readonly reason: EndReason }
  | { readonly _tag: "Adopted"; readonly adopted: AdoptedPod }
  | { readonly _tag: "Lost"; readonly uid: string; readonly loss: PodLoss }
  /** An autoscaler wants this many pods of a `newdeploy` or `container` function. */
  | { readonly _tag: "Scaled"; readonly fn: ObjectName; readonly pods: number }
  /** Answers a `Delete`. */
  | { readonly _tag: "Deleted"; readonly pod: Pod }
  /** Sent once. While `isConfirmed` is false, another executor may have taken over. */
  | { readonly _tag: "Leading"; readonly isConfirmed: () => boolean }

/** A pod that the cache wants, and the means to tell it how that goes. */
export interface ColdStart extends StartProgress {
  readonly blueprint: Blueprint
  readonly reason: StartReason
  readonly timeoutMs: number
  /** The span of the call that it is for. */
  readonly trace: TraceParent | undefined
  /** It has its pod, and the load begins. */
  readonly claimed: () => void
  /** Run between the load and the pod's first call. */
  readonly beforeServing?: Iterable<(loaded: Blueprint) => Effect.Effect<void>>
  /** Called exactly once, even after a `Cancel`. The cache owns `pod` from then on, also if there is an `error`. */
  readonly finish: (pod: Pod | undefined, error: SpecializationFailed | PodUnavailable | undefined) => void
}

/** What the cache has the Executor do. */
export type PoolCommand =
  | { readonly _tag: "Start" | "Cancel"; readonly start: ColdStart }
  | { readonly _tag: "RecordDraining" | "Delete"; readonly pod: Pod }
  /** A back-off holds the function's calls; with undefined, it no longer does. */
  | { readonly _tag: "ReportHold"; readonly fn: ObjectName; readonly hold: Hold | undefined }

export interface PoolCacheService {
  /**
   * Leases slots, after asking `unfit` about the pod with the slot taken. After a loss the pod gets no further call,
   * and the call gets another pod; an error fails the call.
   */
  readonly leases: (unfit: (pod: Pod) => Option.Option<PodLoss | NamespaceUnavailable>) => ExecutorService
  /** Takes effect before it returns, so that no call slips between a change and its consequences. */
  readonly update: (change: PoolChange) => void
  /** Waits for the next command. It has one reader. */
  readonly nextCommand: Effect.Effect<PoolCommand>
  /** Completes when the namespace has no pod left, starting or being deleted. */
  readonly emptied: (namespace: string) => Effect.Effect<void>
}

/** Owns the slots and the waiting calls, and decides when a pod starts or ends. It does no I/O: the Executor does. */
export class PoolCache extends Context.Tag("effission/PoolCache")<PoolCache, PoolCacheService>() {}

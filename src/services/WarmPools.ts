import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type { NamespaceUnavailable, PodUnavailable, SpecializationFailed } from "../domain/errors.js"
import type { Phases } from "../domain/observe/events.js"
import type { Environment, FissionFunction, ObjectName } from "../domain/objects/schemas.js"
import type { ExecutorType } from "../domain/workload/executorType.js"
import type { AdoptedPod, Blueprint, Pod, PodLoss } from "../domain/workload/pod.js"
import type { WarmPoolStatus } from "../domain/observe/status.js"

/** One namespace's claimed pods, as its watch last saw them. */
export interface PodLister {
  /**
   * Why the pod must get no further call, or None while it is fit. A pod that `claim` returned is fit until the watch
   * shows otherwise, even if the watch lags behind the claim. An unknown or deleted pod is not.
   * Asked for every call, so it is a look-up in memory.
   */
  readonly lossOf: (pod: Pod) => Option.Option<PodLoss>
  /** Calls the listener when a claimed or adopted pod exits, restarts, turns unready, is terminating or is gone. */
  readonly subscribe: (
    listener: (event: { readonly uid: string; readonly loss: PodLoss }) => void
  ) => Effect.Effect<void, never, Scope.Scope>
  /** For a back end with an autoscaler of its own: calls the listener with the pods that it wants of a function. */
  readonly onScaled?: (
    listener: (event: { readonly fn: ObjectName; readonly pods: number }) => void
  ) => Effect.Effect<void, never, Scope.Scope>
  /** Found at the first sync. The back end itself deletes those that are half specialized or unfit. */
  readonly adopted: ReadonlyArray<AdoptedPod>
}

/** How a back end tells the pool about a cold start under way. */
export interface StartProgress {
  /** Records how long a phase took. */
  readonly timed: (phase: keyof Phases, millis: number) => void
  /** Says why no generic pod can be had yet. Callers who wait in vain get this as the cause. Empty withdraws it. */
  readonly blocked: (cause: string) => void
  /** For a full quota: if a call waits for this start, gives up an idle pod of the namespace. Says whether it did. */
  readonly makeRoom: () => boolean
  /** Whether it began ahead of its calls, and none waits yet. Nothing is to be given up for it. */
  readonly isAhead?: () => boolean
}

/** The back end: keeps generic pods warm, and turns them into a function's pods. */
export class WarmPools extends Context.Tag("effission/WarmPools")<
  WarmPools,
  {
    /** Those whose pods it can make. By default `poolmgr` alone, and calls of the others get 501. */
    readonly executorTypes?: ReadonlyArray<ExecutorType>
    /**
     * For a back end that keeps something for each function, such as a Deployment. It is told of every Function, in
     * the step that changes it and before any `claim` of the new revision; with undefined, that it is gone.
     * `blueprint` is absent while no pod can be made.
     */
    readonly declare?: (
      name: ObjectName,
      declared: { readonly fn: FissionFunction; readonly blueprint: Blueprint | undefined } | undefined
    ) => void
    /**
     * Prepares the namespace and watches its pods until the Scope closes; succeeds after the first sync. The other
     * operations are used only for an open namespace. Closing it is no order to delete: the process may just be ending.
     */
    readonly open: (namespace: string) => Effect.Effect<PodLister, NamespaceUnavailable, Scope.Scope>
    /**
     * Declares the namespace's Environments: each gets a pool of `warmPodsOf` pods, and all other pools there go.
     * It does not wait for pods. A pool that cannot be kept is reported to `Problems` and harms no other.
     */
    readonly keep: (namespace: string, environments: ReadonlyArray<Environment>) => Effect.Effect<void>
    /**
     * Takes a generic pod of the blueprint's Environment, of that very template, out of its pool. It waits for one,
     * also when the pool's size is 0. No pod is claimed twice, and interruption leaves none claimed; the pool runs it
     * uninterruptibly, so the back end marks its waits with `Effect.interruptible`. For a `container` function it
     * gives a pod that already listens, and `specialize` has nothing to load.
     */
    readonly claim: (blueprint: Blueprint, progress: StartProgress) => Effect.Effect<Pod, PodUnavailable>
    /** Loads the function into a claimed pod, and records the revision on it. After a failure the pod is deleted. */
    readonly specialize: (
      pod: Pod,
      blueprint: Blueprint,
      progress: StartProgress
    ) => Effect.Effect<void, SpecializationFailed | PodUnavailable>
    /**
     * For a back end whose pods outlive the executor: begins to record on the pod that it drains, so that it is next
     * adopted as `draining`. It does not wait for the write.
     */
    readonly recordDraining?: (pod: Pod) => Effect.Effect<void>
    /** Ends a claimed pod at once, trying again until that is done. A pod that is already gone is no failure. */
    readonly delete: (pod: Pod) => Effect.Effect<void>
    readonly status: () => ReadonlyArray<WarmPoolStatus>
  }
>() {}

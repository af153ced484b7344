import type { InvokeError } from "../errors.js"
import type { ObjectName } from "../objects/schemas.js"
import { span } from "./span.js"

export type StartReason =
  | { readonly _tag: "FirstCall" }
  | { readonly _tag: "AllPodsBusy"; readonly pods: number; readonly waiting: number }
  | { readonly _tag: "NewRevision"; readonly changed: ReadonlyArray<string> }
  | { readonly _tag: "AfterIdle" }
  | { readonly _tag: "PodLost" }
  | { readonly _tag: "PodTimedOut" }
  | { readonly _tag: "AfterFailure" }
  | { readonly _tag: "OnceOnly" }
  | { readonly _tag: "UsableAgain"; readonly detail: string }
  | { readonly _tag: "CallExpected"; readonly inMs: number }
  | { readonly _tag: "MinPods" }
  | { readonly _tag: "MinScale" }
  | { readonly _tag: "Autoscaled" }
  | { readonly _tag: "TimerDue" }

export type EndReason =
  | { readonly _tag: "Idle" }
  | { readonly _tag: "NoCallExpected"; readonly forMs: number | undefined }
  | { readonly _tag: "NewRevision"; readonly changed: ReadonlyArray<string> }
  | { readonly _tag: "PodLost"; readonly detail: string }
  | { readonly _tag: "TimedOut" }
  | { readonly _tag: "HolderVanished" }
  | { readonly _tag: "ConflictingClaims" }
  | { readonly _tag: "OverConcurrency" }
  | { readonly _tag: "Surplus" }
  | { readonly _tag: "OverMaxScale" }
  | { readonly _tag: "WasDraining" }
  | { readonly _tag: "UsedOnce" }
  | { readonly _tag: "MadeRoom" }
  | { readonly _tag: "FunctionRemoved" }
  | { readonly _tag: "FunctionUnusable"; readonly detail: string }
  | { readonly _tag: "NamespaceRemoved" }
  | { readonly _tag: "Shutdown" }

/** How long each part of a cold start took, in milliseconds. A part that was not reached is 0. */
export interface Phases {
  /** Waiting for a generic pod. */
  readonly waitMs: number
  readonly claimMs: number
  readonly fetchMs: number
  readonly loadMs: number
}

interface StartFacts {
  readonly fn: ObjectName
  readonly reason: StartReason
  readonly durationMs: number
  readonly phases: Phases
}

export type PoolEvent =
  | (StartFacts & { readonly _tag: "ColdStart"; readonly pod: string })
  | (StartFacts & { readonly _tag: "ColdStartFailed"; readonly error: InvokeError })
  | {
      readonly _tag: "PodEnded"
      readonly fn: ObjectName
      readonly pod: string
      readonly reason: EndReason
      readonly calls: number
      readonly lifetimeMs: number
    }

const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`

const roughly = (millis: number): string => span(Math.max(1, Math.round(millis / 1000)) * 1000)

const sentences = {
  FirstCall: "first call",
  AfterIdle: "first call since the last pod idled out",
  PodLost: "pod lost",
  PodTimedOut: "the last pod timed out",
  AfterFailure: "the last cold start failed",
  OnceOnly: "onceOnly gives each call a new pod",
  UsableAgain: "the function is usable again",
  MinPods: "kept ready by effission/min-pods",
  MinScale: "kept ready by MinScale",
  Autoscaled: "its Deployment was scaled up",
  TimerDue: "a timer is about to call it",
  Surplus: "the other pods have had room for its calls",
  OverMaxScale: "there were more pods than MaxScale",
  Idle: "idle",
  TimedOut: "timed out",
  HolderVanished: "the holder of a slot vanished",
  ConflictingClaims: "routers claimed more slots than it has",
  OverConcurrency: "more pods were adopted than concurrency allows",
  UsedOnce: "onceOnly, and used",
  MadeRoom: "idle, and another function needed its quota",
  FunctionRemoved: "function removed",
  FunctionUnusable: "function unusable",
  WasDraining: "an earlier executor was draining it",
  NamespaceRemoved: "namespace removed",
  Shutdown: "shutdown"
}

export const describeReason = (reason: StartReason | EndReason): string => {
  if (reason._tag === "NewRevision") return `new revision (${reason.changed.join(", ")} changed)`
  if (reason._tag === "CallExpected") return `expected a call in ${roughly(reason.inMs)}`
  if (reason._tag === "NoCallExpected") {
    return `idle, and no call is expected ${reason.forMs === undefined ? "soon" : `for ${roughly(reason.forMs)}`}`
  }
  if (reason._tag !== "AllPodsBusy") return sentences[reason._tag] + ("detail" in reason ? ` (${reason.detail})` : "")
  return `all pods busy (${plural(reason.pods, "pod")}, ${plural(reason.waiting, "call")} waiting)`
}

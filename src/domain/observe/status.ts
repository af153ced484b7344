import type { ObjectName } from "../objects/schemas.js"

/** A fault that its owner must fix, named after the object that has it. */
export interface Problem {
  readonly kind: string
  readonly namespace: string
  readonly name: string
  readonly message: string
  /** A warning does not stop the object from working. The default is `error`. */
  readonly severity?: "error" | "warning"
  readonly file?: string
  readonly line?: number
}

export interface NamespaceStatus {
  readonly name: string
  readonly state: "starting" | "ready" | "failed" | "draining"
}

export interface PodStatus {
  readonly name: string
  readonly address: string
  readonly state: "ready" | "draining"
  /** Calls in flight. For delegated slots, as last reported. */
  readonly activeRequests: number
  /** Slots that routers hold, busy or not, and those withheld after a restart. */
  readonly delegated: number
  readonly calls: number
  readonly ageMs: number
  readonly idleMs: number
}

export interface FunctionStatus extends ObjectName {
  readonly activeRequests: number
  readonly waiting: number
  readonly starting: number
  readonly coldStarts: number
  readonly warmHits: number
  /** Calls that waited for a cold start, one a pod. A pod that was started ahead of its calls has none. */
  readonly coldCalls?: number
  /** 0 for no limit. */
  readonly requestsPerPod: number
  /** The mean of recent calls; 0 before the first. */
  readonly callMs: number
  /** How far the oldest call that is no stream has run past the function's timeout; 0 if none has. */
  readonly overdueMs: number
  readonly pods: ReadonlyArray<PodStatus>
}

/** A router as its executor sees it. */
export interface RouterStatus {
  readonly name: string
  /** False while it is within its grace to come back. */
  readonly connected: boolean
  readonly slots: number
}

/** An Environment's generic pods. */
export interface WarmPoolStatus extends ObjectName {
  readonly desired: number
  readonly ready: number
}

/** `specs/hello.yaml:7: Function default/hello: the cause`, less the parts that the problem lacks. */
export const describeProblem = ({ file, line, kind, namespace, name, message }: Problem): string => {
  const join = (separator: string, ...parts: ReadonlyArray<string | number | undefined>): string =>
    parts.filter(Boolean).join(separator)
  return join(": ", join(":", file, line), name && join(" ", kind, join("/", namespace, name)), message)
}

export const isError = (problem: Problem): boolean => problem.severity !== "warning"

/** A trigger that is being served. The name is the trigger's. */
export interface RouteStatus extends ObjectName {
  readonly methods: ReadonlyArray<string>
  /** Empty for any. */
  readonly host: string
  readonly path: string
  readonly prefix: boolean
  /** In the trigger's namespace. */
  readonly functions: ReadonlyArray<{ readonly name: string; readonly weight: number }>
}

/** A timer, a watch or queue trigger, or a canary. */
export interface TriggerStatus extends ObjectName {
  readonly kind: "TimeTrigger" | "KubernetesWatchTrigger" | "MessageQueueTrigger" | "CanaryConfig"
  /** In its namespace. A canary's new one. */
  readonly function: string
  /** The schedule, what is watched, the topic, or the route. */
  readonly subject: string
  /** For a timer its last run, with the `time` of that tick. For the others, what their `Ready` says. */
  readonly state: { readonly text: string; readonly failed: boolean; readonly time?: string } | undefined
  /** A timer's next tick, unless it cannot fire. */
  readonly next?: string | undefined
}

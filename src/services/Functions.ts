import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { InvalidObject } from "../domain/objects/decode.js"
import type { InvocationSpec } from "../domain/objects/invocation.js"
import type { FunctionKey, HTTPTrigger } from "../domain/objects/schemas.js"
import type { FunctionRequest, FunctionResponse } from "./PodHandlers.js"

/** Fields of an HTTPTrigger's spec. */
export type Route = {
  /** A path, which may have variables: `/users/{id}`. */
  readonly relativeurl?: string | undefined
  readonly prefix?: string | undefined
  /** Whether the function sees the prefix in its path. */
  readonly keepPrefix?: boolean | undefined
  readonly host?: string | undefined
  readonly method?: string | undefined
  readonly methods?: ReadonlyArray<string> | undefined
  /** With `async` a caller gets 202, and the call is run from the queue. */
  readonly invocationMode?: "sync" | "async" | undefined
  readonly corsConfig?: Partial<NonNullable<HTTPTrigger["spec"]["corsConfig"]>> | undefined
  /** These three are for a cluster, and change nothing in the library. */
  readonly createingress?: boolean | undefined
  readonly ingressconfig?: Partial<HTTPTrigger["spec"]["ingressconfig"]> | undefined
  readonly routeConfig?: unknown
  /** @deprecated It is read as `relativeurl`. */
  readonly relativeUrl?: string | undefined
  /** @deprecated It is read as `relativeurl`. */
  readonly relativeURL?: string | undefined
}

export interface FunctionOptions<R> {
  readonly name: string
  /** `default` unless given. It is served for as long as anything is in it. */
  readonly namespace?: string
  /** If it fails or dies, the caller gets 502 and the log the cause. It is interrupted at the function's timeout. */
  readonly handler: (request: FunctionRequest) => Effect.Effect<FunctionResponse, unknown, R>
  /** It takes GET unless it names methods. */
  readonly route?: Route
  /** A cron expression in Fission's dialect. Each tick is a POST with no body, through the queue. */
  readonly schedule?: string
  /** Fields of the Function's spec, as in Fission. Times are seconds. */
  readonly limits?: {
    readonly requestsPerPod?: number
    readonly concurrency?: number
    readonly functionTimeout?: number
    readonly idletimeout?: number
    readonly retainPods?: number
    readonly onceOnly?: boolean
  }
  /** The Function's `spec.invocation`: how its asynchronous calls are tried again, and who is told of their end. */
  readonly invocation?: InvocationSpec
}

/** Functions that are Effects of the host program. Their pods are in memory, under the same rules as any others. */
export class Functions extends Context.Tag("effission/Functions")<
  Functions,
  {
    /**
     * Serves the handler, with the services of the caller, until the Scope closes; that waits for its running calls.
     * Registering a name again is an update: the earlier handler drains.
     */
    readonly register: <R = never>(
      options: FunctionOptions<R>
    ) => Effect.Effect<FunctionKey, InvalidObject, R | Scope.Scope>
  }
>() {}

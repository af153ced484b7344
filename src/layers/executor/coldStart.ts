import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Tracer from "effect/Tracer"
import { PodUnavailable, SpecializationFailed } from "../../domain/errors.js"
import { describeReason } from "../../domain/observe/events.js"
import type { StartError } from "../../domain/ledger/BackOff.js"
import { isDeployed } from "../../domain/workload/executorType.js"
import type { Pod } from "../../domain/workload/pod.js"
import { Leadership } from "../../services/Leadership.js"
import { PodListers } from "../../services/PodListers.js"
import type { ColdStart } from "../../services/PoolCache.js"
import { type StartProgress, WarmPools } from "../../services/WarmPools.js"

const transient = (message: string): PodUnavailable => new PodUnavailable({ permanent: false, message })

const errorOf = (cause: Cause.Cause<StartError>): StartError =>
  Option.getOrElse(Cause.failureOption(cause), () =>
    transient(Cause.isInterruptedOnly(cause) ? "it was interrupted" : `internal error: ${String(Cause.squash(cause))}`)
  )

/** Makes the Effect that carries out one of the cache's starts. However it ends, the cache hears of it, once. */
export const makeColdStart: Effect.Effect<
  (start: ColdStart) => Effect.Effect<void>,
  never,
  WarmPools | PodListers | Leadership
> = Effect.gen(function* () {
  const pools = yield* WarmPools
  const listers = yield* PodListers
  const leadership = yield* Leadership

  return (start) => {
    const { blueprint, trace, timeoutMs } = start
    const fn = blueprint.fn.metadata
    let blocked = ""
    let pod: Pod | undefined
    const progress: StartProgress = { ...start, blocked: (cause) => start.blocked((blocked = cause)) }

    const work = Effect.gen(function* () {
      progress.blocked("the executor cannot renew its Lease")
      yield* leadership.confirmed
      progress.blocked("")
      // Nothing may come between the claim and the note of it, or a pod would be claimed and never deleted.
      const claimed = yield* pools.claim(blueprint, progress).pipe(
        Effect.tap((claimed) => void (pod = claimed)),
        Effect.uninterruptible,
        Effect.withSpan("claim", { captureStackTrace: false })
      )
      start.claimed()
      yield* Effect.withSpan(pools.specialize(claimed, blueprint, progress), "specialize", { captureStackTrace: false })
      for (const step of start.beforeServing ?? []) yield* step(blueprint)
    })

    const timedOut = (): StartError =>
      pod === undefined
        ? transient(
            `no ${isDeployed(blueprint.fn) ? "ready" : "generic"} pod within ${timeoutMs / 1000} s${blocked && `: ${blocked}`}`
          )
        : new SpecializationFailed({ message: `the code did not load within ${timeoutMs / 1000} s` })

    // A loss before the ledger knows the pod raises no event that it could use, so the lister is asked in the same step.
    const lostMeanwhile = (claimed: Pod): StartError | undefined =>
      listers.get(claimed.namespace).pipe(
        Option.flatMap((lister) => lister.lossOf(claimed)),
        Option.map(({ detail }) => transient(`pod ${claimed.name} was lost as it loaded: ${detail}`)),
        Option.getOrUndefined
      )

    const finish = (exit: Exit.Exit<void, StartError>): Effect.Effect<void> =>
      Effect.sync(() => {
        let error: StartError | undefined = transient("the pod could not be validated")
        try {
          error = Exit.isFailure(exit) ? errorOf(exit.cause) : pod && lostMeanwhile(pod)
        } finally {
          start.finish(pod, error)
        }
      })

    return work.pipe(
      Effect.timeoutFail({ duration: timeoutMs, onTimeout: timedOut }),
      Effect.withSpan("cold start", {
        ...(trace === undefined ? { root: true } : { parent: Tracer.externalSpan(trace) }),
        captureStackTrace: false,
        attributes: {
          "function-namespace": fn.namespace,
          "function-name": fn.name,
          reason: describeReason(start.reason)
        }
      }),
      Effect.interruptible,
      Effect.onExit(finish),
      Effect.catchAllCause((cause) => (Cause.isDie(cause) ? Effect.logError("a cold start died", cause) : Effect.void))
    )
  }
})

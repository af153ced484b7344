/** Runs CanaryConfigs. All progress is in the trigger's weights and the canary's status, so a new leader goes on. */
import * as Clock from "effect/Clock"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { abortedConditions, canaryStatus, messageAt, type Stage } from "../../domain/conditions/canary.js"
import { changesOf, type Edit } from "../../domain/objects/edit.js"
import {
  type CanaryConfig,
  describeRef,
  type HTTPTrigger,
  type ObjectName,
  type ObjectOf,
  refOf
} from "../../domain/objects/schemas.js"
import { counted } from "../../domain/observe/words.js"
import { tallyOf } from "../../domain/routing/Traffic.js"
import { failuresIn, isUnderWay, judge, nextWeight, type Rollout, rolloutOf } from "../../domain/triggers/canary.js"
import { Sample } from "../../domain/triggers/Sample.js"
import { Catalog } from "../../services/Catalog.js"
import { ObjectWriter } from "../../services/ObjectWriter.js"
import { Problems } from "../../services/Problems.js"
import { RouteCounts } from "../../services/RouteCounts.js"
import { RouterView } from "../../services/RouterView.js"
import { read } from "../../services/settings/Setting.js"
import { canarySettings, triggerSwitches } from "../../services/settings/triggers.js"
import { forEachObject } from "./forEachObject.js"

/** The routers are asked this often, and at least four times an interval. */
const LOOK_MS = 5000
/** While there is nothing to measure. It costs no request. */
const IDLE_MS = 1000
/** For the Catalog to show what has been written. */
const AFTER_WRITE_MS = 100

/** The new function's calls at one weight. */
interface Step {
  readonly key: string
  readonly sample: Sample
  readonly dueAt: number
}

const percentOf = (weight: number, total: number): string => `${Math.round((100 * weight) / total)}%`

const shareOf = ({ fn, total }: Rollout, weight: number): string => `${fn.name} gets ${percentOf(weight, total)}`

const make = Effect.gen(function* () {
  const catalog = yield* Catalog
  const writer = yield* ObjectWriter
  const counts = yield* RouteCounts
  const problems = yield* Problems
  const defaults = yield* read(canarySettings)

  /** The Catalog may be behind, so nothing is written over a later version. Says whether the edit was made. */
  const editIfSame = <K extends "CanaryConfig" | "HTTPTrigger">(kind: K, { metadata }: ObjectOf<K>, edit: Edit) =>
    Effect.suspend(() => {
      let isSame = false
      const decide = (current: CanaryConfig | HTTPTrigger): Edit | undefined => {
        const { uid, generation } = current.metadata
        const hasEnded = current.kind === "CanaryConfig" && !isUnderWay(current)
        isSame = uid === metadata.uid && generation === metadata.generation && !hasEnded
        return isSame ? edit : undefined
      }
      return Effect.map(writer.update(kind, metadata, decide), (after) => isSame && Option.isSome(after))
    })

  const announce = (canary: CanaryConfig, stage: Stage, message: string) => {
    const edit = canaryStatus(canary, stage, message)
    const { status, conditions } = changesOf(canary, edit, new Date(0))
    return (status ?? conditions) ? editIfSame("CanaryConfig", canary, edit) : Effect.succeed(false)
  }

  const record = (canary: CanaryConfig, type: "Normal" | "Warning", reason: string, message: string) =>
    Effect.zipRight(
      Effect.logInfo(`${describeRef(refOf(canary))}: ${message}`),
      writer.record(canary, { type, reason, message })
    )

  const move = ({ spec }: CanaryConfig, { trigger, total }: Rollout, weight: number) => {
    const functionweights = { [spec.newfunction]: weight, [spec.oldfunction]: total - weight }
    return editIfSame("HTTPTrigger", trigger, { spec: { functionref: { functionweights } } })
  }

  /** The verdict is stored first. A leader that found weight 0 and no verdict would start again. */
  const rollBack = Effect.fnUntraced(function* (canary: CanaryConfig, rollout: Rollout, cause: string) {
    yield* Effect.ignore(announce(canary, "RollingBack", cause))
    if (!(yield* move(canary, rollout, 0))) return
    const message = `rolled back to ${canary.spec.oldfunction}: ${cause}`
    if (yield* announce(canary, "Failed", message)) yield* record(canary, "Warning", "RolledBack", message)
  })

  /** Of several on one route the oldest runs, since each would undo the other's weights. */
  const seniorOf = ({ metadata, spec }: CanaryConfig): CanaryConfig | undefined => {
    const rank = ({ creationTimestamp, name }: CanaryConfig["metadata"]): string => `${creationTimestamp} ${name}`
    return [...catalog.list("CanaryConfig", metadata.namespace)].find(
      (other) =>
        other.spec.trigger === spec.trigger &&
        rank(other.metadata) < rank(metadata) &&
        isUnderWay(other) &&
        Either.isRight(rolloutOf(other, catalog.get))
    )
  }

  const serve = (first: CanaryConfig) => {
    const ref = refOf(first)
    const source = `running ${describeRef(ref)}`
    let step: Step | undefined
    /** Also here, since an older CRD holds no conditions. */
    let failure: string | undefined

    const advance = Effect.fnUntraced(function* (canary: CanaryConfig, rollout: Rollout, measured: string) {
      const weight = nextWeight(canary, rollout)
      if (!(yield* move(canary, rollout, weight))) return
      const message = `${shareOf(rollout, weight)}${measured}`
      yield* announce(canary, "InProgress", message)
      yield* record(canary, "Normal", "WeightIncreased", message)
    })

    /** Gives the time until the next look. */
    const measure = Effect.fnUntraced(function* (canary: CanaryConfig, rollout: Rollout) {
      const {
        fn,
        path,
        weight,
        total,
        intervalMs,
        minCalls = defaults.minCalls,
        count4xx = defaults.count4xx
      } = rollout
      const tallies = yield* counts.of(fn, path)
      const now = yield* Clock.currentTimeMillis
      const key = JSON.stringify([path, weight, total])
      if (step?.key !== key) step = { key, sample: new Sample(), dueAt: now + intervalMs }
      const tally = step.sample.add(tallies)
      const isDue = now >= step.dueAt
      const verdict = judge(canary, { minCalls, count4xx }, tally, isDue)
      const failed = `${failuresIn(tally, { minCalls, count4xx })} of ${counted(tally.calls, "call")} failed`
      const measured = `at ${percentOf(weight, total)}, ${failed}`
      if (verdict === "fail") {
        failure = `${measured}, which is over ${canary.spec.failurethreshold}%`
        yield* rollBack(canary, rollout, failure)
      } else if (verdict === "pass" && weight < total) yield* advance(canary, rollout, `; ${measured}`)
      else if (verdict === "pass") {
        const message = `${fn.name} has taken over; ${measured}`
        if (yield* announce(canary, "Succeeded", message)) yield* record(canary, "Normal", "Succeeded", message)
      } else if (isDue) {
        const silence = tallies.size === 0 ? ", and no router reports any: those of release 0.1 cannot" : ""
        const lack = `the step waits for ${counted(minCalls, "call")} of it${silence}`
        yield* announce(canary, "InProgress", `${shareOf(rollout, weight)}; ${lack}`)
      } else if (messageAt(canary, "InProgress") === undefined) {
        yield* announce(canary, "InProgress", shareOf(rollout, weight))
      }
      if (verdict !== "wait") return AFTER_WRITE_MS
      return Math.ceil(Math.min(LOOK_MS, intervalMs / 4, isDue ? Infinity : step.dueAt - now))
    })

    const look = Effect.gen(function* () {
      const canary = Option.getOrElse(catalog.get("CanaryConfig", ref), () => first)
      if (!isUnderWay(canary)) {
        step = failure = undefined
        if (canary.status.status === "aborted") yield* writer.setConditions(ref, () => abortedConditions(canary))
        return undefined
      }
      const rollout = rolloutOf(canary, catalog.get)
      const senior = seniorOf(canary)?.metadata.name
      failure ??= messageAt(canary, "RollingBack")
      if (Either.isLeft(rollout)) yield* announce(canary, rollout.left, rollout.left.message)
      else if (failure !== undefined) yield* rollBack(canary, rollout.right, failure)
      else if (senior !== undefined)
        yield* announce(canary, "Queued", `CanaryConfig ${senior} is moving the same route`)
      else if (rollout.right.weight > 0) return yield* measure(canary, rollout.right)
      else return yield* Effect.as(advance(canary, rollout.right, ""), AFTER_WRITE_MS)
      step = undefined
      return IDLE_MS
    })

    return look.pipe(
      Effect.tap(() => problems.set(source, [])),
      Effect.catchAll(({ message, transient }) => {
        problems.set(source, transient ? [] : [{ ...ref, message }])
        return Effect.succeed(transient ? IDLE_MS : LOOK_MS)
      }),
      Effect.flatMap((millis) => (millis === undefined ? untilUnderWay(ref) : Effect.sleep(millis))),
      Effect.forever,
      Effect.ensuring(Effect.sync(() => problems.set(source, [])))
    )
  }

  /** Somebody may set the status back to `pending`. */
  const untilUnderWay = Effect.fnUntraced(function* (name: ObjectName) {
    const rearmed = yield* Effect.makeLatch()
    yield* catalog.subscribe(() => {
      if (Option.exists(catalog.get("CanaryConfig", name), isUnderWay)) rearmed.unsafeOpen()
    })
    yield* rearmed.await
  }, Effect.scoped)

  yield* forEachObject("CanaryConfig", serve)
})

export const CanariesLive: Layer.Layer<never, ConfigError, Catalog | ObjectWriter | Problems | RouteCounts> =
  Layer.scopedDiscard(
    Effect.gen(function* () {
      if ((yield* read(triggerSwitches)).canaries) yield* make
    })
  )

/** The counts of the router in this process. */
export const OwnRouteCounts: Layer.Layer<RouteCounts, never, RouterView> = Layer.effect(
  RouteCounts,
  Effect.map(RouterView, ({ traffic }) => ({
    of: (fn, path) => Effect.sync(() => new Map([["", tallyOf(traffic, fn, path)]]))
  }))
)

/** Gathers what the leading executor knows of each object, and has it written as conditions. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { builderOf } from "../../domain/builds/inputs.js"
import { environmentConditions } from "../../domain/conditions/environment.js"
import { afterStart, functionConditions, revisionOf, type Trial } from "../../domain/conditions/function.js"
import { packageConditions } from "../../domain/conditions/package.js"
import { triggerConditions } from "../../domain/conditions/trigger.js"
import type { Condition } from "../../domain/objects/conditions.js"
import { NameMap } from "../../domain/objects/NameMap.js"
import { type CatalogObject, type Kind, type ObjectName, type ObjectRef, refOf } from "../../domain/objects/schemas.js"
import type { PoolEvent } from "../../domain/observe/events.js"
import { OWN_PATHS } from "../../domain/routing/route.js"
import { Traffic } from "../../domain/routing/Traffic.js"
import { isDeployed } from "../../domain/workload/executorType.js"
import type { Blueprint } from "../../domain/workload/pod.js"
import { LOADING_ANNOTATION } from "../../domain/deploy/labels.js"
import { policyOf } from "../../domain/workload/policy.js"
import { Catalog } from "../../services/Catalog.js"
import { Namespaces } from "../../services/Namespaces.js"
import { PoolStates } from "../../services/PoolStates.js"
import { PoolView } from "../../services/PoolView.js"
import { Problems } from "../../services/Problems.js"
import { clusterBuildSettings } from "../../services/settings/builds.js"
import { read } from "../../services/settings/Setting.js"
import { statusSettings } from "../../services/settings/status.js"
import { WarmPools } from "../../services/WarmPools.js"
import { Routes } from "../router/Routes.js"
import { followApplies } from "./applying.js"
import { makePublisher } from "./publisher.js"
import { Survey } from "./Survey.js"

/** A survey costs no request. */
const SURVEY_MS = 1000
/** The longest that a call waits for `Ready` to be written. */
const PUBLISH_MS = 1000

const refTo = (kind: Kind, { namespace, name }: ObjectName): ObjectRef => ({ kind, namespace, name })

/** By `deploy`, which may ask for a pod that has already started. */
const isAwaited = (object: CatalogObject | undefined): boolean =>
  object?.metadata.annotations[LOADING_ANNOTATION] !== undefined

const follow = Effect.fnUntraced(function* (ownBuilds: boolean) {
  const catalog = yield* Catalog
  const problems = yield* Problems
  const states = yield* PoolStates
  const pools = yield* WarmPools
  const lookup = catalog.get
  const trials = new NameMap<Trial>()
  const survey: Survey = new Survey(catalog, (ref) => review(ref))
  const faultOf = (ref: ObjectRef): string | undefined => survey.faultOf(ref)

  const wantedOf = (object: CatalogObject): ReadonlyArray<Condition> => {
    const { metadata } = object
    switch (object.kind) {
      case "Function": {
        const pool = states.of(metadata)
        return pool ? functionConditions(object, pool, trials.get(metadata), { lookup, faultOf }) : []
      }
      case "Package":
        return packageConditions(object, lookup)
      case "HTTPTrigger":
        return triggerConditions(object, routes.shadowOf(metadata), lookup)
      case "Environment": {
        // Fission's builder manager names a builder after this object's resourceVersion: a write would cut its builds.
        const pool = ownBuilds || builderOf(object) === undefined ? survey.poolOf(object) : undefined
        return pool ? environmentConditions(object, pool) : []
      }
      default:
        return []
    }
  }
  const quietMs = yield* followApplies
  const { review, publish } = yield* makePublisher(wantedOf, (ref) => faultOf(ref) !== undefined, quietMs)
  // The routers' own table, so that the verdict is theirs.
  const routes = new Routes((name) => review(refTo("HTTPTrigger", name)), new Traffic(), OWN_PATHS)

  const noteStart = (event: PoolEvent): void => {
    const [fn, pool] = [Option.getOrUndefined(lookup("Function", event.fn)), states.of(event.fn)]
    if (event._tag === "PodEnded" || fn === undefined || pool === undefined) return
    const error = event._tag === "ColdStartFailed" ? event.error : undefined
    trials.set(event.fn, afterStart(trials.get(event.fn), fn, pool, error, lookup))
    // A new revision starts by itself, just when a client may be about to write the Function.
    review(refOf(fn), event.reason._tag !== "NewRevision" || policyOf(fn).minPods > 0)
  }

  /**
   * `fission function update` and `env update` read and replace an object with no retry, and scripts run them right
   * after a first call. So `Ready` is written before that call. A later start finds it written, and waits for nothing.
   */
  const noteLoad = ({ fn, revision }: Blueprint): Effect.Effect<void> =>
    Effect.suspend(() => {
      const pool = states.of(fn.metadata)
      if (pool === undefined || revisionOf(pool) !== revision.id) return Effect.void
      const { namespace } = fn.metadata
      const environment = Option.toArray(lookup("Environment", { namespace, name: fn.spec.environment.name }))
      for (const it of environment) survey.noteStart(it)
      // A pool's pod loads so soon after its Package's edit that the same client may be about to write the Function.
      if (!isDeployed(fn) && quietMs(fn) > 0) return Effect.void
      trials.set(fn.metadata, afterStart(undefined, fn, pool, undefined, lookup))
      const writes = Effect.forEach([fn, ...environment], (it) => publish(refOf(it)), { concurrency: 2 })
      return Effect.ignore(Effect.timeout(writes, PUBLISH_MS))
    })

  const takeSurvey = Effect.sync(() => survey.take(problems.list(), pools.status()))
  yield* takeSurvey
  yield* (yield* PoolView).subscribe(noteStart)
  yield* states.beforeServing(noteLoad)
  yield* states.subscribe((fn) => review(refTo("Function", fn)))
  yield* catalog.subscribe((changes) => {
    routes.apply(changes)
    for (const { ref, after } of changes) {
      if (ref.kind === "Function" && after === undefined) trials.delete(ref)
      if (ref.kind === "Function" || ref.kind === "Package") review(ref, isAwaited(after))
    }
  })
  yield* Effect.forever(Effect.delay(takeSurvey, SURVEY_MS))
})

/** With the setting `conditions`, keeps the conditions of Functions, Packages, HTTPTriggers and Environments true. */
export const ConditionsLive = Layer.scopedDiscard(
  Effect.gen(function* () {
    if (!(yield* read(statusSettings)).conditions) return
    const { enabled: ownBuilds } = yield* read(clusterBuildSettings)
    // Until the pods are adopted, a Function that serves would look untried.
    yield* Effect.forkScoped(Effect.zipRight((yield* Namespaces).synced, Effect.scoped(follow(ownBuilds))))
  })
)

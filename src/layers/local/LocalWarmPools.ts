import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Runtime from "effect/Runtime"
import { PodUnavailable } from "../../domain/errors.js"
import { NO_COMMAND } from "../../domain/workload/container.js"
import { hasCommand, warmPodsOf } from "../../domain/workload/environment.js"
import { EXECUTOR_TYPES, isContainer } from "../../domain/workload/executorType.js"
import { contentOf } from "../../domain/objects/content.js"
import { type Environment, type FissionFunction, refOf, shortName } from "../../domain/objects/schemas.js"
import { parseRuntimeLine } from "../../domain/observe/runtimeLine.js"
import type { Pod, PodLoss } from "../../domain/workload/pod.js"
import { policyOf } from "../../domain/workload/policy.js"
import { Catalog } from "../../services/Catalog.js"
import { FunctionLog } from "../../services/FunctionLog.js"
import { Problems } from "../../services/Problems.js"
import { Project, type SourceOf } from "../../services/Project.js"
import { archiveSettings, registrySettings } from "../../services/settings/archives.js"
import { inspectSettings } from "../../services/settings/local.js"
import { routerSettings } from "../../services/settings/router.js"
import { read } from "../../services/settings/Setting.js"
import { WarmPools } from "../../services/WarmPools.js"
import { permanent, transient } from "../fetcher/failures.js"
import { isWorking, WORK_MARGIN_MS } from "../fetcher/working.js"
import { makeListeners } from "../util/listeners.js"
import { makeTimers } from "../util/timers.js"
import type { OwnedPod } from "./pods/GenericPool.js"
import { runtimeOf } from "./pods/launch.js"
import { openMachine } from "./pods/machine.js"
import type { PodEnded, PodProcess } from "./pods/PodProcess.js"
import { makePools } from "./pods/pools.js"
import { withSourcePaths } from "./pods/sourcePaths.js"
import { specialize } from "./pods/specialize.js"
import type { NoWorkFolder } from "./workFolder.js"

const WARM_PODS_MAX = 3
/** After a load, time for the first call to be answered before a runtime boots beside it. */
const FIRST_CALL_MS = 30

const LOG = { info: Effect.logInfo, warning: Effect.logWarning, error: Effect.logError }

const GONE: Option.Option<PodLoss> = Option.some({ crashed: false, detail: "it is gone" })
const lossOf = ({ how, detail }: PodEnded): PodLoss => ({ crashed: how !== "stopped", detail })

const WORK_POLL_MS = 50

const awaitWork = Effect.fnUntraced(function* (child: PodProcess, timeoutMs: number) {
  const works = (): boolean => child.ending() === undefined && isWorking(child.codeDir)
  if (!works()) return
  yield* Effect.logInfo(`pod ${child.name} ends when its work after a response has, in ${timeoutMs / 1000} s at most`)
  for (let waitedMs = 0; works() && waitedMs < timeoutMs + WORK_MARGIN_MS; waitedMs += WORK_POLL_MS) {
    yield* Effect.sleep(WORK_POLL_MS)
  }
})

/**
 * Pods as child processes of this one. Functions find their libraries in the `Project`, if there is one, and else in
 * the working directory. Nothing is left when the Layer closes, so there is never a pod to adopt.
 */
const make = Effect.fnUntraced(function* (lazy: boolean) {
  const limits = yield* read(archiveSettings)
  const { insecureRegistries } = yield* read(registrySettings)
  const catalog = yield* Catalog
  const registriesFor = (namespace: string) => ({
    insecureRegistries,
    readSecret: (name: string) =>
      Effect.mapBoth(catalog.get("Secret", { namespace, name }), {
        onFailure: () => permanent(`Secret ${namespace}/${name} does not exist`),
        onSuccess: contentOf
      })
  })
  const { inspect, inspectPort } = yield* read(inspectSettings)
  const { showErrors } = yield* read({ showErrors: routerSettings.debug })
  const project = Option.getOrUndefined(yield* Effect.serviceOption(Project))
  const log = Option.getOrUndefined(yield* Effect.serviceOption(FunctionLog))
  const start = yield* openMachine(project?.root ?? process.cwd(), inspect ? inspectPort : undefined, lazy)
  const timers = yield* makeTimers
  const runFork = Runtime.runFork(yield* Effect.runtime())
  const claimed = new Map<string, OwnedPod>()
  const timeouts = new WeakMap<OwnedPod, number>()
  const losses = makeListeners<{ readonly pod: Pod; readonly loss: PodLoss }>()
  let loading = 0
  let quietAt = 0

  const pools = makePools({
    timers,
    problems: yield* Problems,
    isBusy: () => loading > 0 || timers.now() < quietAt,
    // A generic pod would take the debugger's port from the function that needs it.
    sizeOf: (environment: Environment) =>
      inspect && runtimeOf(environment) === "node" ? 0 : Math.min(warmPodsOf(environment), WARM_PODS_MAX),
    start
  })

  const showOutput = (child: PodProcess, owner: FissionFunction, sourceOf: SourceOf): void => {
    const fn = owner.metadata
    const tidy = withSourcePaths(child.codeDir, sourceOf)
    child.output.onLine = (line) => {
      const { level, requestId, text } = parseRuntimeLine(tidy(line))
      log?.add(fn, { level, requestId, pod: child.name, text })
      runFork(
        Effect.annotateLogs(LOG[level](`[${shortName(fn)}] ${text}`), requestId === undefined ? {} : { requestId })
      )
    }
    const before = child.output.tail.splice(0)
    // A command has been the function from its first line.
    if (isContainer(owner)) before.forEach(child.output.onLine)
    else if (inspect) before.filter((line) => line.startsWith("Debugger listening")).forEach(child.output.onLine)
  }

  return WarmPools.of({
    executorTypes: EXECUTOR_TYPES,

    open: (namespace) =>
      Effect.as(
        Effect.addFinalizer(() => Effect.sync(() => pools.keep(namespace, []))),
        {
          adopted: [],
          lossOf: ({ uid }) => {
            const child = claimed.get(uid)
            return child === undefined ? GONE : Option.map(Option.fromNullable(child.ending()), lossOf)
          },
          subscribe: (listener) =>
            losses.subscribe(({ pod, loss }) => pod.namespace === namespace && listener({ uid: pod.uid, loss }))
        }
      ),

    keep: (namespace, environments) => Effect.sync(() => pools.keep(namespace, environments)),

    claim: ({ environment, fn }, progress) =>
      Effect.gen(function* () {
        if (isContainer(fn) && !hasCommand(fn.metadata)) {
          return yield* new PodUnavailable({ permanent: true, message: NO_COMMAND })
        }
        const began = timers.now()
        quietAt = began + FIRST_CALL_MS
        const child = yield* pools.claim(environment, refOf(isContainer(fn) ? fn : environment))
        progress.timed("waitMs", timers.now() - began)
        const { uid, name, namespace, address } = child
        const pod = { uid, name, namespace, address }
        claimed.set(uid, child)
        runFork(Effect.map(child.ended, (ending) => losses.emit({ pod, loss: lossOf(ending) })))
        return pod
      }).pipe(Effect.uninterruptible),

    specialize: (pod, blueprint, { timed }) =>
      Effect.suspend(() => {
        const child = claimed.get(pod.uid)
        if (child === undefined) return transient(`pod ${pod.name} is gone`)
        const sourceOf = project?.sourcesOf(blueprint.package.metadata) ?? (() => undefined)
        timeouts.set(child, policyOf(blueprint.fn).timeoutMs)
        showOutput(child, blueprint.fn, sourceOf)
        if (isContainer(blueprint.fn)) return Effect.void
        const isUnbuilt = () =>
          blueprint.package.status.buildstatus === "none" && !!project?.isSource(blueprint.package.metadata)
        const roots = project?.rootsOf(blueprint.package.metadata) ?? []
        const registries = registriesFor(blueprint.package.metadata.namespace)
        return Effect.acquireUseRelease(
          Effect.sync(() => loading++),
          () => specialize(child, blueprint, { limits, registries, roots, sourceOf, isUnbuilt, showErrors, timed }),
          () =>
            Effect.sync(() => {
              loading--
              quietAt = timers.now() + FIRST_CALL_MS
            })
        ).pipe(
          Effect.tapError(({ message: text }) =>
            Effect.sync(() =>
              log?.add(blueprint.fn.metadata, { level: "error", requestId: undefined, pod: pod.name, text })
            )
          )
        )
      }),

    delete: Effect.fnUntraced(function* ({ uid }) {
      const child = claimed.get(uid)
      if (child === undefined) return
      yield* awaitWork(child, timeouts.get(child) ?? 0)
      yield* Effect.promise(child.stop)
      claimed.delete(uid)
    }),

    status: pools.status
  })
})

type Local = Layer.Layer<WarmPools, ConfigError | NoWorkFolder, Catalog | Problems>

export const LocalWarmPools: Local = Layer.scoped(WarmPools, make(false))

/** Starts no process and makes no folder before its first pod. */
export const LazyLocalWarmPools: Local = Layer.scoped(WarmPools, make(true))

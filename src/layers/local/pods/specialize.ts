import * as Effect from "effect/Effect"
import type { Phases } from "../../../domain/observe/events.js"
import { specializeRequestOf } from "../../../domain/protocols/fetcher.js"
import type { Blueprint } from "../../../domain/workload/pod.js"
import { policyOf } from "../../../domain/workload/policy.js"
import type { SourceOf } from "../../../services/Project.js"
import type { ArchiveLimits } from "../../../services/settings/archives.js"
import type { StartProgress } from "../../../services/WarmPools.js"
import { type LoadError, transient, permanent } from "../../fetcher/failures.js"
import { fetchAndLoad } from "../../fetcher/fetchAndLoad.js"
import { RUNTIME_ENDED } from "../../fetcher/load.js"
import { mountOf } from "../../fetcher/mounts.js"
import type { RegistryAccess } from "../../fetcher/oci/pullImage.js"
import { recordFetcherSpans } from "../../observe/tracing/spans.js"
import { linkModules } from "./libraries.js"
import { describeEnding, type PodProcess } from "./PodProcess.js"
import { withSourcePaths, withSourcePlace, withUnpackedHint } from "./sourcePaths.js"

export interface LoadOptions {
  readonly limits: ArchiveLimits
  readonly registries: RegistryAccess
  /** The folders that the code was packed from, then the project. */
  readonly roots: ReadonlyArray<string>
  readonly sourceOf: SourceOf
  /** Whether the code is a source Package's, as it was packed. */
  readonly isUnbuilt: () => boolean
  readonly showErrors: boolean
  readonly timed: StartProgress["timed"]
}

/** A broken connection says little; the process's exit status and output say why. */
const explain = (child: PodProcess, error: LoadError, sourceOf: SourceOf): Effect.Effect<never, LoadError> =>
  Effect.gen(function* () {
    // The pod's folder differs each time, and is gone when the message is read.
    const tidy = (text: string): string =>
      withSourcePaths(child.codeDir, sourceOf)(text).replaceAll(`${child.codeDir}/`, "")
    const endedInLoad = error.message.startsWith(RUNTIME_ENDED)
    if (endedInLoad) yield* child.ended.pipe(Effect.timeoutOption(2000), Effect.interruptible)
    const ending = child.ending()
    if (ending !== undefined && (endedInLoad || error._tag === "PodUnavailable")) {
      return yield* endedInLoad && ending.how === "exited"
        ? permanent(`${RUNTIME_ENDED}: ${tidy(describeEnding(ending))}`)
        : transient(`pod ${child.name} was lost before it had loaded the code: ${ending.detail}`)
    }
    return yield* error._tag === "PodUnavailable"
      ? error
      : permanent(withUnpackedHint(tidy(withSourcePlace(error.message, sourceOf))))
  })

const withBuildHint = (error: LoadError, isUnbuilt: () => boolean): LoadError =>
  /missing dependency|Flask is not installed/.test(error.message) && isUnbuilt()
    ? permanent(`${error.message}; or run \`effission dev --build\`, which installs what this source Package declares`)
    : error

/** Does for a child process what the fetcher does in a pod. */
export const specialize = (
  child: PodProcess,
  blueprint: Blueprint,
  { limits, registries, roots, sourceOf, isUnbuilt, showErrors, timed }: LoadOptions
): Effect.Effect<void, LoadError> => {
  const { FetchReq, LoadReq } = specializeRequestOf(blueprint, child)
  const { codeDir, secretsDir, configsDir } = child
  const job = {
    code: blueprint.archive,
    keepArchive: FetchReq.keeparchive,
    filename: FetchReq.filename,
    loadRequest: {
      ...LoadReq,
      timeoutMs: policyOf(blueprint.fn).timeoutMs,
      ...(blueprint.variables && { envVars: blueprint.variables.values }),
      ...(showErrors && { showErrorsAs: sourceOf("") ?? FetchReq.filename })
    },
    secrets: blueprint.secrets.map(mountOf),
    configMaps: blueprint.configMaps.map(mountOf)
  }
  const runtime = child.address
  const times: Partial<Record<keyof Phases, number>> = {}
  const note: StartProgress["timed"] = (phase, millis) => timed(phase, (times[phase] = millis))
  const site = { codeDir, secretsDir, configsDir, runtime, runtimePatienceMs: 0, timed: note }
  return Effect.sync(() => linkModules(child, roots)).pipe(
    Effect.zipRight(fetchAndLoad(job, { ...site, limits, registries, allowFiles: true })),
    Effect.tap(() => recordFetcherSpans(child, times)),
    Effect.catchAll((error) => explain(child, error, sourceOf)),
    Effect.mapError((error) => withBuildHint(error, isUnbuilt))
  )
}

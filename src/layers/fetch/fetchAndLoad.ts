import { join } from "node:path"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Blueprint } from "../../domain/pod.js"
import type { LoadError } from "./failures.js"
import { load } from "./load.js"
import { type Mount, mountOf, writeMounts } from "./mounts.js"
import { type Code, type FetchRules, placeCode } from "./placeCode.js"

/** What to load. Plain JSON, so that it can be sent to a pod. */
export interface LoadJob {
  readonly code: Code
  readonly keepArchive: boolean
  readonly environmentVersion: number
  readonly functionName: string
  /** The Function's metadata, which the runtime is given. */
  readonly metadata: object
  readonly secrets: ReadonlyArray<Mount>
  readonly configMaps: ReadonlyArray<Mount>
}

/** Where to load it. */
export interface LoadSite extends FetchRules {
  /** An existing folder that the runtime sees under the same path. */
  readonly codeDir: string
  readonly secretsDir: string
  readonly configsDir: string
  /** The runtime's `host:port`. */
  readonly runtime: string
  /** How long the runtime may take to start listening. */
  readonly runtimePatienceMs: number
  /** Told how long each phase took, a failed one too. */
  readonly timed?: (phase: "fetchMs" | "loadMs", millis: number) => void
}

export const jobOf = ({ fn, environment, archive, secrets, configMaps }: Blueprint): LoadJob => ({
  code: { literal: archive.literal, url: archive.url, checksum: archive.checksum },
  keepArchive: environment.spec.keeparchive,
  environmentVersion: environment.spec.version,
  functionName: fn.spec.package.functionName,
  // Go leaves out a time that is not set, and cannot read an empty one.
  metadata: { ...fn.metadata, creationTimestamp: fn.metadata.creationTimestamp || undefined },
  secrets: secrets.map(mountOf),
  configMaps: configMaps.map(mountOf)
})

/**
 * Places a function's code, Secrets and ConfigMaps where Fission's runtimes look for them, and has the runtime load
 * it. `SpecializationFailed` would recur on any pod; `PodUnavailable` may not.
 */
export const fetchAndLoad = (job: LoadJob, site: LoadSite): Effect.Effect<void, LoadError> => {
  const timed = (phase: "fetchMs" | "loadMs", work: Effect.Effect<void, LoadError>) =>
    Effect.flatMap(Effect.timed(Effect.either(work)), ([duration, result]) => {
      site.timed?.(phase, Duration.toMillis(duration))
      return result
    })
  const { functionName, metadata, environmentVersion: envVersion } = job
  const filepath = join(site.codeDir, envVersion < 2 ? "user" : "deployarchive")
  const fetching = Effect.all([
    placeCode(job.code, job.keepArchive, filepath, site),
    writeMounts("Secret", job.secrets, site.secretsDir),
    writeMounts("ConfigMap", job.configMaps, site.configsDir)
  ])
  const loadRequest = { filepath, functionName, url: "", FunctionMetadata: metadata, envVersion }
  return Effect.zipRight(
    timed("fetchMs", fetching),
    timed("loadMs", load(site.runtime, loadRequest, site.runtimePatienceMs))
  )
}

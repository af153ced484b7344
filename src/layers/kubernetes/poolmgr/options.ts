import type * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import { digest } from "../../../domain/util/digest.js"
import type { PoolOptions } from "../../../domain/kubernetes/poolManifests.js"
import type { TextMap } from "../../../domain/kubernetes/resources.js"
import { type ArchiveLimits, archiveSettings, registrySettings } from "../../../services/settings/archives.js"
import { fetcherSettings, relaySettings } from "../../../services/settings/fetcher.js"
import { internalAuthSettings } from "../../../services/settings/internalAuth.js"
import { podSettings, scopeSettings } from "../../../services/settings/kubernetes.js"
import { read } from "../../../services/settings/Setting.js"

const amounts = (cpu: string, memory: string): Record<string, string> => ({
  ...(cpu !== "" && { cpu }),
  ...(memory !== "" && { memory })
})

const fetcherVariables = (limits: ArchiveLimits): TextMap => ({
  // Kubernetes would otherwise set these two to a URL, in a namespace with a Service of the matching name.
  [fetcherSettings.port.variable]: fetcherSettings.port.fallback,
  [fetcherSettings.runtimePort.variable]: fetcherSettings.runtimePort.fallback,
  [archiveSettings.archiveBytesMax.variable]: String(limits.archiveBytesMax),
  [archiveSettings.unpackedBytesMax.variable]: String(limits.unpackedBytesMax),
  [archiveSettings.entriesMax.variable]: String(limits.entriesMax)
})

const readOptions = Effect.fnUntraced(function* (fetcher: "chosen" | "ours") {
  const { installation } = yield* read(scopeSettings)
  const { secret } = yield* read(internalAuthSettings)
  const settings = yield* read(podSettings)
  const { permissions, ownerless, podSpecPatch, runtimePullPolicy, ownFetcherImage } = settings
  const image = (fetcher === "chosen" && settings.fetcherImage) || ownFetcherImage
  const isOurs = image === ownFetcherImage
  const { relay } = yield* read(relaySettings)
  const limits = yield* read(archiveSettings)
  const insecure = (yield* read(registrySettings)).insecureRegistries.join(",")
  return {
    installation,
    permissions,
    ownerless,
    poolMax: settings.poolMax,
    podSpecPatch,
    runtimePullPolicy,
    networkPolicy: Object.keys(settings.networkPolicy).length > 0 ? settings.networkPolicy : undefined,
    keysDigest: digest("keys", secret),
    fetcher: {
      image,
      pullPolicy: settings.fetcherPullPolicy,
      isOurs,
      variables: {
        ...(isOurs && { ...fetcherVariables(limits), ...(relay && { [relaySettings.relay.variable]: relay }) }),
        ...(insecure && { [registrySettings.insecureRegistries.variable]: insecure })
      },
      hasKeys: secret !== "",
      resources: {
        requests: amounts(settings.fetcherCpuMin, settings.fetcherMemoryMin),
        limits: amounts(settings.fetcherCpuMax, settings.fetcherMemoryMax)
      }
    }
  }
})

export const readPoolOptions: Effect.Effect<PoolOptions, ConfigError.ConfigError> = readOptions("chosen")

/** Only our own fetcher can run a build. */
export const readBuilderOptions: Effect.Effect<PoolOptions, ConfigError.ConfigError> = readOptions("ours")

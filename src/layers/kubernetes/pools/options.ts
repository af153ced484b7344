import type * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import { digest } from "../../../domain/digest.js"
import type { PoolOptions } from "../../../domain/kubernetes/poolManifests.js"
import { internalAuthSettings } from "../../../services/settings/internalAuth.js"
import { podSettings, scopeSettings } from "../../../services/settings/kubernetes.js"
import { read } from "../../../services/settings/Setting.js"

const amounts = (cpu: string, memory: string): Record<string, string> => ({
  ...(cpu !== "" && { cpu }),
  ...(memory !== "" && { memory })
})

export const readPoolOptions: Effect.Effect<PoolOptions, ConfigError.ConfigError> = Effect.gen(function* () {
  const { installation } = yield* read(scopeSettings)
  const { secret } = yield* read(internalAuthSettings)
  const settings = yield* read(podSettings)
  const { leaves, ownerless, podSpecPatch, runtimePullPolicy, ownFetcherImage } = settings
  const image = settings.fetcherImage || ownFetcherImage
  return {
    installation,
    leaves,
    ownerless,
    podSpecPatch,
    runtimePullPolicy,
    keysDigest: digest("keys", secret),
    fetcher: {
      image,
      pullPolicy: settings.fetcherPullPolicy,
      isOurs: image === ownFetcherImage,
      hasKeys: secret !== "",
      resources: {
        requests: amounts(settings.fetcherCpuMin, settings.fetcherMemoryMin),
        limits: amounts(settings.fetcherCpuMax, settings.fetcherMemoryMax)
      }
    }
  }
})

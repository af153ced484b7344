import * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { CallQueue } from "../../services/CallQueue.js"
import type { Catalog } from "../../services/Catalog.js"
import type { ObjectWriter } from "../../services/ObjectWriter.js"
import type { Problems } from "../../services/Problems.js"
import { read } from "../../services/settings/Setting.js"
import { triggerSwitches } from "../../services/settings/triggers.js"

/** Runs KubernetesWatchTriggers if they are switched on, and only then loads a client or reads a kubeconfig. */
export const WatchesLive: Layer.Layer<never, ConfigError.ConfigError, CallQueue | Catalog | ObjectWriter | Problems> =
  Layer.unwrapEffect(
    Effect.gen(function* () {
      if (!(yield* read(triggerSwitches)).watches) return Layer.empty
      const { Watching } = yield* Effect.promise(() => import("./watching.js"))
      return Layer.mapError(Watching, (error) =>
        ConfigError.isConfigError(error)
          ? error
          : ConfigError.InvalidData([], `watch triggers need a cluster: ${error.message}`)
      )
    })
  )

import * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { WatchLayer } from "./WatchLayer.js"

/** For `layer({ watches })`: runs KubernetesWatchTriggers on the cluster of the kubeconfig, or of the pod. */
export const WatchTriggers: WatchLayer = Layer.unwrapEffect(
  // Loaded only when it is built, since `dev` mostly has no cluster.
  Effect.map(
    Effect.promise(() => import("./watching.js")),
    ({ Watching }) =>
      Layer.mapError(Watching, (error) =>
        ConfigError.isConfigError(error)
          ? error
          : ConfigError.InvalidData([], `watch triggers need a cluster: ${error.message}`)
      )
  )
)

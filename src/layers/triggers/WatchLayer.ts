import type { ConfigError } from "effect/ConfigError"
import type * as Layer from "effect/Layer"
import type { CallQueue } from "../../services/CallQueue.js"
import type { Catalog } from "../../services/Catalog.js"
import type { ObjectWriter } from "../../services/ObjectWriter.js"
import type { Problems } from "../../services/Problems.js"

/** Runs KubernetesWatchTriggers. */
export type WatchLayer = Layer.Layer<never, ConfigError, CallQueue | Catalog | ObjectWriter | Problems>

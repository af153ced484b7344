import { join } from "node:path"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { STATE_FOLDER } from "../../domain/specs/code.js"
import type { CallQueue } from "../../services/CallQueue.js"
import type { Problems } from "../../services/Problems.js"
import { Project } from "../../services/Project.js"
import { PgBossCallQueue } from "../calls/PgBossCallQueue.js"

/** The queue in the project's root, which its first call opens. */
export const ProjectQueue: Layer.Layer<CallQueue, ConfigError, Project | Problems> = Layer.unwrapEffect(
  Effect.map(Project, ({ currentRoot }) =>
    PgBossCallQueue({ folder: () => join(currentRoot(), STATE_FOLDER, "queue"), lazy: true })
  )
)

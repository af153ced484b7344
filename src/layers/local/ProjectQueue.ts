import { join } from "node:path"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { STATE_FOLDER } from "../../domain/specs/code.js"
import type { CallQueue } from "../../services/CallQueue.js"
import type { Problems } from "../../services/Problems.js"
import { Project } from "../../services/Project.js"
import { PgBossCallQueue } from "../calls/PgBossCallQueue.js"

/** The queue in the project's root, or with no project in the working folder. It is opened by its first call. */
export const ProjectQueue: Layer.Layer<CallQueue, ConfigError, Problems> = Layer.unwrapEffect(
  Effect.map(Effect.serviceOption(Project), (project) =>
    PgBossCallQueue({
      folder: join(project._tag === "Some" ? project.value.root : ".", STATE_FOLDER, "queue"),
      lazy: true
    })
  )
)

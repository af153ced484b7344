import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { describeRef } from "../../domain/objects/schemas.js"
import { Catalog } from "../../services/Catalog.js"
import { Problems } from "../../services/Problems.js"
import { read } from "../../services/settings/Setting.js"
import { workerClientSettings } from "../../services/settings/worker.js"

const OFF =
  "is asynchronous, and gets 501 while there is no worker: set the chart's worker.enabled=true, or give --worker-url to the routers and the executor"

/** With no worker, each trigger that needs one is a problem. */
export const WorkerOff = Layer.scopedDiscard(
  Effect.gen(function* () {
    if ((yield* read(workerClientSettings)).workerUrl !== undefined) return
    const problems = yield* Problems
    yield* (yield* Catalog).subscribe((changes) => {
      for (const { ref, after } of changes) {
        if (ref.kind !== "HTTPTrigger") continue
        const waits = after?.kind === "HTTPTrigger" && after.spec.invocationMode === "async"
        problems.set(`worker ${describeRef(ref)}`, waits ? [{ ...ref, message: OFF, severity: "warning" }] : [])
      }
    })
  })
)

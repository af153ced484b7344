/** `spec.invocation` of a Function, as on Fission's main branch: how its asynchronous calls are run. */
import * as Schema from "effect/Schema"
import { goDurationMs } from "../util/goDuration.js"

const WEEK_MS = 168 * 3_600_000

/** Descriptions finish the sentence "… must be". */
export const CallDuration = Schema.String.pipe(
  Schema.filter((text) => goDurationMs(text) <= WEEK_MS, {
    description: "a duration of at most 168h, such as 500ms, 30s or 1h30m",
    jsonSchema: {}
  })
)

export const ATTEMPTS_MAX = 100

const Name = Schema.String.pipe(Schema.nonEmptyString({ description: "a name" }))

const Destination = Schema.Struct({
  function: Schema.optional(Schema.Struct({ type: Schema.optional(Schema.Literal("name")), name: Name })),
  topic: Schema.optional(
    Schema.Struct({ messageQueueType: Schema.optional(Schema.String), topic: Schema.optional(Schema.String) })
  )
})

/** As in Go, zero means the default. */
export const InvocationSpec = Schema.Struct({
  retry: Schema.optional(
    Schema.Struct({
      maxAttempts: Schema.optional(
        Schema.Int.annotations({ description: "a whole number" }).pipe(
          Schema.between(0, ATTEMPTS_MAX, { description: `from 1 to ${ATTEMPTS_MAX}` })
        )
      ),
      backoffBase: Schema.optional(CallDuration),
      backoffCap: Schema.optional(CallDuration),
      jitter: Schema.optional(Schema.Boolean)
    })
  ),
  maxAge: Schema.optional(CallDuration),
  onSuccess: Schema.optional(Destination),
  onFailure: Schema.optional(Destination)
})
export type InvocationSpec = typeof InvocationSpec.Type

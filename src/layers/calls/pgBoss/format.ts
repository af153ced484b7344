import * as Effect from "effect/Effect"
import { QueueUnavailable } from "../../../domain/calls/call.js"

/** Names all that is stored: our JSON and tables, pg-boss's schema and, in a folder, PostgreSQL's major version. */
export const FORMAT = "1"

export const checkFormat = (found: string): Effect.Effect<void, QueueUnavailable> =>
  found === FORMAT
    ? Effect.void
    : new QueueUnavailable({
        message: `it has format ${JSON.stringify(found.slice(0, 20))}, and this release reads format ${FORMAT}: use the release that wrote it, or a later one`
      })

import * as Data from "effect/Data"
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { type CatalogObject, type Kind, schemas } from "./objects.js"

/** Something wrong or doubtful in one field. */
export interface Finding {
  /** The keys as the author spelled them. */
  readonly path: ReadonlyArray<string | number>
  readonly message: string
}

export class InvalidObject extends Data.TaggedError("InvalidObject")<{
  readonly findings: ReadonlyArray<Finding>
  readonly message: string
}> {}

export interface Decoded {
  readonly object: CatalogObject
  readonly warnings: ReadonlyArray<Finding>
}

/** Reads an object of the given kind as Fission's CLI, the API server or a person wrote it. */
export const decodeObject = (kind: Kind, raw: unknown): Either.Either<Decoded, InvalidObject> =>
  Either.mapBoth(
    Schema.decodeUnknownEither(schemas[kind] as unknown as Schema.Schema<CatalogObject, unknown>)({
      ...(raw as object),
      kind
    }),
    {
      onRight: (object) => ({ object, warnings: [] }),
      onLeft: (error) => new InvalidObject({ findings: [], message: ParseResult.TreeFormatter.formatErrorSync(error) })
    }
  )

import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { httpStatus } from "../httpStatus.js"
import { type FieldPath, type Finding, findingAt, type Lenient, lenient } from "./lenient.js"
import { type CatalogObject, type Kind, kinds } from "./schemas.js"
import { isMapping, show } from "./scalars.js"
import { variableFaults } from "./variables.js"

export type { Finding }

const finding: Schema.Schema<Finding> = Schema.Struct({
  path: Schema.Array(Schema.Union(Schema.String, Schema.Number)),
  message: Schema.String
})

export class InvalidObject extends Schema.TaggedError<InvalidObject>()(
  "InvalidObject",
  { findings: Schema.Array(finding), message: Schema.String },
  httpStatus(400)
) {}

export interface Decoded {
  readonly object: CatalogObject
  readonly warnings: ReadonlyArray<Finding>
}

const metadata = [
  "generateName",
  "selfLink",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "ownerReferences",
  "finalizers",
  "managedFields",
  "clusterName"
]

const readers = Record.map(kinds, ({ schema, unread }): Lenient<CatalogObject> =>
  lenient(schema, { "": ["apiVersion"], status: ["observedGeneration"], metadata, ...unread })
)

export const isLabel = (name: string): boolean => name.length <= 63 && /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(name)
export const isSubdomain = (name: string): boolean =>
  name.length <= 253 && /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/.test(name) && !/\.[-.]|-\./.test(name)
const isWord = (text: string): boolean => /^(?=.{1,63}$)[a-z0-9]([-.\w]*[a-z0-9])?$/i.test(text)
/** As under `metadata.labels`. */
export const isClusterLabel = (key: string, value: string): boolean =>
  isWord(key.replace(/^[-a-z0-9.]+\//, "")) && (value === "" || isWord(value))
/** Keys become file names. */
const isDataKey = (key: string): boolean => /^(?!\.$|\.\.)[-.\w]{1,253}$/.test(key)
const isBase64 = (text: string): boolean => {
  const digits = text.replace(/[\s=]+/g, "")
  return !/[^A-Za-z0-9+/]/.test(digits) && digits.length % 4 !== 1 && !/=\s*[^\s=]/.test(text)
}

/** What the API server refuses, beyond the types of fields. */
function* faultsOf(object: CatalogObject): Iterable<Finding> {
  const { name, namespace } = object.metadata
  const rule = "lower-case letters, digits and -, with a letter or digit at each end"
  if (!isSubdomain(name)) yield findingAt(["metadata", "name"], `must be at most 253 ${rule}, not ${show(name)}`)
  if (!isLabel(namespace)) {
    yield findingAt(["metadata", "namespace"], `must be at most 63 ${rule}, not ${show(namespace)}`)
  }
  if (object.kind === "Package") {
    for (const archive of ["deployment", "source"] as const) {
      if (!isBase64(object.spec[archive].literal)) yield findingAt(["spec", archive, "literal"], "must be base64")
    }
  } else if (object.kind === "Function") {
    yield* variableFaults(object.spec)
  } else if (object.kind === "Secret") {
    yield* dataFaults("data", object.data, "stringData")
    yield* dataFaults("stringData", object.stringData)
  } else if (object.kind === "ConfigMap") {
    yield* dataFaults("data", object.data)
    yield* dataFaults("binaryData", object.binaryData, "data")
  }
}

/** A field that has a plain twin holds base64. */
function* dataFaults(field: string, data: Readonly<Record<string, string>>, plainTwin?: string): Iterable<Finding> {
  for (const [key, value] of Object.entries(data)) {
    const path: FieldPath = [field, key]
    if (!isDataKey(key)) yield findingAt(path, "is no valid key: use letters, digits, -, _ and ., with no .. in front")
    if (plainTwin !== undefined && !isBase64(value)) {
      yield findingAt(path, `must be base64; plain text goes under ${plainTwin}`)
    }
  }
}

/** The items of a list from the API server name no kind. */
const withKind = (kind: Kind, raw: unknown): unknown => {
  if (!isMapping(raw) || raw["kind"] === kind) return raw
  return { ...Object.fromEntries(Object.entries(raw).filter(([key]) => key.toLowerCase() !== "kind")), kind }
}

/** Reads an object of the given kind as Fission's CLI, the API server or a person wrote it. */
export const decodeObject = (kind: Kind, raw: unknown): Either.Either<Decoded, InvalidObject> => {
  const { value: object, errors, warnings } = readers[kind].read(withKind(kind, raw))
  const findings = errors.length > 0 ? errors : [...faultsOf(object)]
  return findings.length === 0
    ? Either.right({ object, warnings })
    : Either.left(new InvalidObject({ findings, message: findings.map(({ message }) => message).join("; ") }))
}

/** An object that decodes, as its author wrote it but with the API's field names and types. */
export const tidyObject = (kind: Kind, raw: unknown): unknown => readers[kind].tidy(withKind(kind, raw))

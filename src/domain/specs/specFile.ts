/** What one spec file holds. */
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { decodeObject } from "../objects/decode.js"
import { type FieldPath, type Finding, findingAt, lenient } from "../objects/lenient.js"
import { nearest } from "../util/nearest.js"
import { type CatalogObject, isKind, type Kind, kindNames, kinds } from "../objects/schemas.js"
import { asText, isMapping, show } from "../objects/scalars.js"
import type { Problem } from "../observe/status.js"
import type { Handler } from "./starter.js"
import type { Steps } from "./syntax.js"
import { textOf } from "./text.js"
import { fieldOf, readYaml, type YamlDocument } from "./yaml.js"

const ArchiveUploadSpec = Schema.Struct({
  name: Schema.String,
  rootdir: Schema.optionalWith(Schema.String, { default: () => "" }),
  include: Schema.Array(Schema.String),
  exclude: Schema.optionalWith(Schema.Array(Schema.String), { default: () => [] })
})

/** The code of the Function that has the archive's name. */
export interface HandlerUpload extends Handler {
  readonly namespace: string
  /** Node.js packages to leave out of the bundle. */
  readonly external: ReadonlyArray<string>
  /** The image that its Environment gets if it needs a build, if not the default. */
  readonly builderImage?: string | undefined
}

/** With a `handler`, which no spec file can give, it packs that and what it needs, besides `include`. */
export type ArchiveUploadSpec = typeof ArchiveUploadSpec.Type & { readonly handler?: HandlerUpload }
const archiveReader = lenient(ArchiveUploadSpec, { "": ["kind", "apiVersion"] })

/** Which object a problem is about, and where that is written. */
export interface Origin {
  readonly kind: string
  readonly namespace: string
  readonly name: string
  readonly file?: string
  readonly lineOf?: (path: FieldPath) => number
  /** Nobody wrote it, so an object of the same name takes its place. */
  readonly isDefault?: boolean
}

export interface Entry<A> extends Origin {
  readonly value: A
  readonly raw: unknown
}

export const keyOf = ({ kind, namespace, name }: Origin): string => `${kind} ${namespace}/${name}`

export const countKinds = (objects: ReadonlyArray<Origin>): ReadonlyMap<string, number> =>
  objects.reduce((counts, { kind }) => counts.set(kind, (counts.get(kind) ?? 0) + 1), new Map<string, number>())

export const problemAt = (origin: Origin, { path, message }: Finding, severity?: "warning"): Problem => ({
  kind: origin.kind,
  namespace: origin.namespace,
  name: origin.name,
  message,
  ...(severity && { severity }),
  ...(origin.file !== undefined && { file: origin.file }),
  ...(origin.lineOf && { line: origin.lineOf(path) })
})

/** A problem of a file, or of a place in it, that belongs to no object. */
export const fileProblem = (file: string, message: string, more: Partial<Problem> = {}): Problem => ({
  kind: "File",
  namespace: "",
  name: "",
  file,
  message,
  ...more
})

export interface Specs {
  readonly objects: Array<Entry<CatalogObject>>
  readonly archives: Array<Entry<ArchiveUploadSpec>>
  /** Objects of the kinds that we ignore. */
  readonly others: Array<Entry<undefined>>
  readonly problems: Array<Problem>
}

export const noSpecs = (...problems: Array<Problem>): Specs => ({ objects: [], archives: [], others: [], problems })

const KNOWN_KINDS = [...kindNames, "ArchiveUploadSpec", "DeploymentConfig", "List"]

/** A misspelt kind would otherwise pass for one that we ignore. Another API group may have kinds of any name. */
const kindMeant = (kind: string, apiVersion: string): string | undefined => {
  if (KNOWN_KINDS.includes(kind) || !/^(|v1|fission\.io\/.*)$/.test(apiVersion)) return undefined
  const letters = kind.normalize("NFKC").replace(/\P{L}/gu, "")
  const meant = nearest(letters, KNOWN_KINDS)
  return meant !== undefined && Math.abs(meant.length - letters.length) <= 2 ? meant : undefined
}

const textAt = (value: unknown, ...path: ReadonlyArray<string>): string => asText(path.reduce(fieldOf, value)) ?? ""

/** Names an object even when it does not decode. */
export const originOf = (kind: string, raw: unknown): Origin =>
  kind === "ArchiveUploadSpec"
    ? { kind, namespace: "", name: textAt(raw, "name") }
    : { kind, namespace: textAt(raw, "metadata", "namespace") || "default", name: textAt(raw, "metadata", "name") }

/** For one object, and for one file. */
export const FINDINGS_MAX = 100
const PROBLEMS_MAX = 100_000
const LINES_MAX = 1_000_000

const reporter =
  (specs: Specs, origin: Origin) =>
  (findings: ReadonlyArray<Finding>, severity?: "warning"): void => {
    for (const finding of findings.slice(0, FINDINGS_MAX)) specs.problems.push(problemAt(origin, finding, severity))
  }

export const addObject = (specs: Specs, kind: Kind, origin: Origin, raw: unknown): void => {
  const decoded = decodeObject(kind, raw)
  if (Either.isLeft(decoded)) return reporter(specs, origin)(decoded.left.findings)
  reporter(specs, origin)(decoded.right.warnings, "warning")
  specs.objects.push({ ...origin, value: decoded.right.object, raw })
}

/** Adds one document, or one item of a list of the kind `listed`. */
export function* addDocument(specs: Specs, file: string, document: YamlDocument, listed = ""): Steps<void> {
  const { value: raw, lineOf } = document
  yield
  if (raw === null || specs.problems.length > PROBLEMS_MAX) return
  const kind = textAt(raw, "kind") || listed
  const apiVersion = textAt(raw, "apiVersion")
  const origin = { ...originOf(kind, raw), file, lineOf }
  const report = reporter(specs, origin)
  const items = fieldOf(raw, "items")

  if (kind === "") {
    // Other tools' files may lie in the folder too.
    const meant = !isMapping(raw) || fieldOf(raw, "metadata") !== undefined || apiVersion.startsWith("fission.io/")
    const message = isMapping(raw) ? "the document has no kind" : "the document must be a mapping with a kind"
    specs.problems.push(fileProblem(file, message, { line: lineOf([]), severity: meant ? "error" : "warning" }))
  } else if (kind.endsWith("List") && Array.isArray(items)) {
    for (const [index, value] of items.entries()) {
      yield* addDocument(specs, file, { value, lineOf: (path) => lineOf(["items", index, ...path]) }, kind.slice(0, -4))
    }
  } else if (kind === "List") {
    if (items != null) report([findingAt(["items"], "must be a list")])
  } else if (kind === "ArchiveUploadSpec") {
    const { value, errors, warnings } = archiveReader.read(raw)
    report(errors)
    report(warnings, "warning")
    if (errors.length === 0) specs.archives.push({ ...origin, value, raw })
  } else if (isKind(kind) && (apiVersion === "" || apiVersion === kinds[kind].apiVersion)) {
    addObject(specs, kind, origin, raw)
  } else if (isKind(kind) && /fission|^[^/]*$/i.test(apiVersion)) {
    report([findingAt(["apiVersion"], `must be ${kinds[kind].apiVersion}, not ${show(apiVersion)}`)])
  } else if (kind !== "DeploymentConfig" || origin.name !== "") {
    const meant = kindMeant(kind, apiVersion)
    if (meant !== undefined) report([findingAt(["kind"], `${show(kind)} is unknown; did you mean ${meant}?`)])
    else specs.others.push({ ...origin, value: undefined, raw })
  }
}

const hasTooManyLines = (bytes: Uint8Array): boolean =>
  [0x0a, 0x0d].some((end) => {
    let lines = 0
    for (let at = bytes.indexOf(end); at >= 0 && lines <= LINES_MAX; at = bytes.indexOf(end, at + 1)) lines++
    return lines > LINES_MAX
  })

/** Has `add` read each document of a YAML file, and reports what is wrong with the file itself. */
export function* readDocuments(
  file: string,
  bytes: Uint8Array,
  sizeMax: number,
  add: (specs: Specs, document: YamlDocument) => Steps<void>
): Steps<Specs> {
  if (hasTooManyLines(bytes)) return noSpecs(fileProblem(file, `the file has more than ${LINES_MAX} lines; split it`))
  const { text, guessed } = textOf(bytes)
  if (text.includes("\0")) return noSpecs(fileProblem(file, "the file is binary, not text in UTF-8 or UTF-16"))
  const specs = noSpecs()
  if (guessed) {
    specs.problems.push(
      fileProblem(file, "the file is not UTF-8, and is read as Windows-1252", { severity: "warning" })
    )
  }
  yield* readYaml(text, sizeMax, function* (document) {
    if (Either.isRight(document)) return yield* add(specs, document.right)
    if (specs.problems.length > PROBLEMS_MAX) return yield
    yield void specs.problems.push(fileProblem(file, document.left.message, { line: document.left.line }))
  })
  if (specs.problems.length <= PROBLEMS_MAX) return specs
  const cause = `the file has more than ${PROBLEMS_MAX} problems, of which the first are listed; the rest is not read`
  return { ...specs, problems: [...specs.problems.slice(0, FINDINGS_MAX), fileProblem(file, cause)] }
}

export const readSpecFile = (file: string, bytes: Uint8Array, sizeMax: number): Steps<Specs> =>
  readDocuments(file, bytes, sizeMax, (specs, document) => addDocument(specs, file, document))

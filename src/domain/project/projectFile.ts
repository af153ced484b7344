/** Reads `effission.yaml` into the entries that a spec file would give. */
import * as Either from "effect/Either"
import { isLabel } from "../objects/decode.js"
import { type Finding, findingAt, lenient } from "../objects/lenient.js"
import { isMapping, show } from "../objects/scalars.js"
import { addObject, fileProblem, FINDINGS_MAX, noSpecs, originOf, readDocuments } from "../specs/specFile.js"
import type { Origin, Specs } from "../specs/specFile.js"
import type { Steps } from "../specs/syntax.js"
import type { YamlDocument } from "../specs/yaml.js"
import { type Expanded, expandFunction, type SecretVariable, secretNameOf } from "./expand.js"
import { ProjectFile } from "./schema.js"

/** The Secret that one function's `secrets` refer to. */
export interface SecretNeed extends Origin {
  readonly variables: ReadonlyArray<SecretVariable>
}

interface Heading {
  readonly name?: string | undefined
  readonly namespace?: string
  readonly secrets: ReadonlyArray<SecretNeed>
}

export interface ProjectSpecs extends Specs, Heading {}

const reader = lenient(ProjectFile, { "": ["$schema"] })

const isAt = (key: string, { path }: Finding): boolean => String(path[0]).toLowerCase() === key

/** As in Compose, a key that starts with `x-` is a place for anchors. */
const isAnchorPlace = ({ path }: Finding): boolean => path.length === 1 && String(path[0]).startsWith("x-")

/** A fault in one function leaves the others as they are. Any other fault leaves out all. */
function* addProject(specs: Specs, file: string, { value: raw, lineOf }: YamlDocument): Steps<Heading> {
  const report = (findings: ReadonlyArray<Finding>, severity?: "warning"): void => {
    for (const { path, message } of findings.slice(0, FINDINGS_MAX)) {
      specs.problems.push(fileProblem(file, message, { line: lineOf(path), ...(severity && { severity }) }))
    }
  }
  if (!isMapping(raw)) {
    report([{ path: [], message: `the file must be a mapping with the key functions, not ${show(raw)}` }])
    return { secrets: [] }
  }
  const { value: project, errors, warnings } = reader.read(raw)
  // A misspelt `route` or `secrets` would serve something other than what was meant.
  const faults = [...errors, ...warnings.filter((it) => !isAnchorPlace(it))]
  const { namespace = "default", functions = {} } = project
  if (!isLabel(namespace)) {
    faults.push(findingAt(["namespace"], `must be at most 63 lower-case letters, digits and -, not ${show(namespace)}`))
  }
  report(faults)
  if (faults.some((it) => !isAt("functions", it) || it.path.length === 1)) return { secrets: [] }
  if (Object.keys(functions).length === 0)
    report([findingAt(["functions"], "is empty; `effission add` adds one")], "warning")

  const faulty = new Set(faults.map(({ path }) => path[1]))
  const environments = new Set<string>()
  const secrets: Array<SecretNeed> = []
  const add = ({ manifest, sourceOf }: Expanded, isDefault = false): void => {
    const origin: Origin = { ...originOf(manifest.kind, manifest), file, lineOf: (path) => lineOf(sourceOf(path)) }
    addObject(specs, manifest.kind, { ...origin, isDefault }, manifest)
  }
  for (const [name, fn] of Object.entries(functions)) {
    yield
    if (faulty.has(name)) continue
    const expansion = expandFunction(name, fn, project)
    if (Either.isLeft(expansion)) {
      report(expansion.left)
      continue
    }
    const { code, objects, secrets: variables } = expansion.right
    if (variables.length > 0)
      secrets.push({ kind: "Secret", namespace, name: secretNameOf(name), file, lineOf, variables })
    if (code === undefined) {
      for (const object of objects) add(object)
      continue
    }
    const { handler, include, external, environment } = code
    const pool = environment.manifest.metadata.name
    const [runtime, builderImage] = [project.runtimes?.[handler.language], project.builders?.[handler.language]]
    if (!environments.has(pool)) add(environment, !fn.resources && !runtime && !builderImage)
    environments.add(pool)
    for (const object of objects) add(object)
    specs.archives.push({
      kind: "ArchiveUploadSpec",
      namespace: "",
      name,
      file,
      raw: undefined,
      lineOf: (path) => lineOf(["functions", name, ...path]),
      value: { name, rootdir: "", include, exclude: [], handler: { ...handler, namespace, external, builderImage } }
    })
  }
  return { name: project.name, namespace, secrets }
}

export function* readProjectFile(file: string, bytes: Uint8Array, sizeMax: number): Steps<ProjectSpecs> {
  let heading: Heading | undefined
  const specs = yield* readDocuments(file, bytes, sizeMax, function* (into, document) {
    if (document.value === null) return
    if (heading === undefined) heading = yield* addProject(into, file, document)
    else
      into.problems.push(fileProblem(file, "a project file is one document; remove ---", { line: document.lineOf([]) }))
  })
  if (heading === undefined && specs.problems.length === 0) {
    return { ...noSpecs(fileProblem(file, "the file is empty; `effission add` adds a function")), secrets: [] }
  }
  // What a key that appears twice suggests in a spec file does not hold here.
  const problems = specs.problems.map((it) => ({ ...it, message: it.message.replace("; is a --- line missing?", "") }))
  return { ...specs, problems, secrets: [], ...heading }
}

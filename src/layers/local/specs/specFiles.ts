/** Finds and reads the spec files of a location. */
import { readFileSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import ignore from "ignore"
import { DEPENDENCY_FOLDERS, isEditorLitter } from "../../../domain/specs/code.js"
import { addDocument, fileProblem, noSpecs, readSpecFile, type Specs } from "../../../domain/specs/specFile.js"
import { entrypointOf, functionNameOf, type Language, starterManifests } from "../../../domain/specs/starter.js"
import { textOf } from "../../../domain/specs/text.js"
import { causeOf, type Notice, type Pause, shown, statOf, walk } from "./files.js"
import { escapeGlob } from "./glob.js"
import { isSpecFile, type Location } from "./location.js"

export interface SpecFile {
  /** What `specs` was made from: the file's bytes, or why there are none. */
  readonly source: Buffer
  readonly specs: Specs
}

/** By the path that messages show. */
export type SpecFiles = ReadonlyMap<string, SpecFile>

export interface SpecScan {
  readonly pause: Pause
  readonly notice: Notice
  readonly specBytesMax: number
  /** Where a function file that is given on its own is served. */
  readonly routeOf: (functionName: string) => string
}

const IGNORE_FILE = ".specignore"
const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]

const faulty = (file: string, cause: string): SpecFile => ({
  source: Buffer.from(cause),
  specs: noSpecs(fileProblem(file, cause.replace(`${file}: `, "")))
})

const madeUp = (path: string, language: Language, { routeOf, specBytesMax }: SpecScan): SpecFile => {
  const name = functionNameOf(path)
  const code = language === "php" && (statOf(path)?.size ?? Infinity) < specBytesMax ? readFileSync(path, "utf8") : ""
  const entrypoint = entrypointOf(language, basename(path), code)
  const include = escapeGlob(basename(path))
  const { environment, own } = starterManifests({
    name,
    language,
    include,
    entrypoint,
    route: routeOf(name),
    methods: METHODS
  })
  const specs = noSpecs()
  for (const value of [environment, ...own]) addDocument(specs, shown(path), { value, lineOf: () => 1 })
  return { source: Buffer.from(entrypoint), specs }
}

/** A file whose bytes are those of `known` is not parsed again. */
export const readSpecFiles = async (
  { path, language }: Location,
  scan: SpecScan,
  known: SpecFiles
): Promise<SpecFiles> => {
  const files = new Map<string, SpecFile>()
  const attempt = (at: string, read: (file: string) => SpecFile): void => {
    const file = shown(at)
    try {
      files.set(file, read(file))
    } catch (error) {
      files.set(file, faulty(file, causeOf(error)))
    }
  }
  scan.notice(dirname(path), (name) => name === basename(path))
  if (language !== undefined) {
    attempt(path, () => madeUp(path, language, scan))
    return files
  }

  try {
    const rules = join(path, IGNORE_FILE)
    const ignored = ignore({ ignorecase: false, allowRelativePaths: true })
    if (statOf(rules)?.isFile()) ignored.add(textOf(readFileSync(rules)).text)
    await walk(path, scan.pause, (at, stats) => {
      const name = basename(at)
      const folder = stats.isDirectory()
      if (at !== path) {
        if (folder ? name.startsWith(".") || DEPENDENCY_FOLDERS.has(name) : !isSpecFile(name)) return false
        if (isEditorLitter(name) || ignored.ignores(at.slice(path.length + 1) + (folder ? "/" : ""))) return false
      }
      if (folder) scan.notice(at, (child) => isSpecFile(child) || child === IGNORE_FILE || !child.includes("."))
      else {
        attempt(at, (file) => {
          if (stats.size > scan.specBytesMax) {
            return faulty(file, `the file has ${stats.size} bytes; --spec-file-max allows ${scan.specBytesMax}`)
          }
          const source = readFileSync(at)
          const before = known.get(file)
          return before?.source.equals(source)
            ? before
            : { source, specs: readSpecFile(file, source, scan.specBytesMax) }
        })
      }
      return true
    })
  } catch (error) {
    // What the walk did not reach may still be there.
    return new Map([...known, ...files, [shown(path), faulty(shown(path), causeOf(error))]])
  }
  if (files.size === 0)
    files.set(shown(path), faulty(shown(path), "no *.yaml or *.yml file is here; `effission init` writes some"))
  return files
}

import { accessSync, constants, existsSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import { FUNCTION_EXTENSIONS, type Language, languageOf } from "../../../domain/specs/starter.js"
import { causeOf, FileFault, statOf } from "./files.js"

export class SpecsUnreadable extends Data.TaggedError("SpecsUnreadable")<{ readonly message: string }> {}

/** What a command's PATH stands for. */
export interface Location {
  /** The spec folder, a spec file or a function file. */
  readonly path: string
  /** What globs are relative to. */
  readonly root: string
  /** PATH had no `specs` folder in it, so it was taken for one. */
  readonly isGuess?: boolean
  /** Set for a function file. */
  readonly language?: Language
}

export const isSpecFile = (name: string): boolean => /\.ya?ml$/i.test(name)

const locationOf = (given: string): Location => {
  const path = resolve(given)
  const stats = statOf(path)
  if (stats === undefined) throw new FileFault(`${given}: no such file or folder`)
  accessSync(path, constants.R_OK)
  if (stats.isDirectory()) {
    const specs = join(path, "specs")
    return statOf(specs)?.isDirectory() ? { path: specs, root: path } : { path, root: dirname(path), isGuess: true }
  }
  const language = languageOf(path)
  if (stats.isFile() && language !== undefined) return { path, root: dirname(path), language }
  if (stats.isFile() && isSpecFile(path)) return { path, root: dirname(dirname(path)) }
  throw new FileFault(`${given} is no spec folder, spec file or function file (${FUNCTION_EXTENSIONS.join(", ")})`)
}

/** A `specs` folder that appears later, as with `init`, shows that PATH was the project's root after all. */
export const currentOf = (location: Location): Location => {
  const path = join(location.path, "specs")
  return location.isGuess && existsSync(`${path}/`) ? { path, root: location.path } : location
}

export const locate = (path: string): Effect.Effect<Location, SpecsUnreadable> =>
  Effect.try({ try: () => locationOf(path), catch: (error) => new SpecsUnreadable({ message: causeOf(error) }) })

import { existsSync } from "node:fs"
import { dirname, join } from "node:path"
import type { SourceOf } from "../../../services/Project.js"

/** What fetch-and-load may call the code, and then a place in it as Node.js, Python or PHP words one. */
const PLACE = String.raw`(?:deployarchive|user)(?:\.mjs)?(?:/([^:"\n]+?))?(?=:\d|", line \d| on line \d|\(\d+\))`

/** Rewrites the places in a stack trace from the pod's copy of the code to the files that the user edits. */
export const withSourcePaths = (codeDir: string, sourceOf: SourceOf): ((text: string) => string) => {
  const places = new RegExp(`(?:file://)?${codeDir.replace(/[^\w/]/g, "\\$&")}/${PLACE}`, "g")
  return (text) => (text.includes(codeDir) ? text.replace(places, (whole, name = "") => sourceOf(name) ?? whole) : text)
}

/** A runtime words a failure to load as `file:line: cause`, with the file named from the top of the package. */
export const withSourcePlace = (cause: string, sourceOf: SourceOf): string =>
  cause.replace(
    /^(?:(?:deployarchive|user)(?:\.mjs)?(?=:| exports | has no | called exit )|([^:\n]+)(?=:))/,
    (whole, name = "") => sourceOf(name) ?? whole
  )

const NOT_FOUND =
  /^([^:\n]+)(?::\d+)?: (?:missing dependency "([^"]+)": install it|\w*Error: Cannot find module '(\.[^']+)'|.*Failed opening required '([^']+)')/

/** A module that lies beside the user's file needs packing, not installing. `cause` begins with that file. */
export const withUnpackedHint = (cause: string): string => {
  const [, file = "", ...names] = NOT_FOUND.exec(cause) ?? []
  const name = names.find(Boolean)
  if (name === undefined || !existsSync(file)) return cause
  const beside = ["", ".js", ".py"].map((extension) => join(dirname(file), name + extension)).find(existsSync)
  return beside === undefined ? cause : `${cause}; ${beside} is not packed: add it to an ArchiveUploadSpec's include`
}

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

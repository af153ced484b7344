/**
 * Go's `filepath.Glob`, which Fission's CLI uses. Glob libraries differ from it in ways that change what is packed:
 * here `*` matches a leading dot, `**` is no more than `*`, and braces and parentheses are plain text.
 */
import { join } from "node:path"
import { isEditorLitter } from "../../../domain/specs/code.js"
import { FileFault, namesIn, type Notice, statOf } from "./files.js"

const TOKEN = /\*+|\?|\[(\^?)((?:\\.|[^\]\\])+)\]|\\(.)|[^[\\]/suy

const literal = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`

const matcherOf = (segment: string): RegExp => {
  let source = ""
  TOKEN.lastIndex = 0
  try {
    while (TOKEN.lastIndex < segment.length) {
      const [token, negated, members, escaped] = TOKEN.exec(segment) ?? []
      if (token === undefined) throw new SyntaxError()
      if (members !== undefined) {
        source += `[${negated}${members.replace(/\\(.)|[^-]/gsu, (plain, quoted?: string) => literal(quoted ?? plain))}]`
      } else source += token.startsWith("*") ? ".*" : token === "?" ? "." : literal(escaped ?? token)
    }
    return new RegExp(`^${source}$`, "su")
  } catch {
    throw new FileFault(`${segment} is not a valid pattern`)
  }
}

export const escapeGlob = (name: string): string => name.replace(/[*?[\\]/g, "\\$&")

/** The paths that match, in a fixed order. `root` is plain text, and a leading `/` of the pattern means `root`. */
export const glob = (root: string, pattern: string, notice: Notice): Array<string> =>
  pattern.split("/").reduce(
    (folders, segment) => {
      if (/^\.{0,2}$/.test(segment)) return folders.map((folder) => join(folder, segment))
      const matcher = /[*?[\\]/.test(segment) ? matcherOf(segment) : undefined
      const matches = (name: string) => (matcher ? matcher.test(name) && !isEditorLitter(name) : name === segment)
      return folders.flatMap((folder) => {
        if (!statOf(folder)?.isDirectory()) return []
        notice(folder, matches)
        const names = matcher ? namesIn(folder).filter(matches) : [segment]
        return names.map((name) => join(folder, name)).filter(statOf)
      })
    },
    [root]
  )

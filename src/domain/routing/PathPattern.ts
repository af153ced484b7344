import * as Either from "effect/Either"
import {
  compileParts,
  compileSegment,
  INNER_SLASH,
  isVariable,
  type Matcher,
  parseTemplate,
  type Part,
  staysInSegment
} from "./template.js"

/** A compiled `relativeurl` or `prefix`. */
export interface PathPattern {
  /** One for each leading segment: its text, or a test of it. The route table indexes these. */
  readonly steps: ReadonlyArray<string | Matcher>
  /** Tests the rest of the path, from the first variable that may span segments. */
  readonly tail: Matcher | undefined
  /** Whether more segments follow the steps. */
  readonly open: boolean
  readonly names: ReadonlyArray<string>
  /** Equal for patterns that differ only in the names of their variables. */
  readonly shape: string
}

const splitAtSlashes = (parts: ReadonlyArray<Part>): Array<Array<Part>> => {
  const segments: Array<Array<Part>> = [[]]
  for (const part of parts) {
    const pieces = isVariable(part) ? [part] : part.split("/")
    pieces.forEach((piece, at) => {
      if (at > 0) segments.push([])
      if (piece !== "") segments.at(-1)?.push(piece)
    })
  }
  return segments.slice(1)
}

/** The template starts with a slash. A prefix ends with one, and matches whatever follows. */
export const compilePath = (template: string, prefix: boolean): Either.Either<PathPattern, string> =>
  Either.gen(function* () {
    const parts = yield* parseTemplate(template)
    const segments = splitAtSlashes(parts)
    const spanning = segments.findIndex((segment) => !segment.filter(isVariable).every(staysInSegment))
    const indexed = segments.slice(0, spanning >= 0 ? spanning : prefix ? -1 : undefined)
    const rest = segments.slice(indexed.length).flatMap((segment, at) => (at > 0 ? ["/", ...segment] : segment))
    return {
      steps: yield* Either.all(
        indexed.map((segment): Either.Either<string | Matcher, string> =>
          segment.some(isVariable) ? compileSegment(segment) : Either.right(segment.join(""))
        )
      ),
      tail: spanning < 0 ? undefined : yield* compileParts(rest, { open: prefix }),
      open: prefix || spanning >= 0,
      names: parts.filter(isVariable).map(({ name }) => name),
      shape: parts.map((part) => (isVariable(part) ? `{${part.regex}}` : part)).join("")
    }
  })

const hideSlashes = (segment: string): string =>
  segment.includes("/") ? segment.replaceAll("/", INNER_SLASH) : segment

/** Finishes a match whose literal steps and number of segments the route table has checked. */
export const capture = (
  { steps, tail }: PathPattern,
  segments: ReadonlyArray<string>,
  values: Array<string>
): boolean =>
  steps.every((step, at) => typeof step === "string" || step(hideSlashes(segments[at] as string), values)) &&
  (tail === undefined || tail(segments.slice(steps.length).map(hideSlashes).join("/"), values))

/** Request targets. A path is split before it is decoded, so `%2F` stays inside its segment. */

export interface Target {
  /** From an absolute URL, where it overrules the Host header. */
  readonly authority: string | undefined
  /** As sent. */
  readonly path: string
  /** As sent, with its `?`; or empty. */
  readonly query: string
  /** Decoded. A trailing slash gives an empty last one. */
  readonly segments: ReadonlyArray<string>
  /** False if it has an empty, `.` or `..` segment. */
  readonly clean: boolean
}

const needsDecoding = /[^!"$-$&-~]/
const malformed = /%(?![\da-f]{2})|#|[^!-~\x80-\xff]/i

const unescapeBytes = (text: string): string =>
  text.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)))

const decode = (segment: string): string => Buffer.from(unescapeBytes(segment), "latin1").toString()

export const percentEncode = (character: string): string =>
  `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`

/** Several times as fast as `split` for the few segments of a path. */
const segmentsOf = (path: string): Array<string> => {
  const segments: Array<string> = []
  let from = 1
  for (let to = path.indexOf("/", 1); to >= 0; to = path.indexOf("/", from)) {
    segments.push(path.slice(from, to))
    from = to + 1
  }
  segments.push(path.slice(from))
  return segments
}

/** Undefined unless the text is a path, or an absolute URL, with well-formed escapes. */
export const parseTarget = (text: string): Target | undefined => {
  let authority: string | undefined
  if (!text.startsWith("/")) {
    const absolute = /^https?:\/\/([^/?]+)\/?/i.exec(text)
    if (absolute === null) return undefined
    authority = absolute[1]
    text = `/${text.slice(absolute[0].length)}`
  }
  const mark = text.indexOf("?")
  const path = mark < 0 ? text : text.slice(0, mark)
  let segments = segmentsOf(path)
  if (needsDecoding.test(path)) {
    if (malformed.test(path)) return undefined
    segments = segments.map(decode)
  }
  const last = segments.length - 1
  const clean = !segments.some((segment, at) => (segment === "" ? at < last : segment === "." || segment === ".."))
  return { authority, path, query: mark < 0 ? "" : text.slice(mark), segments, clean }
}

const resolveDots = (segments: ReadonlyArray<string>, meaning: ReadonlyArray<string> = segments): Array<string> => {
  const kept: Array<string> = []
  segments.forEach((segment, at) => {
    if (meaning[at] === "..") kept.pop()
    else if (meaning[at] !== "." && segment !== "") kept.push(segment)
  })
  return kept
}

/** Where to send a caller whose path is not clean. Browsers read `/\` as the start of another host, so it is escaped. */
export const cleanLocation = ({ path, query, segments }: Target): string => {
  const kept = resolveDots(segmentsOf(path), segments)
  const slash = kept.length > 0 && path.endsWith("/") ? "/" : ""
  return `/${kept.join("/").replaceAll("\\", "%5C")}${slash}${query}`
}

/** What is left of a path as sent after its first `count` segments. */
export const dropSegments = (path: string, count: number): string => {
  let from = 0
  for (let dropped = 0; dropped < count && from >= 0; dropped++) from = path.indexOf("/", from + 1)
  return from < 0 ? "/" : path.slice(from)
}

const namesLoader = (path: string): boolean => {
  const segments = path.split("/").map((segment) => segment.replace(/;.*/s, ""))
  return /^(v2\/)?specialize$/i.test(resolveDots(segments).join("/"))
}

/**
 * Whether some runtime could take this path for `/specialize` or `/v2/specialize`. Servers differ in what they fold:
 * case, escapes, backslashes, doubled and trailing slashes, `;` parameters, white space, a leading `//host`.
 */
export const reachesLoader = (path: string): boolean => {
  if (!/%|specialize/i.test(path)) return false
  const once = unescapeBytes(path)
  return [path, once, unescapeBytes(once)].some((spelling) => {
    const bare = spelling.replace(/[?#\0].*/s, "").replace(/[^!-~]/g, "")
    const slashed = bare.replaceAll("\\", "/")
    return [spelling, bare, slashed, slashed.replace(/^\/\/+[^/]*/, "")].some(namesLoader)
  })
}

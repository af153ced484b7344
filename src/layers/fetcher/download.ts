import { createHash } from "node:crypto"
import { writeFileSync } from "node:fs"
import * as Effect from "effect/Effect"
import { open } from "../util/httpClient.js"
import { type LoadError, permanent, transient } from "./failures.js"
import { drain, openFile } from "./files.js"

/** Headers for a GET of this URL. It is asked again after each redirect, so it can keep them from other hosts. */
export type Signer = (url: URL) => Readonly<Record<string, string>>

export const REDIRECTS_MAX = 10
export const SILENCE_MS = 30_000

/** For messages: a URL's password and query may be credentials. */
export const describeUrl = (url: URL): string => `${url.protocol}//${url.host}${url.pathname}`

export const tooLarge = (bytesMax: number) => permanent(`the archive is larger than the limit of ${bytesMax} bytes`)

const cannot = (url: URL, cause: string): string => `cannot download ${describeUrl(url)}: ${cause}`

export const failureFor = (status: number): ((message: string) => LoadError) =>
  status >= 500 || status === 408 || status === 429 ? transient : permanent

export const unreachable = (
  url: URL,
  { code = "", message }: { code?: string | undefined; message: string }
): LoadError => (/CERT|UNABLE_TO_VERIFY/.test(code) ? permanent : transient)(cannot(url, message))

const follow = Effect.fnUntraced(function* (first: URL, sign: Signer | undefined) {
  for (let url = first, redirects = 0; redirects <= REDIRECTS_MAX; redirects++) {
    if (!/^https?:$/.test(url.protocol)) return yield* permanent(cannot(url, "only http and https URLs are allowed"))
    const response = yield* open(url, { headers: sign?.(url), silenceMs: SILENCE_MS, proxy: true })
    const status = response.statusCode ?? 0
    if (status >= 200 && status < 300) return response
    response.destroy()
    const { location } = response.headers
    if (status < 300 || status >= 400 || location === undefined || !URL.canParse(location, url.href)) {
      return yield* failureFor(status)(cannot(url, `the server answered ${status}`))
    }
    url = new URL(location, url)
  }
  return yield* permanent(cannot(first, `more than ${REDIRECTS_MAX} redirects`))
})

/** Streams the URL into a file, and gives its SHA-256 in hex. */
export const download = (url: URL, file: string, bytesMax: number, sign?: Signer): Effect.Effect<string, LoadError> =>
  Effect.gen(function* () {
    const response = yield* follow(url, sign)
    if (Number(response.headers["content-length"]) > bytesMax) return yield* tooLarge(bytesMax)
    let size = 0
    const hash = createHash("sha256")
    const descriptor = yield* openFile(file, "w")
    yield* drain(
      () => response,
      (chunk) => (size += chunk.length) <= bytesMax && hash.update(chunk) && writeFileSync(descriptor, chunk)
    )
    return size > bytesMax ? yield* tooLarge(bytesMax) : hash.digest("hex")
  }).pipe(
    Effect.scoped,
    Effect.catchTag("HttpError", "IoError", (error) => Effect.fail(unreachable(url, error)))
  )

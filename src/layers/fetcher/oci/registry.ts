/** The pulling half of the OCI distribution protocol: logging in, manifests and blobs. */
import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { DIGEST, type OciImage } from "../../../domain/workload/ociImage.js"
import { type HttpResponse, send } from "../../util/httpClient.js"
import { download, failureFor, REDIRECTS_MAX, SILENCE_MS, unreachable } from "../download.js"
import { type LoadError, permanent } from "../failures.js"

/** What the specification tells registries to accept. */
const MANIFEST_BYTES_MAX = 4 * 2 ** 20
const TOKEN_BYTES_MAX = 64 * 1024

const ACCEPT = [
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json"
].join(", ")

const Digest = Schema.String.pipe(Schema.pattern(DIGEST))
const Layer = Schema.Struct({ mediaType: Schema.String, digest: Digest, size: Schema.NonNegativeInt })
export type ImageLayer = typeof Layer.Type

const Platform = Schema.Struct({ os: Schema.String, architecture: Schema.String })
const Index = Schema.Struct({
  manifests: Schema.Array(Schema.Struct({ digest: Digest, platform: Schema.optional(Platform) }))
})
const Manifest = Schema.Union(Schema.Struct({ layers: Schema.Array(Layer) }), Index)
const Token = Schema.Union(
  Schema.Struct({ token: Schema.NonEmptyString }),
  Schema.Struct({ access_token: Schema.String })
)

const ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch

/** Code that was built for one machine alone is usually meant for any. Attestations have the system `unknown`. */
const forThisMachine = ({ manifests }: typeof Index.Type): string | undefined => {
  const images = manifests.filter(({ platform }) => platform === undefined || platform.os === "linux")
  const own = images.find(({ platform }) => platform?.architecture === ARCHITECTURE)
  return (own ?? (images.length === 1 ? images[0] : undefined))?.digest
}

const isLoopback = (host: string): boolean => /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?$/.test(host)

const isRefusal = ({ status }: HttpResponse): boolean => status === 401 || status === 403

export interface Repository {
  readonly layers: Effect.Effect<ReadonlyArray<ImageLayer>, LoadError>
  /** After `layers`, which logs in. */
  readonly download: (layer: ImageLayer, file: string) => Effect.Effect<string, LoadError>
}

export const openRepository = (
  { registry, repository, tag, digest }: OciImage,
  credentials: ReadonlyArray<string>,
  insecureRegistries: ReadonlyArray<string>
): Repository => {
  const isInsecure = (host: string): boolean =>
    isLoopback(host) || insecureRegistries.some((listed) => listed.toLowerCase() === host)
  const base = new URL(`${isInsecure(registry) ? "http" : "https"}://${registry}/v2/${repository}/`)
  let authorization: string | undefined
  const loginFor = ({ origin }: URL): string | undefined => (origin === base.origin ? authorization : undefined)

  /** A place that the registry names. It may get a password or give a manifest, so plain HTTP needs leave there too. */
  const named = (what: string, location: string, from = base): Effect.Effect<URL, LoadError> => {
    if (location === "" || !URL.canParse(location, from.href)) return permanent(`the registry names no ${what}`)
    const url = new URL(location, from)
    const mayBePlain = base.protocol === "http:" && (url.hostname === base.hostname || isInsecure(url.host))
    if (url.protocol === "https:" || (url.protocol === "http:" && mayBePlain)) return Effect.succeed(url)
    const advice = base.protocol === "http:" ? ", nor in the chart's fetcher.insecureRegistries" : ""
    return permanent(`the registry's ${what} ${url.host} is not on https${advice}`)
  }

  const get = (url: URL, authorization: string | undefined, bytesMax: number) =>
    Effect.mapError(
      send(
        url,
        { headers: { accept: ACCEPT, ...(authorization && { authorization }) }, silenceMs: SILENCE_MS, proxy: true },
        bytesMax
      ),
      (error) =>
        error.code === "EPROTO"
          ? permanent(`${url.host} does not speak TLS: the chart's fetcher.insecureRegistries allows plain HTTP`)
          : unreachable(url, error)
    )

  /** Undefined if the token service refuses the credentials. */
  const answer = Effect.fnUntraced(function* (challenge: string, basic: string | undefined) {
    if (!/^bearer /i.test(challenge)) return basic
    const field = (name: string): string => new RegExp(`\\b${name}="([^"]*)"`, "i").exec(challenge)?.[1] ?? ""
    const realm = yield* named("token service", field("realm"))
    realm.searchParams.set("service", field("service"))
    realm.searchParams.set("scope", `repository:${repository}:pull`)
    const reply = yield* get(realm, basic, TOKEN_BYTES_MAX)
    if (isRefusal(reply)) return undefined
    if (reply.status !== 200) return yield* failureFor(reply.status)(`its token service answered ${reply.status}`)
    const token = yield* Effect.mapError(Schema.decodeUnknown(Schema.parseJson(Token))(reply.text), () =>
      permanent("its token service gave no token")
    )
    return `Bearer ${"token" in token ? token.token : token.access_token}`
  })

  const getLoggedIn = Effect.fnUntraced(function* (url: URL) {
    const first = yield* get(url, authorization, MANIFEST_BYTES_MAX)
    if (!isRefusal(first)) return first
    // A public image may need a token too, and a Secret may be stale.
    for (const basic of [...credentials, undefined]) {
      authorization = yield* answer(first.headers["www-authenticate"] ?? "", basic)
      const reply = authorization === undefined ? first : yield* get(url, authorization, MANIFEST_BYTES_MAX)
      if (!isRefusal(reply)) return reply
    }
    return yield* permanent(
      credentials.length > 0
        ? "the registry refuses the credentials of oci.imagePullSecrets, or has no such repository"
        : `the registry wants a login, and no Secret of oci.imagePullSecrets has one for ${registry}`
    )
  })

  /** Only the first answer can ask for a login, so that no other host is told the credentials. */
  const getRedirected = Effect.fnUntraced(function* (first: URL) {
    let reply = yield* getLoggedIn(first)
    for (let url = first, redirects = 0; reply.status >= 300 && reply.status < 400; redirects++) {
      if (redirects === REDIRECTS_MAX) return yield* permanent(`its manifest has more than ${REDIRECTS_MAX} redirects`)
      url = yield* named("place of the manifest", reply.headers.location ?? "", url)
      reply = yield* get(url, loginFor(url), MANIFEST_BYTES_MAX)
    }
    return reply
  })

  const manifestOf = Effect.fnUntraced(function* (reference: string) {
    const { status, text } = yield* getRedirected(new URL(`manifests/${reference}`, base))
    if (status === 404) return yield* permanent(`the registry has no ${reference} in ${repository}`)
    if (status !== 200) return yield* failureFor(status)(`the registry answered ${status}`)
    const manifest = yield* Effect.mapError(Schema.decodeUnknown(Schema.parseJson(Manifest))(text), () =>
      permanent(`its manifest is not that of an OCI or Docker image, or is over ${MANIFEST_BYTES_MAX} bytes`)
    )
    const actual = `sha256:${createHash("sha256").update(text).digest("hex")}`
    if (!DIGEST.test(reference) || actual === reference) return manifest
    return yield* permanent(`the registry sent the manifest ${actual} in place of ${reference}`)
  })

  return {
    layers: Effect.gen(function* () {
      const top = yield* manifestOf(digest ?? tag)
      const chosen = "layers" in top ? undefined : forThisMachine(top)
      const manifest = chosen === undefined ? top : yield* manifestOf(chosen)
      return "layers" in manifest ? manifest.layers : yield* permanent(`it has no image for linux/${ARCHITECTURE}`)
    }),
    // Blobs are often redirected to a CDN, which must not see the login.
    download: ({ digest, size }, file) =>
      download(new URL(`blobs/${digest}`, base), file, size, (url) => {
        const authorization = loginFor(url)
        return authorization === undefined ? {} : { authorization }
      })
  }
}

/** Where an OCI package's code is, from the fields of its archive. */
import { posix } from "node:path"
import * as Either from "effect/Either"

export interface OciArchive {
  readonly image: string
  readonly digest: string
  readonly subPath: string
  readonly imagePullSecrets: ReadonlyArray<{ readonly name: string }>
}

export interface OciImage {
  /** `host` or `host:port`. */
  readonly registry: string
  readonly repository: string
  readonly tag: string
  /** If there is one, the tag is not asked for: it may have moved. */
  readonly digest: string | undefined
  /** The names of the folders down to the code. */
  readonly root: ReadonlyArray<string>
}

/** A literal or a URL wins over an image. */
export const imageOf = (archive: {
  readonly literal: string
  readonly url: string
  readonly oci?: OciArchive | undefined
}): OciArchive | undefined => (archive.literal === "" && archive.url === "" ? archive.oci : undefined)

const DOCKER_HUB = "registry-1.docker.io"

export const DIGEST = /^sha256:[a-f\d]{64}$/
const REFERENCE = /^([^@]+?)(?::(\w[\w.-]{0,127}))?(?:@(.*))?$/
const HOST = /^([a-z\d.-]+|\[[\da-f:]+\])(:\d{1,5})?$/i
const REPOSITORY = /^[a-z\d]+(([._/]|__|-+)[a-z\d]+)*$/
const NAME_MAX = 512

/** Docker Hub has three names, and credentials are usually filed under one of the other two. */
export const registryOf = (host: string): string =>
  /^(index\.)?docker\.io$/i.test(host) ? DOCKER_HUB : host.toLowerCase()

export const ociImageOf = ({ image, digest, subPath }: OciArchive): Either.Either<OciImage, string> => {
  const [, name = "", tag = "latest", inImage] = (image.length <= NAME_MAX && REFERENCE.exec(image)) || []
  const [first = "", ...rest] = name.split("/")
  const hasHost = rest.length > 0 && /[.:]|^localhost$/.test(first)
  const registry = hasHost ? registryOf(first) : DOCKER_HUB
  const path = hasHost ? rest.join("/") : name
  if (!HOST.test(registry) || !URL.canParse(`https://${registry}`) || !REPOSITORY.test(path)) {
    return Either.left(`oci.image ${JSON.stringify(image.slice(0, NAME_MAX))} is not like registry.example/team/code:1`)
  }
  const digests = [...new Set([digest || undefined, inImage].filter((it) => it !== undefined))]
  if (digests.some((it) => !DIGEST.test(it))) return Either.left("oci.digest must be sha256: and 64 hex digits")
  if (digests.length > 1) return Either.left("oci.image and oci.digest have different digests")
  const root = posix.normalize(`./${subPath}`).split("/")
  if (root.includes("..")) return Either.left(`oci.subPath ${JSON.stringify(subPath)} leads out of the image`)
  return Either.right({
    registry,
    repository: registry === DOCKER_HUB && !path.includes("/") ? `library/${path}` : path,
    tag,
    digest: digests[0],
    root: root.filter((part) => part !== "" && part !== ".")
  })
}

export const UNPINNED = "has no digest, so pods that start after its tag has moved run other code than the rest"

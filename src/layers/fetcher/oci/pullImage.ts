import { createReadStream, writeFileSync } from "node:fs"
import { posix } from "node:path"
import { pipeline, type Readable, Transform, type Writable } from "node:stream"
import { createGunzip } from "node:zlib"
import * as Effect from "effect/Effect"
import { extract, type Header } from "tar-stream"
import type { Content } from "../../../domain/objects/content.js"
import { type OciArchive, ociImageOf } from "../../../domain/workload/ociImage.js"
import type { ArchiveLimits } from "../../../services/settings/archives.js"
import { tooLarge } from "../download.js"
import { type LoadError, permanent, transient } from "../failures.js"
import { drain, io, ioAsync, type IoError, remove } from "../files.js"
import { modeOf, tooManyEntries, unpacksTooLarge, unusable, warnOfSkipped } from "../unpacking.js"
import { isOutside, LINK_BYTES_MAX } from "../zipEntry.js"
import { credentialsFor } from "./credentials.js"
import { ImageFolder } from "./ImageFolder.js"
import { type ImageLayer, openRepository } from "./registry.js"

export interface RegistryAccess {
  readonly insecureRegistries: ReadonlyArray<string>
  /** Of the Package's namespace. */
  readonly readSecret: (name: string) => Effect.Effect<Content, LoadError>
}

/** As in Docker. */
const LAYERS_MAX = 127
/** What a tar file may take beyond its files' content: headers for each entry, and padding for each layer. */
const ENTRY_FRAME_BYTES = 4096
const LAYER_FRAME_BYTES = 10_240
const WHITEOUT = ".wh."
const OPAQUE = ".wh..wh..opq"

const faulty = ({ name }: Header, fault: string) =>
  permanent(`its entry ${JSON.stringify(name.slice(0, 256))} ${fault}`)

/** The entries of a layer's tar file, until the Scope closes. */
const entriesOf = (file: string, { mediaType }: ImageLayer, count: (bytes: number) => Error | null) =>
  Effect.acquireRelease(
    Effect.sync(() => {
      const tar = extract()
      const unzipping = mediaType.endsWith("gzip") ? [createGunzip()] : []
      const counting = new Transform({ transform: (chunk: Buffer, _, done) => done(count(chunk.length), chunk) })
      // A failure anywhere destroys `tar` with it, which is where it is read.
      pipeline([createReadStream(file), ...unzipping, counting, tar as unknown as Writable], () => {})
      return tar
    }),
    (tar) => Effect.sync(() => tar.destroy())
  )

/** Lays one layer after another over a folder. The limits count all that is read, also what lies outside `root`. */
const makeUnpacker = (folder: ImageFolder, root: ReadonlyArray<string>, limits: ArchiveLimits) => {
  let entries = 0
  let size = 0
  // Padding and extended headers are in no entry's size, and gzip packs them a thousand to one.
  let room = limits.unpackedBytesMax + limits.entriesMax * ENTRY_FRAME_BYTES + LAYERS_MAX * LAYER_FRAME_BYTES
  const count = (bytes: number) => ((room -= bytes) < 0 ? new Error(unpacksTooLarge(limits).message) : null)

  const partsOf = (name: string): Array<string> | undefined => {
    const path = posix.normalize(`./${name}`)
    return isOutside(path) ? undefined : path.split("/").filter((part) => part !== "" && part !== ".")
  }
  const below = (parts: ReadonlyArray<string> | undefined) =>
    parts && root.every((name, at) => parts[at] === name) ? parts.slice(root.length) : undefined

  const whiteOut = (parts: ReadonlyArray<string>, name: string): void => {
    const target = name === OPAQUE ? parts : [...parts, name.slice(WHITEOUT.length)]
    const path = target.every((part, at) => root[at] === part) ? [] : below(target)
    if (path !== undefined) folder.whiteOut(path, name === OPAQUE)
  }

  /** Gives the file for the entry's content, if that is wanted. */
  const place = Effect.fnUntraced(function* (header: Header) {
    // Links stay in memory until the last layer.
    if ([header.name, header.linkname ?? ""].some((path) => Buffer.byteLength(path) > LINK_BYTES_MAX)) {
      return yield* faulty(header, `has a name or a target of more than ${LINK_BYTES_MAX} bytes`)
    }
    const parts = partsOf(header.name)
    if (parts === undefined) return yield* faulty(header, "lies outside the image")
    const name = parts.at(-1) ?? ""
    if (name.startsWith(WHITEOUT)) return void (yield* io(() => whiteOut(parts.slice(0, -1), name)))
    const path = below(parts)
    if (path === undefined) return
    if (header.type === "directory") return void (yield* io(() => folder.addFolder(path)))
    if (path.length === 0) return yield* faulty(header, "is no folder, which oci.subPath must be")
    if (header.type === "file") return yield* io(() => folder.addFile(path))
    if (header.type === "symlink") return yield* io(() => folder.addLink(path, header.linkname ?? ""))
    if (header.type !== "link") return yield* faulty(header, "is no file, folder or link")
    const target = below(partsOf(header.linkname ?? ""))
    if (target === undefined || !(yield* io(() => folder.addHardLink(path, target)))) {
      return yield* faulty(header, "is a hard link to no file of the package")
    }
  })

  return (file: string, layer: ImageLayer): Effect.Effect<void, LoadError | IoError> =>
    Effect.gen(function* () {
      folder.layer++
      const tar = (yield* entriesOf(file, layer, count))[Symbol.asyncIterator]()
      const next = ioAsync(() => tar.next())
      for (let entry = yield* next; !entry.done; entry = yield* next) {
        const { header } = entry.value
        const content = entry.value as unknown as Readable
        if ((size += header.size) > limits.unpackedBytesMax) return yield* unpacksTooLarge(limits)
        const target = yield* place(header)
        if (Math.max(++entries, folder.entries) > limits.entriesMax) return yield* tooManyEntries(limits)
        if (target) yield* io(() => writeFileSync(target, "", { mode: modeOf((header.mode & 0o111) !== 0) }))
        yield* drain(
          () => content,
          (chunk) => !target || writeFileSync(target, chunk, { flag: "a" })
        )
      }
    }).pipe(Effect.scoped)
}

/** Unpacks an image's `subPath` into a new folder, within the limits. `staging` holds one layer at a time. */
export const pullImage = (
  archive: OciArchive,
  { staging, unpacked }: { readonly staging: string; readonly unpacked: string },
  limits: ArchiveLimits,
  { insecureRegistries, readSecret }: RegistryAccess
): Effect.Effect<void, LoadError | IoError> =>
  Effect.gen(function* () {
    const image = yield* Effect.mapError(ociImageOf(archive), permanent)
    const secrets = archive.imagePullSecrets.map(({ name }) => name)
    const repository = openRepository(image, yield* credentialsFor(image, secrets, readSecret), insecureRegistries)
    const layers = yield* repository.layers
    if (layers.length > LAYERS_MAX) return yield* permanent(`it has more than the limit of ${LAYERS_MAX} layers`)
    if (layers.reduce((sum, { size }) => sum + size, 0) > limits.archiveBytesMax) {
      return yield* tooLarge(limits.archiveBytesMax)
    }
    const other = layers.find(({ mediaType }) => !/tar([.+]gzip)?$/.test(mediaType))
    if (other !== undefined) return yield* permanent(`it has a layer of type ${other.mediaType}, not tar or tar+gzip`)

    const folder = yield* io(() => new ImageFolder(unpacked))
    const unpack = makeUnpacker(folder, image.root, limits)
    for (const layer of layers) {
      if (`sha256:${yield* repository.download(layer, staging)}` !== layer.digest) {
        return yield* permanent(`its layer ${layer.digest} arrived with other content`)
      }
      yield* Effect.mapError(unpack(staging, layer), unusable(`its layer ${layer.digest} is not a usable tar file`))
    }
    if (folder.isEmpty) return yield* permanent(`it has no file under /${image.root.join("/")}`)
    yield* warnOfSkipped(
      yield* Effect.mapError(
        io(() => folder.finish()),
        unusable("it has a link that cannot be made")
      )
    )
    yield* io(() => remove(staging))
  }).pipe(
    Effect.mapError((error) => {
      const message = `cannot pull ${archive.image}: ${error.message}`
      return error._tag === "IoError"
        ? error
        : error._tag === "PodUnavailable"
          ? transient(message)
          : permanent(message)
    })
  )

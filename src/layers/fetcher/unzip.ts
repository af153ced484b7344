import { fstatSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs"
import { join, posix } from "node:path"
import { setImmediate } from "node:timers/promises"
import { constants, inflateRawSync } from "node:zlib"
import * as Effect from "effect/Effect"
import yauzl, { type ZipFile } from "yauzl"
import type { ArchiveLimits } from "../../services/settings/archives.js"
import { crc32 } from "./crc32.js"
import { permanent } from "./failures.js"
import { drain, io, ioAsync, SMALL_BYTES } from "./files.js"
import { modeOf, tooManyEntries, unpacksTooLarge, unusable, warnOfSkipped } from "./unpacking.js"
import { bytesAt, ZipBytes } from "./ZipBytes.js"
import { isOutside, type Item, itemOf, LINK_BYTES_MAX, linkOf } from "./zipEntry.js"

const DEFLATED = 8
/** How long unpacking may keep the event loop from its other work. */
const SLICE_MS = 10

export const isZip = (descriptor: number) =>
  io(() => /^504b(0304|0506)/.test(bytesAt(descriptor, 0, 4).toString("hex")))

type Zip = { readonly reader: ZipFile; readonly descriptor: number }

const faulty = ({ path }: Item, fault: string) => permanent(`the archive's entry ${JSON.stringify(path)} ${fault}`)

const LOCAL_HEADER_BYTES = 30

/** A stream for each small file would take most of the time that a package of libraries needs. */
const inflateAtOnce = ({ descriptor }: Zip, { entry }: Item): Buffer => {
  const { relativeOffsetOfLocalHeader: at, compressedSize, uncompressedSize: size } = entry
  const header = bytesAt(descriptor, at, LOCAL_HEADER_BYTES)
  const [nameBytes, extraBytes] = [header.readUInt16LE(26), header.readUInt16LE(28)]
  const deflated = bytesAt(descriptor, at + LOCAL_HEADER_BYTES + nameBytes + extraBytes, compressedSize)
  return inflateRawSync(deflated, { maxOutputLength: size, chunkSize: size + constants.Z_MIN_CHUNK })
}

/** Gives an entry's chunks to `use`. One that inflates past its declared size fails, so those sizes can be trusted. */
const read = (zip: Zip, item: Item, use: (chunk: Buffer) => unknown) => {
  const { entry } = item
  let crc = 0
  const check = (chunk: Buffer) => ((crc = crc32(chunk, crc)), use(chunk))
  const reading =
    entry.compressionMethod === DEFLATED && Math.max(entry.compressedSize, entry.uncompressedSize) <= SMALL_BYTES
      ? io(() => check(inflateAtOnce(zip, item)))
      : drain(() => zip.reader.openReadStreamPromise(entry), check)
  return Effect.flatMap(reading, () => (crc === entry.crc32 ? Effect.void : faulty(item, "is damaged")))
}

const readLink = Effect.fnUntraced(function* (zip: Zip, item: Item) {
  if (item.entry.uncompressedSize > LINK_BYTES_MAX) return yield* faulty(item, "is a link that is too long")
  const chunks: Array<Buffer> = []
  yield* read(zip, item, (chunk) => chunks.push(chunk))
  return { path: item.path, ...linkOf(item, Buffer.concat(chunks)) }
})

/** Unpacks a zip file into a new folder, within the limits, and writes and links nothing outside it. */
export const unzip = (descriptor: number, folder: string, limits: ArchiveLimits) =>
  Effect.gen(function* () {
    const reader = yield* ioAsync(() =>
      yauzl.fromRandomAccessReaderPromise(new ZipBytes(descriptor), fstatSync(descriptor).size, {
        autoClose: false,
        decodeStrings: false
      })
    )
    const zip = { reader, descriptor }
    if (reader.entryCount > limits.entriesMax) return yield* tooManyEntries(limits)
    const folders = new Set(["."])
    const links: Array<Effect.Effect.Success<ReturnType<typeof readLink>>> = []
    let files = 0
    let size = 0

    yield* io(() => mkdirSync(folder))
    const entries = reader.eachEntry()
    let sliceEnd = 0
    const next = ioAsync(async () => {
      if (performance.now() > sliceEnd) sliceEnd = await setImmediate().then(() => performance.now() + SLICE_MS)
      return entries.next()
    })
    for (let entry = yield* next; !entry.done; entry = yield* next) {
      const item = itemOf(entry.value)
      if (isOutside(item.path)) return yield* faulty(item, "lies outside its folder")
      if (item.entry.isEncrypted()) return yield* faulty(item, "is encrypted")
      if (item.type === "metadata") continue
      const parent = item.type === "folder" ? item.path : posix.dirname(item.path)
      if (!folders.has(parent)) yield* io(() => mkdirSync(join(folder, parent), { recursive: true }))
      // Folders that only a path implies count too.
      for (let above = parent; !folders.has(above); above = posix.dirname(above)) folders.add(above)
      if (item.type !== "folder") files++
      if (files + folders.size - 1 > limits.entriesMax) return yield* tooManyEntries(limits)
      if ((size += item.entry.uncompressedSize) > limits.unpackedBytesMax) return yield* unpacksTooLarge(limits)
      if (item.type === "link") links.push(yield* readLink(zip, item))
      if (item.type !== "file") continue
      const options = { mode: modeOf(item.executable), flag: "w" }
      const write = (chunk: Buffer): void => {
        writeFileSync(join(folder, item.path), chunk, options)
        options.flag = "a"
      }
      if (item.entry.uncompressedSize === 0) yield* io(() => write(Buffer.alloc(0)))
      else yield* read(zip, item, write)
    }
    // Links come last, so that nothing is ever written through one.
    for (const { path, target, skipped } of links)
      if (!skipped) yield* io(() => symlinkSync(target, join(folder, path)))
    yield* warnOfSkipped(links.flatMap(({ skipped }) => skipped ?? []))
  }).pipe(Effect.mapError(unusable("the archive is not a usable zip file")))

import { fstatSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs"
import { join, posix } from "node:path"
import * as Effect from "effect/Effect"
import yauzl, { type ZipFile } from "yauzl"
import type { ArchiveLimits } from "../../services/settings/archives.js"
import { crc32 } from "./crc32.js"
import { permanent } from "./failures.js"
import { drain, io, ioAsync } from "./files.js"
import { modeOf, tooManyEntries, unpacksTooLarge, unusable, warnOfSkipped } from "./unpacking.js"
import { batchesOf } from "./zipBatches.js"
import { bytesAt, ZipBytes } from "./ZipBytes.js"
import { isOutside, type Item, LINK_BYTES_MAX, linkOf } from "./zipEntry.js"

export const isZip = (descriptor: number) =>
  io(() => /^504b(0304|0506)/.test(bytesAt(descriptor, 0, 4).toString("hex")))

const faulty = ({ path }: Item, fault: string) => permanent(`the archive's entry ${JSON.stringify(path)} ${fault}`)

/** Gives an entry's chunks to `use`. One that inflates past its declared size fails, so those sizes can be trusted. */
const read = (zip: ZipFile, item: Item, use: (chunk: Buffer) => unknown) => {
  let crc = 0
  const check = (chunk: Buffer) => ((crc = crc32(chunk, crc)), use(chunk))
  const reading = drain(() => zip.openReadStreamPromise(item.entry), check)
  return Effect.flatMap(reading, () => (crc === item.entry.crc32 ? Effect.void : faulty(item, "is damaged")))
}

const readLink = Effect.fnUntraced(function* (zip: ZipFile, item: Item) {
  if (item.entry.uncompressedSize > LINK_BYTES_MAX) return yield* faulty(item, "is a link that is too long")
  const chunks: Array<Buffer> = []
  yield* read(zip, item, (chunk) => chunks.push(chunk))
  return { path: item.path, ...linkOf(item, Buffer.concat(chunks)) }
})

/** Unpacks a zip file into a new folder, within the limits, and writes and links nothing outside it. */
export const unzip = (descriptor: number, folder: string, limits: ArchiveLimits) =>
  Effect.gen(function* () {
    const zip = yield* ioAsync(() =>
      yauzl.fromRandomAccessReaderPromise(new ZipBytes(descriptor), fstatSync(descriptor).size, {
        autoClose: false,
        decodeStrings: false
      })
    )
    if (zip.entryCount > limits.entriesMax) return yield* tooManyEntries(limits)
    const folders = new Set(["."])
    const links: Array<Effect.Effect.Success<ReturnType<typeof readLink>>> = []
    let files = 0
    let size = 0

    const place = Effect.fnUntraced(function* (item: Item, content: Buffer | undefined) {
      if (isOutside(item.path)) return yield* faulty(item, "lies outside its folder")
      if (item.entry.isEncrypted()) return yield* faulty(item, "is encrypted")
      if (item.type === "metadata") return
      const parent = item.type === "folder" ? item.path : posix.dirname(item.path)
      if (!folders.has(parent)) yield* io(() => mkdirSync(join(folder, parent), { recursive: true }))
      // Folders that only a path implies count too.
      for (let above = parent; !folders.has(above); above = posix.dirname(above)) folders.add(above)
      if (item.type !== "folder") files++
      if (files + folders.size - 1 > limits.entriesMax) return yield* tooManyEntries(limits)
      if ((size += item.entry.uncompressedSize) > limits.unpackedBytesMax) return yield* unpacksTooLarge(limits)
      if (item.type === "link") links.push(yield* readLink(zip, item))
      if (item.type !== "file") return
      const options = { mode: modeOf(item.executable), flag: "w" }
      const write = (chunk: Buffer): void => {
        writeFileSync(`${folder}/${item.path}`, chunk, options)
        options.flag = "a"
      }
      const whole = item.entry.uncompressedSize === 0 ? Buffer.alloc(0) : content
      yield* whole === undefined ? read(zip, item, write) : io(() => write(whole))
    })

    yield* io(() => mkdirSync(folder))
    const batches = batchesOf(descriptor, zip.eachEntry())
    const next = ioAsync(() => batches.next())
    for (let batch = yield* next; !batch.done;) {
      const { items, contents } = batch.value
      // The next batch is inflated while this one is written.
      batch = yield* next
      const inflated = yield* Effect.promise(() => contents)
      for (const item of items) yield* place(item, inflated.get(item))
    }
    // Links come last, so that nothing is ever written through one.
    for (const { path, target, skipped } of links)
      if (!skipped) yield* io(() => symlinkSync(target, join(folder, path)))
    yield* warnOfSkipped(links.flatMap(({ skipped }) => skipped ?? []))
  }).pipe(Effect.mapError(unusable("the archive is not a usable zip file")))

/** Reads a zip file many entries at a time: a stream for each small file would take most of a package's time. */
import { setImmediate } from "node:timers/promises"
import { promisify } from "node:util"
import { constants, gunzip } from "node:zlib"
import type { Entry } from "yauzl"
import { SMALL_BYTES } from "./files.js"
import { bytesAt } from "./ZipBytes.js"
import { type Item, itemOf } from "./zipEntry.js"

/** These bound a batch's memory, and how long it keeps the event loop from its other work. */
const BATCH_BYTES = 2 * 1024 * 1024
const BATCH_ENTRIES = 256

const DEFLATED = 8
const LOCAL_HEADER_BYTES = 30
const GZIP_HEADER = Buffer.from([0x1f, 0x8b, DEFLATED, 0, 0, 0, 0, 0, 0, 0])

export interface Batch {
  readonly items: ReadonlyArray<Item>
  /** Of its small files, checked. If one is damaged there are none, so that reading each by itself finds which. */
  readonly contents: Promise<ReadonlyMap<Item, Buffer>>
}

const bytesOf = ({ compressedSize, uncompressedSize }: Entry): number => Math.max(compressedSize, uncompressedSize)

const isSmallFile = ({ type, entry }: Item): boolean =>
  type === "file" && entry.compressionMethod === DEFLATED && entry.uncompressedSize > 0 && bytesOf(entry) <= SMALL_BYTES

/** A member of a gzip stream has the parts of a zip's entry: deflated bytes, their CRC-32 and their size. */
const asGzipMember = (descriptor: number, entry: Entry): Array<Buffer> => {
  const at = entry.relativeOffsetOfLocalHeader
  const header = bytesAt(descriptor, at, LOCAL_HEADER_BYTES)
  const [nameBytes, extraBytes] = [header.readUInt16LE(26), header.readUInt16LE(28)]
  const deflated = bytesAt(descriptor, at + LOCAL_HEADER_BYTES + nameBytes + extraBytes, entry.compressedSize)
  const trailer = Buffer.allocUnsafe(8)
  trailer.writeUInt32LE(entry.crc32, 0)
  trailer.writeUInt32LE(entry.uncompressedSize, 4)
  return [GZIP_HEADER, deflated, trailer]
}

/** One call of zlib inflates and checks them all, on the thread pool. */
const inflateTogether = async (descriptor: number, items: ReadonlyArray<Item>): Batch["contents"] => {
  const size = items.reduce((sum, { entry }) => sum + entry.uncompressedSize, 0)
  const stream = Buffer.concat(items.flatMap(({ entry }) => asGzipMember(descriptor, entry)))
  const all = await promisify(gunzip)(stream, { maxOutputLength: size + 1, chunkSize: size + constants.Z_MIN_CHUNK })
  if (all.length !== size) return new Map()
  let at = 0
  return new Map(items.map((item) => [item, all.subarray(at, (at += item.entry.uncompressedSize))]))
}

const batchOf = (descriptor: number, items: ReadonlyArray<Item>): Batch => ({
  items,
  contents: inflateTogether(descriptor, items.filter(isSmallFile)).catch(() => new Map())
})

export async function* batchesOf(descriptor: number, entries: AsyncIterable<Entry>): AsyncGenerator<Batch, void> {
  let items: Array<Item> = []
  let bytes = 0
  for await (const entry of entries) {
    items.push(itemOf(entry))
    if ((bytes += bytesOf(entry)) < BATCH_BYTES && items.length < BATCH_ENTRIES) continue
    yield batchOf(descriptor, items)
    items = []
    bytes = 0
    await setImmediate()
  }
  yield batchOf(descriptor, items)
}

import * as Fs from "node:fs"
import type { Readable } from "node:stream"
import yauzl from "yauzl"

export const bytesAt = (descriptor: number, position: number, length: number): Buffer => {
  const bytes = Buffer.allocUnsafe(length)
  return bytes.subarray(0, Fs.readSync(descriptor, bytes, 0, length, position))
}

/** An open file, for `yauzl`. Headers are read at once: three trips to the thread pool take longer than a small entry. */
export class ZipBytes extends yauzl.RandomAccessReader {
  constructor(private readonly descriptor: number) {
    super()
  }

  override read(
    buffer: Buffer,
    offset: number,
    length: number,
    position: number,
    done: (error: Error | null, count?: number) => void
  ): void {
    let count: number
    try {
      count = Fs.readSync(this.descriptor, buffer, offset, length, position)
    } catch (error) {
      return done(error as Error)
    }
    done(null, count)
  }

  override _readStreamForRange(start: number, end: number): Readable {
    // The descriptor is its owner's to close.
    const fs = { read: Fs.read, close: (_: number, done: () => void) => done() }
    return Fs.createReadStream("", { fd: this.descriptor, start, end: end - 1, fs })
  }
}

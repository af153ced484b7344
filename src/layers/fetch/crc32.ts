import zlib from "node:zlib"
import bufferCrc32 from "buffer-crc32"

/** Node's own is far faster, but came only with 20.15. */
export const crc32: (data: Buffer, previous?: number) => number =
  (zlib as Partial<typeof zlib>).crc32 ?? bufferCrc32.unsigned

/**
 * Files and streams as Effects, without `effect/Stream` and `@effect/platform`, which would cost memory in every pod.
 * Writes are synchronous: none outlasts an interruption, so nothing lands in a folder that is being removed.
 */
import { createHash } from "node:crypto"
import { closeSync, createReadStream, openSync, readFileSync, rmSync, statSync } from "node:fs"
import type { Readable } from "node:stream"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import { codeOf, messageOf } from "../../domain/util/thrown.js"

/** Most files are no larger. For those, a stream's trips to the thread pool would cost more than the work. */
export const SMALL_BYTES = 256 * 1024

export class IoError extends Data.TaggedError("IoError")<{ readonly message: string; readonly code: string }> {}

const ioError = (error: unknown): IoError => new IoError({ message: messageOf(error), code: codeOf(error) ?? "" })

export const io = <A>(work: () => A): Effect.Effect<A, IoError> => Effect.try({ try: work, catch: ioError })

export const ioAsync = <A>(work: (signal: AbortSignal) => Promise<A>): Effect.Effect<A, IoError> =>
  Effect.tryPromise({ try: work, catch: ioError })

export const remove = (path: string): void => rmSync(path, { recursive: true, force: true })

/** Keeps the file open until the Scope closes. */
export const openFile = (file: string, flags: "r" | "w", mode?: number) =>
  Effect.acquireRelease(
    io(() => openSync(file, flags, mode)),
    (descriptor) => Effect.sync(() => closeSync(descriptor))
  )

/** Passes each chunk to `use`, until that returns false. */
export const drain = (open: () => Readable | Promise<Readable>, use: (chunk: Buffer) => unknown) =>
  ioAsync(async (signal) => {
    for await (const chunk of await open()) if (signal.aborted || use(chunk as Buffer) === false) break
  })

export const isSmall = (file: string) => io(() => statSync(file).size <= SMALL_BYTES)

/** In hex. */
export const sha256Of = Effect.fnUntraced(function* (file: string) {
  const hash = createHash("sha256")
  if (yield* isSmall(file)) hash.update(yield* io(() => readFileSync(file)))
  else
    yield* drain(
      () => createReadStream(file),
      (chunk) => hash.update(chunk)
    )
  return hash.digest("hex")
})

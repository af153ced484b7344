import * as Fs from "node:fs"
import { copyFile } from "node:fs/promises"
import { fileURLToPath } from "node:url"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type { Archive } from "../../domain/objects/schemas.js"
import { imageOf } from "../../domain/workload/ociImage.js"
import type { ArchiveLimits } from "../../services/settings/archives.js"
import { describeUrl, download, type Signer, tooLarge } from "./download.js"
import { type LoadError, permanent, transient } from "./failures.js"
import { io, ioAsync, isSmall, openFile, remove, sha256Of } from "./files.js"
import type { RegistryAccess } from "./oci/pullImage.js"
import { isZip, unzip } from "./unzip.js"

export type Code = Pick<Archive, "literal" | "url" | "checksum" | "oci">

export interface FetchRules {
  readonly limits: ArchiveLimits
  /** Whether `file://` URLs are read. Never where the Package's author is not the owner of the machine. */
  readonly allowFiles: boolean
  readonly sign?: Signer | undefined
  /** Without it, the code cannot be an OCI image. */
  readonly registries?: RegistryAccess
}

const verify = Effect.fnUntraced(function* (actual: string, url: URL, { type, sum }: Code["checksum"]) {
  if (type.toLowerCase() !== "sha256") return yield* permanent(`the checksum's type must be sha256, not "${type}"`)
  if (actual === sum.trim().toLowerCase()) return
  return yield* permanent(`the checksum of ${describeUrl(url)} is ${actual}, but the Package says ${sum}`)
})

const localFile = (url: URL, bytesMax: number): Effect.Effect<string, LoadError> => {
  const unreadable = (cause: string) => permanent(`cannot read ${describeUrl(url)}: ${cause}`)
  return io(() => Fs.statSync(url)).pipe(
    Effect.mapError(({ code, message }) => unreadable(code === "ENOENT" ? "there is no such file" : message)),
    Effect.filterOrFail(
      (stats) => stats.isFile(),
      () => unreadable("it is not a file")
    ),
    Effect.flatMap(({ size }) => (size > bytesMax ? tooLarge(bytesMax) : Effect.succeed(fileURLToPath(url))))
  )
}

/** Gives the file that holds the archive's bytes: `staging`, or a local file where it lies. */
const obtain = Effect.fnUntraced(function* (code: Code, staging: string, rules: FetchRules) {
  const bytesMax = rules.limits.archiveBytesMax
  // Fission never checks a literal, so one that was edited by hand may carry a stale checksum.
  if (code.literal !== "") {
    if (Buffer.byteLength(code.literal, "base64") > bytesMax) return yield* tooLarge(bytesMax)
    return yield* Effect.as(
      io(() => Fs.writeFileSync(staging, code.literal, "base64")),
      staging
    )
  }
  if (code.url === "") return yield* permanent("the Package has no code: its archive has neither a literal nor a URL")
  if (!URL.canParse(code.url)) return yield* permanent("the Package's archive has a URL that is not valid")
  const url = new URL(code.url)
  const file = url.protocol === "file:" && rules.allowFiles ? yield* localFile(url, bytesMax) : staging
  const downloaded = file === staging ? yield* download(url, staging, bytesMax, rules.sign) : undefined
  if (code.checksum.sum !== "") yield* verify(downloaded ?? (yield* sha256Of(file)), url, code.checksum)
  return file
})

/** True if the code is now the folder `unpacked`, and false if it is the file `staging`. */
const stage = Effect.fnUntraced(function* (
  code: Code,
  keepArchive: boolean,
  places: { readonly staging: string; readonly unpacked: string },
  rules: FetchRules
) {
  const { staging, unpacked } = places
  const image = imageOf(code)
  if (image !== undefined) {
    if (rules.registries === undefined) return yield* permanent("only a Package's deployment can be an OCI image")
    // Loaded late, since it would cost memory in every pod.
    const { pullImage } = yield* Effect.promise(() => import("./oci/pullImage.js"))
    return yield* Effect.as(pullImage(image, places, rules.limits, rules.registries), true)
  }
  const file = yield* obtain(code, staging, rules)
  const descriptor = yield* openFile(file, "r")
  if (!keepArchive && (yield* isZip(descriptor)))
    return yield* Effect.as(unzip(descriptor, unpacked, rules.limits), true)
  if (file === staging) return false
  if (yield* isSmall(file)) yield* io(() => Fs.copyFileSync(file, staging))
  else yield* Effect.uninterruptible(ioAsync(() => copyFile(file, staging)))
  return false
})

/**
 * Puts the code at `target`, whole or not at all, in place of whatever was there: an image as a folder, a zip too unless
 * it is to be kept, and anything else as one file.
 */
export const placeCode = (
  code: Code,
  keepArchive: boolean,
  target: string,
  rules: FetchRules
): Effect.Effect<void, LoadError> =>
  Effect.gen(function* () {
    const staging = `${target}.tmp`
    const unpacked = `${target}.unpacked`
    // After a success the zip stays, as Fission's fetcher leaves it: its dotnet8 runtime unpacks that file itself.
    yield* Effect.addFinalizer(({ _tag }) =>
      Effect.ignore(io(() => _tag === "Failure" && [staging, unpacked].forEach(remove)))
    )
    const unpack = yield* stage(code, keepArchive, { staging, unpacked }, rules)
    yield* io(() => {
      // The runtime may be another user, and the file may be a program.
      if (!unpack) Fs.chmodSync(staging, 0o755)
      remove(target)
      Fs.renameSync(unpack ? unpacked : staging, target)
    })
  }).pipe(
    Effect.scoped,
    Effect.catchTag("IoError", ({ message }) => transient(`cannot place the code: ${message}`)),
    // A transient failure of the store should not cost a warm pod.
    Effect.retry({ times: 2, schedule: Schedule.exponential(100), while: (error) => error._tag === "PodUnavailable" })
  )

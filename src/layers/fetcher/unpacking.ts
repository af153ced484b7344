/** What zip files and images have in common as they are unpacked. */
import * as Effect from "effect/Effect"
import type { ArchiveLimits } from "../../services/settings/archives.js"
import { type LoadError, permanent } from "./failures.js"
import type { IoError } from "./files.js"

const WARNINGS_MAX = 20
const MACHINE_FAULTS = new Set(["ENOSPC", "EDQUOT", "EMFILE", "ENFILE", "ENOMEM", "EIO", "EROFS"])

export const tooManyEntries = ({ entriesMax }: ArchiveLimits) =>
  permanent(`the archive holds more than the limit of ${entriesMax} files and folders`)

export const unpacksTooLarge = ({ unpackedBytesMax }: ArchiveLimits) =>
  permanent(`the archive unpacks to more than the limit of ${unpackedBytesMax} bytes`)

/** Any failure to unpack that is not the machine's is the archive's own. */
export const unusable =
  (what: string) =>
  (error: LoadError | IoError): LoadError | IoError =>
    error._tag === "IoError" && !MACHINE_FAULTS.has(error.code) ? permanent(`${what}: ${error.message}`) : error

/** Readable by all, since the runtime may be another user. */
export const modeOf = (isExecutable: boolean): number => (isExecutable ? 0o755 : 0o644)

export const warnOfSkipped = (warnings: ReadonlyArray<string>): Effect.Effect<void> =>
  Effect.forEach(warnings.slice(0, WARNINGS_MAX), (warning) => Effect.logWarning(warning), { discard: true })

import { bytes, integer, list, type Settings, type Values } from "./Setting.js"

/** Read wherever code is fetched: by the local back end, and by the fetcher in each pod. */
export const archiveSettings = {
  archiveBytesMax: {
    flag: "archive-max",
    variable: "EFFISSION_ARCHIVE_MAX",
    about: "The largest archive that is fetched",
    fallback: "512MiB",
    parser: bytes
  },
  unpackedBytesMax: {
    flag: "unpacked-max",
    variable: "EFFISSION_UNPACKED_MAX",
    about: "The most that an archive may unpack to",
    fallback: "2GiB",
    parser: bytes
  },
  entriesMax: {
    flag: "archive-entries-max",
    variable: "EFFISSION_ARCHIVE_ENTRIES_MAX",
    about: "Files and folders that an archive may hold",
    fallback: "200000",
    parser: integer(1)
  }
} satisfies Settings

export type ArchiveLimits = Values<typeof archiveSettings>

export const registrySettings = {
  insecureRegistries: {
    flag: "insecure-registries",
    variable: "FETCHER_ALLOW_INSECURE_REGISTRIES",
    about: "Registries, as host or host:port, from which OCI packages come over plain HTTP, as they do from loopback",
    fallback: "",
    parser: list
  }
} satisfies Settings

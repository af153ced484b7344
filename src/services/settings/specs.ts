import { bytes, type Settings } from "./Setting.js"

export const specSettings = {
  specBytesMax: {
    flag: "spec-file-max",
    variable: "EFFISSION_SPEC_FILE_MAX",
    about: "The largest spec file that is read",
    fallback: "8MiB",
    parser: bytes
  }
} satisfies Settings

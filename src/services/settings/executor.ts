import * as Either from "effect/Either"
import { bytes, type Parser, type Settings } from "./Setting.js"

export const httpUrl: Parser<URL> = {
  placeholder: "url",
  parse: (value) =>
    /^https?:\/\//i.test(value) && URL.canParse(value)
      ? Either.right(new URL(value))
      : Either.left("an http:// or https:// URL")
}

/** Read by the executor. */
export const executorApiSettings = {
  bodyBytesMax: {
    flag: "api-body-max",
    variable: "EFFISSION_API_BODY_MAX",
    about: "The largest request body that the executor's API reads",
    fallback: "2MiB",
    parser: bytes
  },
  frameBytesMax: {
    flag: "api-frame-max",
    variable: "EFFISSION_API_FRAME_MAX",
    about: "The largest frame that the executor reads from a router, up to 100MiB. A router sends 200 bytes a slot",
    fallback: "32MiB",
    parser: bytes
  }
} satisfies Settings

/** Read by a separate router. */
export const executorClientSettings = {
  executorUrl: {
    flag: "executor-url",
    variable: "EFFISSION_EXECUTOR_URL",
    about: "Where the executor is, ours or Fission's. With --local it is http://127.0.0.1:8888 unless set",
    fallback: "http://executor.fission",
    parser: httpUrl
  }
} satisfies Settings

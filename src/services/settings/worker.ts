import * as Either from "effect/Either"
import { httpUrl } from "./executor.js"
import { integer, type Parser, type Settings, text } from "./Setting.js"

const optionalUrl: Parser<URL | undefined> = {
  ...httpUrl,
  parse: (value) => (value === "" ? Either.right(undefined) : httpUrl.parse(value))
}

/** Read by a separate router, and by the executor. */
export const workerClientSettings = {
  workerUrl: {
    flag: "worker-url",
    variable: "EFFISSION_WORKER_URL",
    about: "Where the workers are. Without it an asynchronous call gets 501",
    fallback: "",
    parser: optionalUrl
  }
} satisfies Settings

export const workerSettings = {
  queueDir: {
    flag: "queue-dir",
    variable: "EFFISSION_QUEUE_DIR",
    about: "The folder in which a single worker keeps asynchronous calls, in place of EFFISSION_QUEUE_URL",
    fallback: "",
    parser: { ...text, placeholder: "path" }
  },
  peerPort: {
    flag: "peer-port",
    variable: "EFFISSION_PEER_PORT",
    about: "Where routers hand on calls for the worker's slots while there is no executor. 0 takes any free port",
    fallback: "0",
    parser: integer(0, 65535)
  }
} satisfies Settings

import { integer, orOff, type Settings, text } from "./Setting.js"

const port = integer(0, 65535)

/** Read by every command that listens. */
export const portSettings = {
  host: {
    flag: "host",
    variable: "EFFISSION_HOST",
    about:
      "The address to listen on. Unless set: loopback with dev, --local and a store with no --cluster, else every interface",
    fallback: "",
    parser: text
  },
  port: {
    flag: "port",
    variable: "EFFISSION_PORT",
    about: "The port for function calls, or for the executor's, the worker's or the store's API",
    fallback: "8888",
    parser: port
  }
} satisfies Settings

export const internalPortSettings = {
  internalPort: {
    flag: "internal-port",
    variable: "EFFISSION_INTERNAL_PORT",
    about: "The port for /fission-function/…. With --local it is off unless set",
    fallback: "8889",
    parser: orOff(port)
  }
} satisfies Settings

/** Read by the router, the executor and the worker. */
export const backEndSettings = {
  local: {
    flag: "local",
    variable: "EFFISSION_LOCAL",
    about: "Serves this spec folder, with pods as child processes, in place of a cluster",
    fallback: "",
    parser: { ...text, placeholder: "path" }
  }
} satisfies Settings

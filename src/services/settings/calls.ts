import { bytes, durationFrom, integer, type Settings, text } from "./Setting.js"

/** Read by a router. It is one of `routerGroups`. */
export const submitSettings = {
  asyncBodyMax: {
    flag: "async-body-max",
    variable: "EFFISSION_ASYNC_BODY_MAX",
    about: "The largest body of an asynchronous call. A larger one gets 413",
    fallback: "1MiB",
    parser: bytes
  }
} satisfies Settings

/** Read wherever the queue is. */
export const callQueueSettings = {
  queueUrl: {
    variable: "EFFISSION_QUEUE_URL",
    about: "A `postgres://` URL at which to keep asynchronous calls. Without it they are kept in a folder",
    fallback: "",
    parser: text
  },
  waitingMax: {
    flag: "async-waiting-max",
    variable: "EFFISSION_ASYNC_WAITING_MAX",
    about: "Asynchronous calls that may wait or run for one function. More get 429",
    fallback: "100000",
    parser: integer(1)
  },
  keepResultsMs: {
    flag: "async-keep-results",
    variable: "EFFISSION_ASYNC_KEEP_RESULTS",
    about: "How long a call that succeeded is kept",
    fallback: "24h",
    parser: durationFrom(1000)
  },
  keepDeadMs: {
    flag: "async-keep-dead",
    variable: "EFFISSION_ASYNC_KEEP_DEAD",
    about: "How long a dead call is kept",
    fallback: "168h",
    parser: durationFrom(1000)
  }
} satisfies Settings

/** Read wherever calls are taken from the queue. */
export const deliverySettings = {
  responseMax: {
    flag: "async-response-max",
    variable: "EFFISSION_ASYNC_RESPONSE_MAX",
    about: "How much of a response's body is stored",
    fallback: "1MiB",
    parser: bytes
  },
  podsMax: {
    flag: "async-pods-max",
    variable: "EFFISSION_ASYNC_PODS_MAX",
    about: "How many pods of one function a worker's asynchronous calls may fill",
    fallback: "8",
    parser: integer(1)
  },
  runningMax: {
    flag: "async-running-max",
    variable: "EFFISSION_ASYNC_RUNNING_MAX",
    about:
      "Asynchronous calls that a worker runs at once, shared equally among functions. One gets at most a quarter, and at least one call",
    fallback: "256",
    parser: integer(1)
  }
} satisfies Settings

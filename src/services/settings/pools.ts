import { IDLE_POLICIES } from "../../domain/workload/policy.js"
import { duration, durationFrom, integer, oneOf, type Settings, text } from "./Setting.js"

/** Read wherever calls wait: in the executor, and in each separate router. */
export const queueSettings = {
  waitersMax: {
    flag: "queue-max",
    variable: "EFFISSION_QUEUE_MAX",
    about: "Calls that may wait for one function",
    fallback: "1000",
    parser: integer(1)
  },
  waitersTotalMax: {
    flag: "queue-total-max",
    variable: "EFFISSION_QUEUE_TOTAL_MAX",
    about: "Calls that may wait for all functions together",
    fallback: "10000",
    parser: integer(1)
  }
} satisfies Settings

export const poolSettings = {
  streamDrainMs: {
    flag: "stream-drain",
    variable: "EFFISSION_STREAM_DRAIN",
    about: "How long a draining pod waits for its streams and WebSockets",
    fallback: "300s",
    parser: duration
  },
  idleFloorMs: {
    flag: "idle-floor",
    variable: "EFFISSION_IDLE_FLOOR",
    about: "The least that a Function's idletimeout counts as",
    fallback: "5s",
    parser: duration
  },
  idlePolicy: {
    flag: "idle-policy",
    variable: "EFFISSION_IDLE_POLICY",
    about: "Whether a function's last pod is kept for its idletimeout, or as its past calls suggest",
    fallback: "fixed",
    parser: oneOf(...IDLE_POLICIES)
  },
  graceMs: {
    flag: "router-grace",
    variable: "EFFISSION_ROUTER_GRACE",
    about: "How long a router may be silent before its slots count as lost",
    fallback: "10s",
    parser: durationFrom(100)
  },
  revisionKey: {
    variable: "EFFISSION_REVISION_KEY",
    about: "Keys the hashes of Secrets that are written on pods. Changing it replaces the pods that use Secrets",
    fallback: "",
    parser: text
  }
} satisfies Settings

import { integer, onOff, type Settings } from "./Setting.js"

/** On a cluster each is off unless the chart turns it on, since Fission's own controller may run beside us. */
export const triggerSwitches = {
  timers: {
    flag: "timers",
    variable: "EFFISSION_TIMERS",
    about: "Run TimeTriggers. The worker fires them, and the executor has a pod ready",
    fallback: "true",
    parser: onOff
  },
  watches: {
    flag: "watches",
    variable: "EFFISSION_WATCHES",
    about: "Run KubernetesWatchTriggers, which read from a cluster",
    fallback: "false",
    parser: onOff
  },
  canaries: {
    flag: "canaries",
    variable: "EFFISSION_CANARIES",
    about: "Run CanaryConfigs, which move the weights of routes",
    fallback: "true",
    parser: onOff
  }
} satisfies Settings

/** For the commands that run on a cluster. */
export const SWITCHED_OFF = { [triggerSwitches.timers.variable]: "false", [triggerSwitches.canaries.variable]: "false" }

export const canarySettings = {
  minCalls: {
    flag: "canary-min-calls",
    variable: "EFFISSION_CANARY_MIN_CALLS",
    about: "The fewest calls of a canary's new function by which a step is judged",
    fallback: "20",
    parser: integer(1)
  },
  count4xx: {
    flag: "canary-count-4xx",
    variable: "EFFISSION_CANARY_COUNT_4XX",
    about: "Count a function's 4xx answers against its canary, as Fission does",
    fallback: "false",
    parser: onOff
  }
} satisfies Settings

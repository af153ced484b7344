import { callQueueSettings, deliverySettings } from "../../services/settings/calls.js"
import { executorClientSettings } from "../../services/settings/executor.js"
import { connectionSettings, scopeSettings } from "../../services/settings/kubernetes.js"
import { adminSettings, logSettings } from "../../services/settings/observe.js"
import { poolSettings, queueSettings } from "../../services/settings/pools.js"
import { backEndSettings, portSettings } from "../../services/settings/ports.js"
import { listenerSettings, podClientSettings, routerSettings } from "../../services/settings/router.js"
import { specSettings } from "../../services/settings/specs.js"
import { statusSettings } from "../../services/settings/status.js"
import { SWITCHED_OFF, triggerSwitches } from "../../services/settings/triggers.js"
import { workerSettings } from "../../services/settings/worker.js"
import { command } from "../command.js"

const { accessLog, attemptsMax, debug, streamIdleMs } = routerSettings

export const worker = command("worker", {
  about: "Keeps and delivers asynchronous calls, and runs timers and watch triggers",
  settings: [
    backEndSettings,
    workerSettings,
    callQueueSettings,
    deliverySettings,
    {
      timers: triggerSwitches.timers,
      watches: triggerSwitches.watches,
      writesPerSecond: statusSettings.writesPerSecond
    },
    executorClientSettings,
    portSettings,
    adminSettings,
    logSettings,
    { accessLog, attemptsMax, debug, streamIdleMs, shutdownGraceMs: listenerSettings.shutdownGraceMs },
    podClientSettings,
    queueSettings,
    { graceMs: poolSettings.graceMs },
    connectionSettings,
    scopeSettings,
    specSettings
  ],
  defaults: SWITCHED_OFF,
  args: {},
  run: async () =>
    (await import("../service.js")).runService("worker", {
      local: async (path) => (await import("./local.js")).run(path),
      kubernetes: async () => (await import("./kubernetes.js")).run
    })
})

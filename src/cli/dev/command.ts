import { archiveSettings, registrySettings } from "../../services/settings/archives.js"
import { callQueueSettings, deliverySettings } from "../../services/settings/calls.js"
import { connectionSettings } from "../../services/settings/kubernetes.js"
import { buildSettings, inspectSettings } from "../../services/settings/local.js"
import { adminSettings, logSettings } from "../../services/settings/observe.js"
import { poolSettings, queueSettings } from "../../services/settings/pools.js"
import { portSettings } from "../../services/settings/ports.js"
import { routerGroups, routerSettings } from "../../services/settings/router.js"
import { specSettings } from "../../services/settings/specs.js"
import { canarySettings, triggerSwitches } from "../../services/settings/triggers.js"
import { command, specPath, toggle } from "../command.js"

export const dev = command("dev", {
  about: "Serves functions on this machine, and reloads them when they change",
  settings: [
    portSettings,
    adminSettings,
    buildSettings,
    inspectSettings,
    logSettings,
    ...routerGroups,
    queueSettings,
    poolSettings,
    callQueueSettings,
    deliverySettings,
    { watches: triggerSwitches.watches, kubeconfig: connectionSettings.kubeconfig },
    canarySettings,
    specSettings,
    archiveSettings,
    registrySettings
  ],
  defaults: {
    [portSettings.host.variable]: "127.0.0.1",
    [routerSettings.debug.variable]: "true",
    [routerSettings.publicFunctionRoutes.variable]: "true"
  },
  args: { path: specPath, "no-timers": toggle("Hold the timers, so that none fires") },
  run: async ({ path, "no-timers": noTimers }) => (await import("./run.js")).run(path, noTimers)
})

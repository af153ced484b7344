import { executorClientSettings } from "../../services/settings/executor.js"
import { connectionSettings, ingressSettings, scopeSettings } from "../../services/settings/kubernetes.js"
import { adminSettings, logSettings } from "../../services/settings/observe.js"
import { poolSettings, queueSettings } from "../../services/settings/pools.js"
import { backEndSettings, internalPortSettings, portSettings } from "../../services/settings/ports.js"
import { routerGroups } from "../../services/settings/router.js"
import { specSettings } from "../../services/settings/specs.js"
import { workerClientSettings } from "../../services/settings/worker.js"
import { command } from "../command.js"

export const router = command("router", {
  about: "Routes calls to the pods of an executor, ours or Fission's",
  settings: [
    backEndSettings,
    executorClientSettings,
    workerClientSettings,
    portSettings,
    internalPortSettings,
    adminSettings,
    logSettings,
    ...routerGroups,
    queueSettings,
    { graceMs: poolSettings.graceMs },
    connectionSettings,
    scopeSettings,
    ingressSettings,
    specSettings
  ],
  args: {},
  run: async () =>
    (await import("../service.js")).runService("router", {
      local: async (path) => (await import("./local.js")).run(path),
      kubernetes: async () => (await import("./kubernetes.js")).run
    })
})

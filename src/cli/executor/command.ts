import { archiveSettings, registrySettings } from "../../services/settings/archives.js"
import { tenantApiSettings } from "../../services/settings/deploy.js"
import { clusterBuildSettings } from "../../services/settings/builds.js"
import { executorApiSettings } from "../../services/settings/executor.js"
import {
  connectionSettings,
  deploymentSettings,
  leaderSettings,
  podSettings,
  scopeSettings
} from "../../services/settings/kubernetes.js"
import { adminSettings, logSettings } from "../../services/settings/observe.js"
import { poolSettings, queueSettings } from "../../services/settings/pools.js"
import { backEndSettings, portSettings } from "../../services/settings/ports.js"
import { specSettings } from "../../services/settings/specs.js"
import { statusSettings } from "../../services/settings/status.js"
import { workerClientSettings } from "../../services/settings/worker.js"
import { canarySettings, SWITCHED_OFF, triggerSwitches } from "../../services/settings/triggers.js"
import { command } from "../command.js"

export const executor = command("executor", {
  about: "Keeps pods warm and grants their slots to routers, ours or Fission's",
  settings: [
    backEndSettings,
    portSettings,
    adminSettings,
    logSettings,
    queueSettings,
    poolSettings,
    executorApiSettings,
    tenantApiSettings,
    workerClientSettings,
    connectionSettings,
    scopeSettings,
    podSettings,
    deploymentSettings,
    leaderSettings,
    statusSettings,
    triggerSwitches,
    canarySettings,
    clusterBuildSettings,
    specSettings,
    archiveSettings,
    registrySettings
  ],
  defaults: SWITCHED_OFF,
  args: {},
  run: async () =>
    (await import("../service.js")).runService("executor", {
      local: async (path) => (await import("./local.js")).run(path),
      kubernetes: async () => (await import("./kubernetes.js")).run
    })
})

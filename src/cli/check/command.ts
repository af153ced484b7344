import { archiveSettings, registrySettings } from "../../services/settings/archives.js"
import { buildSettings, loadSettings } from "../../services/settings/local.js"
import { checkSettings, specSettings } from "../../services/settings/specs.js"
import { connectionSettings, scopeSettings, tenantSettings } from "../../services/settings/kubernetes.js"
import { command, specPath, toggle } from "../command.js"

export const check = command("check", {
  about: "Finds the faults of specs, or of a cluster's objects; exits 1 if one is an error",
  settings: [
    loadSettings,
    buildSettings,
    specSettings,
    archiveSettings,
    registrySettings,
    tenantSettings,
    scopeSettings,
    checkSettings,
    connectionSettings
  ],
  args: {
    path: specPath,
    load: toggle("Also load each function in its runtime, which runs its top-level code"),
    cluster: toggle("Read a cluster's objects instead of specs")
  },
  run: async ({ path, load, cluster }) =>
    cluster ? (await import("./cluster.js")).run(path, load) : (await import("./run.js")).run(path, load)
})

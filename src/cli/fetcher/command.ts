import { archiveSettings, registrySettings } from "../../services/settings/archives.js"
import { fetcherSettings } from "../../services/settings/fetcher.js"
import { internalAuthSettings } from "../../services/settings/internalAuth.js"
import { logSettings } from "../../services/settings/observe.js"
import { command } from "../command.js"

export const fetcher = command("fetcher", {
  about:
    "Runs beside a runtime in a function pod, and loads the function into it. The image's /fetcher is a lighter build",
  settings: [fetcherSettings, archiveSettings, registrySettings, internalAuthSettings, logSettings],
  args: {},
  run: async () => (await import("./program.js")).runFetcher
})

import * as Args from "@effect/cli/Args"
import { archiveSettings } from "../../services/settings/archives.js"
import { poolSettings, queueSettings } from "../../services/settings/pools.js"
import { command } from "../command.js"

export const dev = command("dev", {
  about: "Serves functions on this machine, and reloads them when they change",
  settings: [queueSettings, poolSettings, archiveSettings],
  args: {
    path: Args.text({ name: "path" }).pipe(
      Args.withDescription("A spec folder, its parent, or one function's file"),
      Args.withDefault(".")
    )
  },
  run: async ({ path }) => (await import("./run.js")).run(path)
})

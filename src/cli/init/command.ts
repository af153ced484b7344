import * as Args from "@effect/cli/Args"
import { initSettings } from "../../services/settings/specs.js"
import { command } from "../command.js"

export const init = command("init", {
  about: "Writes a first function and its specs, and overwrites nothing",
  settings: [initSettings],
  args: {
    folder: Args.text({ name: "folder" }).pipe(Args.withDescription("Made if it is missing"), Args.withDefault("."))
  },
  run: async ({ folder }) => (await import("./run.js")).run(folder)
})

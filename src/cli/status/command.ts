import * as Args from "@effect/cli/Args"
import * as Options from "@effect/cli/Options"
import { statusSettings } from "../../services/settings/observe.js"
import { command } from "../command.js"

export const status = command("status", {
  about: "Show pools, slots, problems, and why each recent pod was started",
  settings: [statusSettings],
  args: {
    name: Args.text({ name: "NAME" }).pipe(
      Args.withDescription("One function, as name or namespace/name, to show with its history."),
      Args.optional
    ),
    watch: Options.boolean("watch").pipe(Options.withDescription("Show it again every second.")),
    json: Options.boolean("json").pipe(
      Options.withDescription("Print the body of /status; one line each with --watch.")
    )
  },
  run: async (args) => (await import("./run.js")).run(args)
})

import { connectionSettings } from "../../services/settings/kubernetes.js"
import { statusSettings } from "../../services/settings/observe.js"
import { argument, command, option, toggle } from "../command.js"
import { targetArgs } from "../target/flags.js"

export const calls = command("calls", {
  about: "Lists, shows, retries or purges the asynchronous calls of a running dev or a cluster",
  settings: [statusSettings, connectionSettings],
  args: {
    action: argument("list, show, retry or purge", "list"),
    name: argument("A call's id, or a function as name or namespace/name", undefined),
    state: option(
      "queued|running|succeeded|dead",
      "Only calls in this state. For purge it is dead, unless an id is given"
    ),
    all: toggle("Retry or purge the calls of every function"),
    limit: option("number", "List at most so many, the newest first; the default is 50"),
    json: toggle("Print JSON"),
    ...targetArgs
  },
  run: async (args) => (await import("./run.js")).run(args)
})

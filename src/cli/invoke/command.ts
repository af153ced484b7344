import { connectionSettings } from "../../services/settings/kubernetes.js"
import { statusSettings } from "../../services/settings/observe.js"
import { argument, command, option, repeated, toggle } from "../command.js"
import { targetArgs } from "../target/flags.js"

export const invoke = command("invoke", {
  about: "Calls a function of a running dev or a cluster; exits 4 if it answers 4xx, and 5 if 5xx",
  settings: [statusSettings, connectionSettings],
  args: {
    name: argument("The function, as name or namespace/name", undefined),
    data: { ...option("text", "The body; @FILE reads a file, and @- standard input"), short: "d" },
    header: { ...repeated("name:value", "A header; give the flag once for each"), short: "H" },
    method: { ...option("method", "The default is POST with a body, else GET"), short: "X" },
    path: option("path", "The path and query that the function sees; the default is /"),
    async: toggle("Queue the call, and print its id"),
    include: { ...toggle("Print the status and the headers before the body"), short: "i" },
    ...targetArgs
  },
  run: async (args) => (await import("./run.js")).run(args)
})

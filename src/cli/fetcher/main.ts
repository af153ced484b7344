/** The fetcher alone, with the command line of Fission's, so that one pod template serves both. */
import { parseArgs } from "node:util"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import { fetcherSettings } from "../../services/settings/fetcher.js"
import { runMain } from "../runMain.js"
import { runFetcher } from "./program.js"

const USAGE = "usage: fetcher [-secret-dir DIR] [-cfgmap-dir DIR] [CODE_DIR]"

const variablesOf = (args: ReadonlyArray<string>): ReadonlyMap<string, string> => {
  const { values, positionals } = parseArgs({
    // Go takes one dash or two.
    args: args.map((arg) => arg.replace(/^-(?=\w\w)/, "--")),
    options: { "secret-dir": { type: "string" }, "cfgmap-dir": { type: "string" } },
    allowPositionals: true
  })
  if (positionals.length > 1) throw new Error("more than one folder")
  const given = [
    [fetcherSettings.secretsDir, values["secret-dir"]],
    [fetcherSettings.configsDir, values["cfgmap-dir"]],
    [fetcherSettings.codeDir, positionals[0]]
  ] as const
  return new Map(given.flatMap(([{ variable }, value]) => (value ? [[variable, value]] : [])))
}

runMain(
  Effect.try({
    try: () => variablesOf(process.argv.slice(2)),
    catch: () => ({ message: `cannot use the arguments ${process.argv.slice(2).join(" ").slice(0, 200)}; ${USAGE}` })
  }).pipe(
    Effect.flatMap((variables) =>
      Effect.withConfigProvider(
        runFetcher,
        ConfigProvider.orElse(ConfigProvider.fromMap(new Map(variables)), ConfigProvider.fromEnv)
      )
    )
  )
)

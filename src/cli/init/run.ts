import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import { routeOf, scaffold } from "../../layers/local/specs/scaffold.js"
import { read } from "../../services/settings/Setting.js"
import { initSettings } from "../../services/settings/specs.js"
import type { Program } from "../command.js"

const shellWord = (text: string): string => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`)

export const run = (folder: string): Program =>
  Effect.gen(function* () {
    const { language } = yield* read(initSettings)
    const languages = language === "all" ? (["node", "python", "php"] as const) : [language]
    const files = yield* scaffold(folder, languages)
    const next = [
      `effission dev${folder === "." ? "" : ` ${shellWord(folder)}`}`,
      ...languages.map((it) => `curl http://127.0.0.1:8888${routeOf(it)}`)
    ]
    const indented = (lines: ReadonlyArray<string>) => lines.map((line) => `  ${line}`)
    yield* Console.log(["Wrote", ...indented(files), "", "Try", ...indented(next)].join("\n"))
  })

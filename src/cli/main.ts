#!/usr/bin/env node
import * as Command from "@effect/cli/Command"
import manifest from "../../package.json" with { type: "json" }
import { dev } from "./dev/command.js"
import { runCli } from "./runCli.js"
import { runMain } from "./runMain.js"

const effission = Command.make("effission").pipe(
  Command.withDescription(manifest.description),
  Command.withSubcommands([
    // One command a line, in the order of the help.
    dev
  ])
)

runMain(runCli(effission, manifest.version, process.argv.slice(2)))

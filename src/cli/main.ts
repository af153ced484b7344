#!/usr/bin/env node
import manifest from "../../package.json" with { type: "json" }
import { add } from "./add/command.js"
import { calls } from "./calls/command.js"
import { check } from "./check/command.js"
import { deploy } from "./deploy/command.js"
import { destroy } from "./destroy/command.js"
import { dev } from "./dev/command.js"
import { executor } from "./executor/command.js"
import { fetcher } from "./fetcher/command.js"
import { init } from "./init/command.js"
import { invoke } from "./invoke/command.js"
import { logs } from "./logs/command.js"
import { render } from "./render/command.js"
import { router } from "./router/command.js"
import { runCli } from "./runCli.js"
import { runMain } from "./runMain.js"
import { secret } from "./secret/command.js"
import { status } from "./status/command.js"
import { store } from "./store/command.js"
import { worker } from "./worker/command.js"

const commands = [
  // One a line, in the order of the help.
  init,
  add,
  dev,
  invoke,
  logs,
  calls,
  check,
  deploy,
  destroy,
  secret,
  render,
  status,
  router,
  executor,
  worker,
  store,
  fetcher
]

runMain(runCli(manifest, commands, process.argv.slice(2)))

import { existsSync } from "node:fs"
import { delimiter, join } from "node:path"
import * as Either from "effect/Either"
import { COMMAND_ANNOTATION, hasCommand } from "../../../domain/workload/environment.js"
import type { Environment } from "../../../domain/objects/schemas.js"
import { packageFile } from "../../util/packageFile.js"

export type Runtime = "node" | "python" | "php" | "command"

/** How to start one generic pod. */
export interface Launch {
  readonly runtime: Runtime
  readonly program: string
  readonly args: ReadonlyArray<string>
  readonly env: NodeJS.ProcessEnv
  /** What to tell a user who lacks the program. */
  readonly install: string
}

const NODE_SERVER = "dist/runtimes/node.mjs"

/** The annotation wins; else a word in the last part of the image, without its tag, as in `fission/node-env-22:1`. */
export const runtimeOf = ({ metadata, spec }: Environment): Runtime | undefined => {
  if (hasCommand(metadata)) return "command"
  const [name = ""] = spec.runtime.image.toLowerCase().replace(/@.*/, "").replace(/.*\//, "").split(":")
  return /(?<![a-z])(?:node(?=js|[^a-z]|$)|(?:python|php)(?![a-z]))/.exec(name)?.[0] as Runtime | undefined
}

/** The command waits for a line on descriptor 3, which comes once the watchdog knows of it. */
const GATE = 'read -r _ <&3 && exec /bin/sh -c "$1" 3<&-'

export const launchOf = (
  environment: Environment,
  projectDir: string,
  inherited: NodeJS.ProcessEnv
): Either.Either<Launch, string> => {
  if (process.platform === "win32") return Either.left("pods run as processes on Linux and macOS; on Windows use WSL")
  const runtime = runtimeOf(environment)
  if (runtime === undefined) {
    return Either.left(
      `no runtime on this machine matches the image ${JSON.stringify(environment.spec.runtime.image)}: its name has ` +
        `none of the words node, python and php. Name a server to run in the annotation ${COMMAND_ANNOTATION}`
    )
  }
  const venv = join(projectDir, ".venv")
  const hasVenv = existsSync(join(venv, "bin/python"))
  const env = {
    ...inherited,
    ...(hasVenv && { VIRTUAL_ENV: venv, PATH: [join(venv, "bin"), inherited["PATH"]].join(delimiter) }),
    // Or a function's prints would reach the log late, or never.
    PYTHONUNBUFFERED: "1"
  }
  const launch = (install: string, program: string, ...args: ReadonlyArray<string>) =>
    Either.right({ runtime, program, args, env, install })
  switch (runtime) {
    case "node":
      return launch("Node.js 20 or later", process.execPath, packageFile(NODE_SERVER))
    case "python":
      return launch(
        "Python 3.9 or later (apt install python3, brew install python)",
        hasVenv ? join(venv, "bin/python") : "python3",
        packageFile("runtimes/python/server.py")
      )
    case "php":
      return launch(
        "PHP 8.1 or later (apt install php-cli, brew install php)",
        "php",
        packageFile("runtimes/php/server.php")
      )
    case "command":
      return launch("a shell", "/bin/sh", "-c", GATE, "sh", environment.metadata.annotations[COMMAND_ANNOTATION] ?? "")
  }
}

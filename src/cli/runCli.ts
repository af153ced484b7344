import { stripVTControlCharacters } from "node:util"
import * as CliConfig from "@effect/cli/CliConfig"
import * as Command from "@effect/cli/Command"
import * as HelpDoc from "@effect/cli/HelpDoc"
import * as ValidationError from "@effect/cli/ValidationError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import * as NodePath from "@effect/platform-node/NodePath"
import * as NodeTerminal from "@effect/platform-node/NodeTerminal"
import { CommandFailed } from "./command.js"

export const runCli = <Name extends string, A>(
  root: Command.Command<Name, never, { readonly message: string }, A>,
  version: string,
  args: ReadonlyArray<string>
) =>
  Command.run(root, { name: "effission", version, executable: "effission" })(["", "", ...args]).pipe(
    Effect.mapError((error) =>
      ValidationError.isValidationError(error)
        ? new CommandFailed({ message: stripVTControlCharacters(HelpDoc.toAnsiText(error.error)) })
        : error
    ),
    Effect.provide(Layer.mergeAll(NodeFileSystem.layer, NodePath.layer, NodeTerminal.layer, CliConfig.layer({ showTypes: false, showBuiltIns: false })))
  )

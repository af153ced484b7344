import * as Command from "@effect/cli/Command"
import * as ValidationError from "@effect/cli/ValidationError"
import * as FileSystem from "@effect/platform/FileSystem"
import * as Path from "@effect/platform/Path"
import { Terminal } from "@effect/platform/Terminal"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { CommandFailed, type Subcommand } from "./command.js"
import { commandHelp, overview, proseOf, type Row, rowsOf, toParser } from "./help.js"

/** The parser wants these for prompts and path arguments. We have neither, and the real ones slow every start. */
const Unused = Layer.mergeAll(
  FileSystem.layerNoop({}),
  Path.layer,
  Layer.mock(Terminal, { columns: Effect.succeed(80), rows: Effect.succeed(24), isTTY: Effect.succeed(false) })
)

/**
 * Puts the flags first, each with its value. The parser would take a mistyped flag, or one that lacks its value, for
 * an argument, and the word after a switch for the switch's value.
 */
const tidy = (rows: ReadonlyArray<Row>, words: ReadonlyArray<string>): Either.Either<Array<string>, string> => {
  const flags = new Map<string, string>()
  const args: Array<string> = []
  const rest = [...words]
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (word === "--") args.push(...rest.splice(0).map((arg) => (arg.startsWith("-") ? `./${arg}` : arg)))
    else if (!/^-./.test(word)) args.push(word)
    else {
      const [, flag = word, attached] = /^([^=]+)=(.*)$/s.exec(word) ?? []
      const parts = rows.map(({ term }) => term.split(/,? /)).find((names) => names.includes(flag))
      if (parts === undefined) return Either.left(`there is no flag ${flag}`)
      const isSwitch = parts.every((part) => part.startsWith("-"))
      const value = attached ?? (isSwitch ? "true" : rest[0]?.startsWith("--") ? undefined : rest.shift())
      if (value === undefined) return Either.left(`${flag} needs a value`)
      if (isSwitch && !/^(true|false)$/.test(value)) return Either.left(`${flag} can only be true or false`)
      flags.set(toParser(parts.find((part) => part.startsWith("--")) ?? flag), value)
    }
  }
  const extra = args[rows.filter(({ term }) => !term.startsWith("-")).length]
  if (extra !== undefined) return Either.left(`there is no place for the argument ${JSON.stringify(extra)}`)
  return Either.right([...[...flags].flat(), ...args])
}

/** Runs the command that the first word names. Every mistake on the command line fails with one line. */
export const runCli = (
  { description, version }: { readonly description: string; readonly version: string },
  subcommands: ReadonlyArray<Subcommand>,
  [name = "help", ...words]: ReadonlyArray<string>
): Effect.Effect<void, { readonly message: string }> => {
  const commands = new Map(subcommands.map((subcommand) => [subcommand.name, subcommand.command]))
  const asksHelp = (word: string): boolean => word === "--help" || word === "-h"
  if (name === "--version" || name === "version") return Console.log(version)
  if (name === "help" || asksHelp(name)) {
    return words[0] !== undefined && commands.has(words[0])
      ? runCli({ description, version }, subcommands, [words[0], "--help"])
      : Console.log(overview(description, commands))
  }
  const command = commands.get(name)
  if (command === undefined) {
    const message = `there is no command ${JSON.stringify(name)}; there are ${[...commands.keys()].join(", ")}`
    return new CommandFailed({ message })
  }
  if (words.some(asksHelp)) return Console.log(commandHelp(name, command))
  const misuse = (cause: string) => new CommandFailed({ message: `${cause} (see effission ${name} --help)` })
  return Effect.gen(function* () {
    const args = yield* Either.mapLeft(tidy(rowsOf(command), words), misuse)
    const console = yield* Effect.console
    // The parser prints its complaints as well as failing with them.
    const quiet = Console.withConsole({ ...console, error: () => Effect.void })
    yield* Command.transformHandler(command, (handler) => Console.withConsole(handler, console)).pipe(
      Command.run({ name, version }),
      (run) => quiet(run(["node", "effission", ...args])),
      Effect.mapError((error) => (ValidationError.isValidationError(error) ? misuse(proseOf(error.error)) : error)),
      Effect.provide(Unused)
    )
  })
}

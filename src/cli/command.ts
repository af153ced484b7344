import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { read, type Setting, type Settings } from "../services/settings/Setting.js"
import { type AnyCommand, toParser } from "./help.js"

/** Ends the command with status 1 and this line. With no message, the command has already said why. */
export class CommandFailed extends Data.TaggedError("CommandFailed")<{ readonly message: string }> {}

/** Texts that stand in for the settings' own defaults, by variable. */
export type Defaults = Readonly<Record<string, string>>

/** Any failure that has a message is printed as one line. */
export type Program = Effect.Effect<unknown, { readonly message: string }, Scope.Scope>

export interface Subcommand {
  readonly name: string
  readonly command: AnyCommand
  /** By variable. */
  readonly settings: Settings
}

export interface CommandSpec<Args extends Command.Command.Config> {
  readonly about: string
  /** Each setting becomes a flag, and is checked before anything starts. Groups may overlap. */
  readonly settings?: ReadonlyArray<Settings>
  readonly defaults?: Defaults
  /** Arguments, and options that are no settings. A path is `Args.text`: the command itself says what is missing. */
  readonly args: Args
  /** Imports the command's code only now, so that no other command pays for it. */
  readonly run: (args: Command.Command.ParseConfig<Args>) => Promise<Program>
}

/** An empty text counts as unset, so that it hides no default. */
const providerOf = (texts: Readonly<Record<string, string | undefined>>) =>
  ConfigProvider.fromMap(new Map(Object.entries(texts).flatMap(([name, text]) => (text ? [[name, text]] : []))))

/** Lays defaults under the flags and variables, for a command whose defaults depend on one of its flags. */
export const withDefaults =
  (defaults: Defaults) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.configProviderWith((given) =>
      Effect.withConfigProvider(
        effect,
        ConfigProvider.orElse(given, () => providerOf(defaults))
      )
    )

const optionOf = (flag: string, setting: Setting<unknown>, fallback: string): Options.Options<string | undefined> => {
  const { about, variable, parser } = setting
  // A switch is text too, which `runCli` supplies: a boolean option that is absent would say false, over the variable.
  return Options.text(flag).pipe(
    Options.withPseudoName(parser.placeholder === "switch" ? "" : parser.placeholder),
    Options.optional,
    Options.withDescription(`${about}. [${variable}${fallback && `, default ${fallback}`}]`),
    Options.map(Option.getOrUndefined)
  )
}

/** A subcommand whose Layers read a flag, else its variable, else the command's default, else the setting's. */
export const command = <const Args extends Command.Command.Config>(
  name: string,
  { about, settings: groups = [], defaults = {}, args, run }: CommandSpec<Args>
): Subcommand => {
  const settings = Object.fromEntries(groups.flatMap(Object.values<Setting<unknown>>).map((it) => [it.variable, it]))
  const flags = Options.all(
    Object.fromEntries(
      Object.entries(settings).flatMap(([variable, setting]) =>
        setting.flag === undefined
          ? []
          : [[variable, optionOf(toParser(setting.flag), setting, defaults[variable] ?? setting.fallback)]]
      )
    )
  )
  const made = Command.make(name, { args, flags }, (parsed) => {
    const given = parsed as { args: Command.Command.ParseConfig<Args>; flags: Record<string, string | undefined> }
    const provider = ConfigProvider.orElse(providerOf(given.flags), () => providerOf({ ...process.env }))
    return read(settings).pipe(
      Effect.zipRight(Effect.flatten(Effect.promise(() => run(given.args)))),
      Effect.asVoid,
      Effect.scoped,
      withDefaults(defaults),
      Effect.withConfigProvider(provider)
    )
  })
  return { name, command: Command.withDescription(made, about) as AnyCommand, settings }
}

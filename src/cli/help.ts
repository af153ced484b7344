/** @effect/cli's own help takes eight lines a flag, and colours a pipe. This lays out the same facts in two columns. */
import * as CliConfig from "@effect/cli/CliConfig"
import * as Command from "@effect/cli/Command"
import type { HelpDoc } from "@effect/cli/HelpDoc"
import type { Span } from "@effect/cli/HelpDoc/Span"

export type AnyCommand = Command.Command<string, never, { readonly message: string }, unknown>

/** An argument, as in `<path>`, or a flag, as in `-w, --watch` or `--port number`. */
export interface Row {
  readonly term: string
  readonly about: string
}

const WIDTH = 110
const TERM_WIDTH_MAX = 34
const BOILERPLATE = /^(This setting is optional|A user-defined piece of text|A true or false value|An integer)\b/

/** The parser would take `--log-level` for a flag of its own, so ours goes by another name there. */
export const toParser = (flag: string): string => flag.replace(/log-level$/, "log-level_")
export const fromParser = (text: string): string => text.replaceAll("log-level_", "log-level")

const textOf = (span: Span): string =>
  span._tag === "Sequence"
    ? textOf(span.left) + textOf(span.right)
    : typeof span.value === "string"
      ? span.value
      : textOf(span.value)

const blocksOf = (doc: HelpDoc): ReadonlyArray<HelpDoc> =>
  doc._tag === "Sequence" ? [...blocksOf(doc.left), ...blocksOf(doc.right)] : [doc]

export const proseOf = (doc: HelpDoc): string =>
  blocksOf(doc)
    .flatMap((block) => (block._tag === "Paragraph" ? [fromParser(textOf(block.value))] : []))
    .filter((paragraph) => !BOILERPLATE.test(paragraph))
    .join(" ")

const docOf = (command: AnyCommand): HelpDoc => Command.getHelp(command, CliConfig.make({ showBuiltIns: false }))

export const rowsOf = (command: AnyCommand): ReadonlyArray<Row> =>
  blocksOf(docOf(command))
    .flatMap((block) => (block._tag === "DescriptionList" ? block.definitions : []))
    .map(([term, doc]) => ({
      term: fromParser(textOf(term))
        .trim()
        .replace(/^\((.*?)\)/, "$1"),
      about: proseOf(doc)
    }))

const columns = (rows: ReadonlyArray<Row>): string => {
  const indent = Math.max(8, ...rows.map(({ term }) => term.length + 4).filter((width) => width <= TERM_WIDTH_MAX))
  const margin = `\n${" ".repeat(indent)}`
  // What stands in brackets at the end stays together.
  const line = new RegExp(`\\S.{0,${WIDTH - indent - 1}}(?<!\\[[^\\]]*)(?= |$)|\\[.*|\\S+`, "g")
  return rows
    .map(({ term, about }) => {
      const left = term.length + 4 > indent ? `  ${term}${margin}` : `  ${term}`.padEnd(indent)
      return (left + (about.match(line) ?? []).join(margin)).trimEnd()
    })
    .join("\n")
}

export const commandHelp = (name: string, command: AnyCommand): string => {
  const rows = rowsOf(command)
  const args = rows.filter(({ term }) => !term.startsWith("-")).map(({ term }) => ` [${term}]`)
  return [`Usage: effission ${name} [flags]${args.join("")}`, proseOf(docOf(command)), columns(rows)].join("\n\n")
}

export const overview = (about: string, commands: ReadonlyMap<string, AnyCommand>): string =>
  [
    "Usage: effission <command> [flags]",
    about,
    columns(Array.from(commands, ([term, command]) => ({ term, about: proseOf(docOf(command)) }))),
    "effission <command> --help lists a command's flags, with their environment variables and defaults."
  ].join("\n\n")

import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import { painter } from "../../domain/observe/style.js"
import { showsFunctions } from "../../domain/observe/words.js"
import type { CommandFailed, Program } from "../command.js"
import { adminPortOf } from "../target/choose.js"
import type { TargetFlags } from "../target/flags.js"
import { type AdminPort, ask, noFunction, type Report } from "./ask.js"
import { functionDetail, overview, ROWS_MAX } from "./render.js"

const unknownName = (port: AdminPort, name: string): Effect.Effect<never, CommandFailed> =>
  Effect.flatMap(ask(port, {}), ({ functions }) => noFunction(port.name, name, functions))

/** Draws on the terminal's other screen, with long lines cut, and gives the screen back when the Scope closes. */
const fullScreen = Effect.gen(function* () {
  const write = (text: string) => Effect.sync(() => void process.stdout.write(text))
  yield* Scope.addFinalizer(yield* Effect.scope, write("\u001b[?7h\u001b[?25h\u001b[?1049l"))
  yield* write("\u001b[?1049h\u001b[?25l\u001b[?7l")
  return (text: string) => {
    const lines = text.split("\n").slice(0, process.stdout.rows || undefined)
    return write(`\u001b[H${lines.map((line) => `\u001b[2K${line}`).join("\n")}\u001b[J`)
  }
})

export const run = (flags: TargetFlags & { readonly watch: boolean; readonly json: boolean }): Program =>
  Effect.gen(function* () {
    const { name, watch, json } = flags
    const port = yield* adminPortOf(flags)
    const paint = painter(process.stdout.isTTY && process.stdout.hasColors())
    const render = (report: Report): string =>
      json
        ? JSON.stringify(report, undefined, watch ? 0 : 2)
        : (name === undefined ? overview : functionDetail)(report, paint)

    const frame = ask(port, { name, limit: json || name !== undefined ? undefined : ROWS_MAX }).pipe(
      // A Function too broken to be read is known by its problem alone, and a deleted one by its calls.
      Effect.tap(({ functions, problems, process, asyncCalls }) =>
        name !== undefined &&
        showsFunctions(process?.role) &&
        functions.length + problems.length + (asyncCalls?.count ?? 0) === 0
          ? unknownName(port, name)
          : Effect.void
      ),
      Effect.map(render)
    )
    // A mistake in the URL or the name ends the command. Once it has worked, a watch outlasts a restart.
    const first = yield* frame
    if (!watch) return yield* Console.log(first)
    const onScreen = process.stdout.isTTY && !json
    const show = onScreen ? yield* fullScreen : (text: string) => Console.log(json ? text : `${text}\n`)
    const complain = onScreen ? (message: string) => show(paint("red", message)) : Console.error
    yield* show(first)
    yield* Effect.matchEffect(frame, { onSuccess: show, onFailure: ({ message }) => complain(message) }).pipe(
      Effect.schedule(Schedule.spaced("1 second")),
      Effect.raceFirst(readerGone)
    )
  })

/** As when the output goes to `head`. */
const readerGone = Effect.async<void>((resume) => void process.stdout.once("error", () => resume(Effect.void)))

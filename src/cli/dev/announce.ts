import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import { shortName } from "../../domain/objects/schemas.js"
import { escapeControls } from "../../domain/observe/redact.js"
import type { RouteStatus } from "../../domain/observe/status.js"
import { painter } from "../../domain/observe/style.js"
import { nextOf } from "../../domain/observe/triggerWords.js"
import { Catalog } from "../../services/Catalog.js"
import { Project } from "../../services/Project.js"
import { RouterView } from "../../services/RouterView.js"
import { TriggerView } from "../../services/TriggerView.js"
import { table } from "../status/table.js"

type Row = ReadonlyArray<string>

const ROWS_MAX = 200

const routeRow = (url: string, { namespace, methods, host, path, prefix, functions }: RouteStatus): Row => [
  methods.join(",") || "any",
  `${url}${path}${prefix ? "*" : ""}${host && ` (Host: ${host})`}`,
  functions
    .map(({ name, weight }) => shortName({ namespace, name }) + (functions.length > 1 ? ` (weight ${weight})` : ""))
    .join(", ")
]

/** Gives, of each list of rows, those that the last list lacked. Only so many columns are compared. */
const makeNews = (columns = Infinity) => {
  const keyOf = (row: Row): string => String(row.slice(0, columns))
  let known = new Set<string>()
  return (rows: ReadonlyArray<Row>): ReadonlyArray<Row> => {
    const before = known
    known = new Set(rows.map(keyOf))
    return rows.filter((row) => !before.has(keyOf(row))).sort((a, b) => (String(a[1]) < String(b[1]) ? -1 : 1))
  }
}

/** Prints the routes, the functions' URLs, the timers and the ignored kinds; then, until the Scope closes, those that are new. */
export const announce = (url: string, functionRoutes: boolean) =>
  Effect.gen(function* () {
    const [catalog, project, view, triggers] = yield* Effect.all([Catalog, Project, RouterView, TriggerView])
    const paint = painter(process.stdout.isTTY && process.stdout.hasColors())
    const [newRoutes, newFunctions, newTimers, newKinds] = [makeNews(), makeNews(), makeNews(3), makeNews()]
    const bounded = (titles: Row, rows: ReadonlyArray<Row>): string =>
      table(paint, titles, rows.slice(0, ROWS_MAX)) +
      (rows.length > ROWS_MAX ? `\nand ${rows.length - ROWS_MAX} more, which the live page lists` : "")

    const printNews = Effect.suspend(() => {
      const routes = newRoutes(view.routes().map((route) => routeRow(url, route)))
      const names = functionRoutes ? Array.from(catalog.list("Function"), (fn) => shortName(fn.metadata)) : []
      const functions = newFunctions(names.map((name) => [name, `${url}/fission-function/${name}`]))
      const now = new Date()
      const timers = newTimers(
        triggers
          .list(now.getTime())
          .filter(({ kind }) => kind === "TimeTrigger")
          .map((it) => [shortName(it), it.function, it.subject, nextOf(it, now.toISOString())])
      )
      const kinds = newKinds(Array.from(project.ignoredKinds(), ([kind, count]) => [String(count), kind]))
      const blocks = [
        bounded(["METHODS", "ROUTE", "FUNCTION"], routes),
        bounded(["FUNCTION", "URL"], functions),
        bounded(["TIMER", "FUNCTION", "SCHEDULE", "NEXT"], timers),
        kinds.length > 0 ? escapeControls(`Ignored: ${kinds.map((row) => row.join(" ")).join(", ")}`) : ""
      ].filter(Boolean)
      return blocks.length === 0 ? Effect.void : Console.log(`\n${blocks.join("\n\n")}\n`)
    })

    yield* printNews
    const changed = yield* Effect.makeLatch()
    yield* catalog.subscribe(() => changed.unsafeOpen())
    yield* Effect.forkScoped(Effect.forever(Effect.all([changed.await, changed.close, printNews])))
  })

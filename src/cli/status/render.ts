import { type HistoryEntry, keyOf } from "../../domain/observe/history.js"
import { escapeControls } from "../../domain/observe/redact.js"
import type { FunctionReport, PodReport } from "../../domain/observe/report.js"
import { describeProblem } from "../../domain/observe/status.js"
import type { Paint } from "../../domain/observe/style.js"
import {
  ago,
  asyncTotalsOf,
  causeOf,
  caveats,
  counted,
  detailOf,
  errorsOf,
  eventNames,
  methodsOf,
  number,
  oldestOf,
  pathOf,
  processOf,
  showsFunctions,
  slotsOf,
  span
} from "../../domain/observe/words.js"
import type { Report } from "./ask.js"
import { type Cell, table } from "./table.js"
import { triggerTables } from "./triggers.js"

export const ROWS_MAX = 40
const RECENT_MAX = 10

const blocks = (...texts: ReadonlyArray<string>): string => texts.filter(Boolean).join("\n\n")

/** A message of several lines, with the later ones behind a bar. */
const quoted = (text: string): string => text.trimEnd().split(/\r?\n/).map(escapeControls).join("\n       │ ")

const more = (paint: Paint, shown: number, all: number): string =>
  all > shown ? `\n${paint("dim", `… and ${number(all - shown)} more; --json lists all`)}` : ""

const problemsOf = ({ problems, counts }: Report, paint: Paint): string =>
  problems
    .map((problem) => {
      const mark = problem.severity === "warning" ? paint("yellow", "warning") : paint("red", "error  ")
      return `${mark}  ${quoted(describeProblem(problem))}`
    })
    .join("\n") + more(paint, problems.length, counts.problems)

const podTitles = ["POD", "STATE", "SLOTS>", "CALLS>", "AGE>", "IDLE>", "ADDRESS"]

const podCells = (fn: FunctionReport, pod: PodReport): Array<Cell> => [
  pod.name,
  [pod.state, pod.state === "ready" ? "green" : "yellow"],
  slotsOf(fn, [pod]),
  number(pod.calls),
  span(pod.ageMs),
  pod.activeRequests > 0 ? "-" : span(pod.idleMs),
  pod.address
]

const eventCell = ({ event }: HistoryEntry): Cell => [
  eventNames[event],
  event === "coldStart" ? "cyan" : event === "podEnded" ? undefined : "red"
]

const functionsOf = ({ functions, counts, time }: Report, paint: Paint): string =>
  table(
    paint,
    ["FUNCTION", "PODS>", "SLOTS>", "WAITING>", "COLD>", "WARM>", "CALL>", "LAST COLD START"],
    functions.map((fn) => [
      [keyOf(fn), "bold"],
      `${fn.pods.length}${fn.starting ? `+${fn.starting}` : ""}`,
      slotsOf(fn),
      [number(fn.waiting), fn.waiting > 0 ? "yellow" : undefined],
      number(fn.coldStarts),
      number(fn.warmHits),
      fn.callMs ? span(fn.callMs) : "-",
      fn.lastColdStart === undefined
        ? "-"
        : fn.lastColdStart.event === "coldStartFailed"
          ? [`${ago(fn.lastColdStart.time, time)}: failed`, "red"]
          : `${ago(fn.lastColdStart.time, time)}: ${fn.lastColdStart.why}`
    ])
  ) + more(paint, functions.length, counts.functions)

const asyncCallsOf = ({ asyncCalls: calls, time }: Report, paint: Paint): string => {
  const title = paint("dim", "Asynchronous calls:")
  if (calls?.unknown !== undefined) return `${title} ${paint("yellow", escapeControls(`not known: ${calls.unknown}`))}`
  if (calls === undefined || calls.count === 0) return ""
  const rows = calls.functions.map((it): Array<Cell> => [
    [keyOf(it.function), "bold"],
    number(it.queued),
    number(it.running),
    [number(it.dead), it.dead > 0 ? "red" : undefined],
    oldestOf(it, time),
    it.causes.map(causeOf).join("; ") || "-"
  ])
  const titles = ["FUNCTION", "QUEUED>", "RUNNING>", "DEAD>", "OLDEST>", "CAUSES"]
  return `${title} ${asyncTotalsOf(calls)}\n${table(paint, titles, rows)}${more(paint, rows.length, calls.count)}`
}

const triggersOf = ({ triggers = [], counts, time }: Report, paint: Paint): string =>
  triggerTables(triggers, time, paint) + more(paint, triggers.length, counts.triggers)

const callFigures = ({ coldStarts, warmHits, traffic }: FunctionReport | Report["totals"]): Array<string> => [
  ...(coldStarts === null || warmHits === null
    ? [counted(traffic?.calls ?? 0, "call")]
    : [counted(coldStarts, "cold start"), counted(warmHits, "warm hit")]),
  ...(traffic?.errors ? [`${number(traffic.errors)} failed`] : [])
]

/** The last line: whose report this is. */
const sourceOf = ({ process }: Report, paint: Paint): string =>
  process === undefined
    ? ""
    : paint("dim", [escapeControls(`From ${processOf(process)}.`), caveats[process.role]].filter(Boolean).join(" "))

const summaryOf = ({ counts, totals, pending, namespaces }: Report, paint: Paint): string => {
  const figures = [
    counted(counts.functions, "function"),
    counted(totals.pods, "pod"),
    `${number(totals.activeRequests)} of ${counted(totals.slots, "slot")} busy`,
    `${number(totals.waiting)} waiting`,
    ...callFigures(totals)
  ]
  const listed = namespaces.slice(0, RECENT_MAX).map(({ name, state }) => {
    const text = escapeControls(state === "ready" ? name : `${name} (${state})`)
    return paint(state === "ready" ? undefined : state === "failed" ? "red" : "yellow", text)
  })
  const rest = counts.namespaces > listed.length ? ` and ${number(counts.namespaces - listed.length)} more` : ""
  return [
    figures.join(", "),
    `${paint("dim", "Namespaces:")} ${listed.join(", ") || "none"}${rest}`,
    ...(pending.length === 0 ? [] : [paint("yellow", `Not ready; waiting for: ${escapeControls(pending.join(", "))}`)])
  ].join("\n")
}

export const overview = (report: Report, paint: Paint): string => {
  if (!showsFunctions(report.process?.role)) return blocks(problemsOf(report, paint), sourceOf(report, paint))
  const pods = report.functions.flatMap((fn) => fn.pods.map((pod) => [keyOf(fn), ...podCells(fn, pod)]))
  const shownPods = pods.slice(0, ROWS_MAX)
  return blocks(
    summaryOf(report, paint),
    problemsOf(report, paint),
    functionsOf(report, paint),
    asyncCallsOf(report, paint),
    triggersOf(report, paint),
    table(
      paint,
      ["WHEN>", "FUNCTION", "EVENT", "TOOK>", "WHY"],
      report.history
        .slice(0, RECENT_MAX)
        .map((entry) => [
          ago(entry.time, report.time),
          keyOf(entry),
          eventCell(entry),
          entry.event === "podEnded" ? "-" : span(entry.durationMs),
          entry.why
        ])
    ),
    table(paint, ["FUNCTION", ...podTitles], shownPods) + more(paint, shownPods.length, report.totals.pods),
    table(
      paint,
      ["ENVIRONMENT", "WARM PODS>"],
      report.warmPools.map((pool) => [
        keyOf(pool),
        [`${pool.ready}/${pool.desired}`, pool.ready < pool.desired ? "yellow" : undefined]
      ])
    ) + more(paint, report.warmPools.length, report.counts.warmPools),
    table(
      paint,
      ["ROUTER", "STATE", "SLOTS>"],
      report.routers.map((it) => [it.name, it.connected ? "connected" : ["away", "yellow"], number(it.slots)])
    ),
    sourceOf(report, paint)
  )
}

const historyOf = (entries: ReadonlyArray<HistoryEntry>, now: string, paint: Paint): string => {
  if (entries.length === 0) return paint("dim", "No cold starts on record.")
  const failed = entries.find((entry) => entry.event === "coldStartFailed")
  return blocks(
    table(
      paint,
      ["WHEN>", "EVENT", "POD", "WHY", "DETAIL"],
      entries.map((entry) => [
        ago(entry.time, now),
        eventCell(entry),
        "pod" in entry ? entry.pod : "-",
        entry.why,
        detailOf(entry)
      ])
    ),
    failed === undefined ? "" : `${paint("red", `Last failure, ${ago(failed.time, now)}:`)} ${quoted(failed.error)}`
  )
}

const detailOfFunction = (report: Report, fn: FunctionReport, paint: Paint): string => {
  const figures = [
    counted(fn.pods.length, "pod") + (fn.starting ? ` and ${fn.starting} starting` : ""),
    `${slotsOf(fn)} slots busy`,
    `${number(fn.waiting)} waiting`,
    ...callFigures(fn),
    ...(fn.callMs ? [`${span(fn.callMs)} a call`] : [])
  ]
  const routes = report.routes
    .filter((route) => route.namespace === fn.namespace && route.functions.some(({ name }) => name === fn.name))
    .map((route) => `${paint("dim", "Route:")} ${escapeControls(`${methodsOf(route)} ${pathOf(route)}`)}`)
  const failed = errorsOf(fn) === "" ? [] : [`${paint("dim", "Failed:")} ${errorsOf(fn)}`]
  const history = report.history.filter((entry) => keyOf(entry) === keyOf(fn))
  return blocks(
    [`${paint("bold", escapeControls(keyOf(fn)))}: ${figures.join(", ")}`, ...routes, ...failed].join("\n"),
    table(
      paint,
      podTitles,
      fn.pods.map((pod) => podCells(fn, pod))
    ),
    fn.coldStarts === null ? "" : historyOf(history, report.time, paint)
  )
}

/** A bare name shows the function of that name in each namespace. */
export const functionDetail = (report: Report, paint: Paint): string =>
  blocks(
    problemsOf(report, paint),
    ...report.functions.map((fn) => detailOfFunction(report, fn, paint)),
    asyncCallsOf(report, paint),
    triggersOf(report, paint),
    sourceOf(report, paint)
  )

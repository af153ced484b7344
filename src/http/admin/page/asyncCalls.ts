import type { Report } from "../../../domain/observe/report.js"
import { asyncTotalsOf, causeOf, number, oldestOf } from "../../../domain/observe/words.js"
import { type Child, html } from "./dom.js"
import { functionLink, section, share, table } from "./parts.js"

const TITLE = "Asynchronous calls"
const CAUSES_MAX = 4

export const asyncCallsSection = ({ asyncCalls: calls, time }: Report): Child => {
  if (calls?.unknown !== undefined) {
    return section("calls", TITLE, "", html("p", "empty message warn", `Not known: ${calls.unknown}`))
  }
  if (calls === undefined || calls.count === 0) return false
  const figure = (count: number, tone: string): Element => html("span", count > 0 ? tone : "faint", number(count))
  const rows = calls.functions.map((it) => [
    functionLink(it.function),
    figure(it.queued, "badge warn"),
    figure(it.running, ""),
    figure(it.dead, "badge bad"),
    oldestOf(it, time),
    [
      it.causes
        .slice(0, CAUSES_MAX)
        .map((cause) =>
          html(
            "div",
            "message",
            html("span", cause.state === "dead" ? "bad" : "warn", causeOf(cause)),
            html("span", "faint", ` ${cause.message}`)
          )
        ),
      it.causes.length > CAUSES_MAX && html("div", "faint", `and ${it.causes.length - CAUSES_MAX} more`)
    ]
  ])
  const note = [asyncTotalsOf(calls), rows.length < calls.count && `; functions: ${share(rows.length, calls.count)}`]
  return section("calls", TITLE, note, table(["Function", "Queued>", "Running>", "Dead>", "Oldest>", "Causes"], rows))
}

import type { Query, Report } from "../../../domain/observe/report.js"
import { describeProblem } from "../../../domain/observe/status.js"
import {
  caveats,
  counted,
  errorsOf,
  isDelegate,
  methodsOf,
  number,
  pathOf,
  showsFunctions,
  span
} from "../../../domain/observe/words.js"
import { asyncCallsSection } from "./asyncCalls.js"
import { type Child, html } from "./dom.js"
import { functionsSection, podsSection } from "./functions.js"
import { historySection } from "./history.js"
import { empty, functionLink, nameOf, rate, section, share, slots, sparkline, table } from "./parts.js"
import { type Sample, samplesOf, type Trends } from "./trends.js"
import { triggersSection } from "./triggers.js"

const problemsSection = ({ problems, counts }: Report): Child => {
  const items = problems.map(({ severity = "error", ...problem }) =>
    html(
      "li",
      "",
      html("span", severity === "error" ? "badge bad" : "badge warn", severity),
      html("span", "message", describeProblem(problem))
    )
  )
  return (
    items.length > 0 && section("problems", "Problems", share(items.length, counts.problems), html("ul", "", items))
  )
}

const tiles = ({ totals, functions }: Report, trends: Trends): Element => {
  const samples = samplesOf(trends, "")
  const latest = samples.at(-1)
  const line = (of: (sample: Sample) => number | undefined, tone = "") =>
    sparkline(
      samples.map((sample) => of(sample) ?? 0),
      tone
    )
  const tile = (title: string, figure: string, note: Child, foot: Child) =>
    html("div", "tile", html("h3", "", title), html("p", "", html("b", "", figure), html("span", "note", note)), foot)
  const errors = latest?.errorsPerS ? html("span", "bad", `${rate(latest.errorsPerS)} failing`) : ""
  const served = (totals.coldCalls ?? 0) + (totals.warmHits ?? 0)
  const warmShare = served > 0 ? `${Math.floor(((totals.warmHits ?? 0) / served) * 1000) / 10}% of calls were warm` : ""
  const [only, another] = functions
  const failed = html("p", "note bad", only && !another && errorsOf(only))
  const calls = line((sample) => sample.callsPerS)
  const latencies = line((sample) => sample.latencyMs)
  const busy = line((sample) => sample.activeRequests)
  const queue = line((sample) => sample.waiting, "warn")
  return html(
    "div",
    "tiles",
    tile("Calls a second", latest ? rate(latest.callsPerS) : "–", errors, calls),
    totals.traffic &&
      tile("Mean latency", latest?.latencyMs === undefined ? "–" : span(latest.latencyMs), "", latencies),
    tile(
      "Slots busy",
      number(totals.activeRequests),
      `of ${number(totals.slots)} on ${counted(totals.pods, "pod")}`,
      busy
    ),
    tile("Queued", number(totals.waiting), "", queue),
    totals.traffic && tile("Failed calls", number(totals.traffic.errors), `of ${number(totals.traffic.calls)}`, failed),
    tile("Cold starts", number(totals.coldStarts), "", html("p", "note", warmShare))
  )
}

const routesSection = ({ routes, counts }: Report): Child => {
  const rows = routes.map((route) => [
    html("code", "faint", methodsOf(route)),
    html("code", { class: "message", title: `HTTPTrigger ${route.name}` }, pathOf(route)),
    route.functions.map(({ name, weight }, _, all) =>
      html("div", "", functionLink({ namespace: route.namespace, name }), all.length > 1 && ` weight ${weight}`)
    )
  ])
  const note = share(rows.length, counts.routes)
  return rows.length > 0 && section("routes", "Routes", note, table(["Methods", "Path", "Function"], rows))
}

const warmPoolsSection = ({ warmPools, counts }: Report): Child => {
  const rows = warmPools.map((pool) => [nameOf(pool), slots(pool.ready, pool.desired), `${pool.ready}/${pool.desired}`])
  const note = number(counts.warmPools)
  return rows.length > 0 && section("warm", "Warm pools", note, table(["Environment", "", "Ready>"], rows))
}

const routersSection = ({ routers, counts, process }: Report): Child => {
  const rows = routers.map(({ name, connected, slots }) => [
    html("span", { class: "name", title: name }, name),
    connected ? "connected" : html("span", "warn", "away"),
    number(slots)
  ])
  const body = rows.length > 0 ? table(["Router", "State", "Slots>"], rows) : empty("None of effission's is connected.")
  return process.role === "executor" && section("routers", "Routers", number(counts.routers), body)
}

const namespacesSection = ({ namespaces, counts }: Report): Element => {
  const badges = namespaces.map(({ name, state }) =>
    state === "ready"
      ? html("span", "badge", name)
      : html("span", state === "failed" ? "badge bad" : "badge warn", `${name}: ${state}`)
  )
  const body = badges.length > 0 ? html("div", "badges", badges) : empty("None.")
  return section("namespaces", "Namespaces", number(counts.namespaces), body)
}

const pools = (report: Report, trends: Trends, { name, filter }: Query): Child => [
  tiles(report, trends),
  functionsSection(report, trends, Boolean(name ?? filter)),
  name !== undefined && podsSection(report),
  triggersSection(report),
  asyncCallsSection(report),
  !isDelegate(report.process.role) && historySection(report, name === undefined ? 6 : 50),
  html(
    "div",
    "columns",
    routesSection(report),
    name === undefined &&
      html("div", "stack", routersSection(report), warmPoolsSection(report), namespacesSection(report))
  )
]

export const view = (report: Report, trends: Trends, query: Query): Element => {
  const caveat = caveats[report.process.role]
  return html(
    "main",
    "",
    // Always there, so that what follows keeps its place in the tree.
    html(
      "div",
      "alerts",
      query.name !== undefined && html("p", "crumbs", html("a", { href: "#" }, "All functions"), ` › ${query.name}`),
      caveat && html("p", { id: "caveat", class: "faint" }, caveat),
      problemsSection(report)
    ),
    showsFunctions(report.process.role) && pools(report, trends, query)
  )
}

import { keyOf } from "../../../domain/observe/history.js"
import type { FunctionReport, PodReport, Report } from "../../../domain/observe/report.js"
import { ago, counted, errorsOf, isDelegate, number, slotsOf, span, UNKNOWN } from "../../../domain/observe/words.js"
import { type Child, html } from "./dom.js"
import { empty, functionLink, rate, section, share, slots, sparkline, table } from "./parts.js"
import { callsOf, samplesOf, type Trends } from "./trends.js"

const CHIPS_MAX = 12
const POD_ROWS_MAX = 100

const chipOf = (pod: PodReport): Element => {
  const title = `${pod.name}: ${pod.state}, ${pod.activeRequests} of ${counted(pod.slots, "slot")} busy`
  return html("span", { class: `pod ${pod.state}`, title }, slots(pod.activeRequests, pod.slots))
}

const podsOf = (fn: FunctionReport): Child => {
  const pods = fn.pods.slice(0, CHIPS_MAX).map((pod) => chipOf(pod))
  const starting = Array.from({ length: Math.min(fn.starting ?? 0, CHIPS_MAX - pods.length) }, () =>
    html("span", { class: "pod starting", title: "starting" }, slots(0, fn.requestsPerPod))
  )
  const hidden = fn.pods.length + (fn.starting ?? 0) - pods.length - starting.length
  const note =
    hidden > 0
      ? `+${number(hidden)}`
      : pods.length + starting.length === 0 && (fn.starting === null ? "no slot held" : "no pods")
  return html("div", "pods", pods, starting, note && html("span", "faint", note))
}

const lastStartOf = ({ lastColdStart: last }: FunctionReport, now: string): Child =>
  last && [
    last.event === "coldStartFailed" ? html("span", { class: "bad", title: last.error }, "failed") : last.why,
    html("span", "faint when", ` ${ago(last.time, now)}`)
  ]

export const functionsSection = (report: Report, trends: Trends, narrowed: boolean): Element => {
  // The server picks the busiest. Here they stand by name, so that no row moves when a queue comes and goes.
  const rest = (fn: FunctionReport): number => Number(fn.pods.length + (fn.starting ?? 0) + fn.waiting === 0)
  const listed = report.functions.toSorted((a, b) => rest(a) - rest(b) || keyOf(a).localeCompare(keyOf(b)))
  const rows = listed.map((fn) => {
    const samples = samplesOf(trends, keyOf(fn))
    const latest = samples.at(-1)
    const latencyMs = samples.findLast((sample) => sample.latencyMs !== undefined)?.latencyMs ?? fn.callMs ?? 0
    const failing = latest !== undefined && latest.errorsPerS > 0
    const rates = samples.map((sample) => sample.callsPerS)
    return [
      functionLink(fn),
      podsOf(fn),
      slotsOf(fn),
      html("span", fn.waiting > 0 ? "badge warn" : "faint", number(fn.waiting)),
      html(
        "div",
        "rate",
        sparkline(rates, failing ? "bad" : ""),
        html("span", "", latest ? rate(latest.callsPerS) : UNKNOWN)
      ),
      latencyMs > 0 ? span(latencyMs) : html("span", "faint", UNKNOWN),
      number(callsOf(fn)),
      fn.traffic
        ? html(
            "span",
            { class: fn.traffic.errors > 0 ? "bad" : "faint", title: errorsOf(fn) },
            number(fn.traffic.errors)
          )
        : UNKNOWN,
      number(fn.coldStarts),
      number(fn.warmHits),
      fn.coldStarts === null ? UNKNOWN : lastStartOf(fn, report.time)
    ]
  })
  const titles = [
    "Function",
    "Pods",
    "Slots>",
    "Queue>",
    "Calls/s>",
    "Latency>",
    "Calls>",
    "Failed>",
    "Cold>",
    "Warm>",
    "Last cold start"
  ]
  return section(
    "functions",
    "Functions",
    share(rows.length, report.counts.functions),
    rows.length > 0 ? table(titles, rows) : empty(narrowed ? "No function matches." : "There are no functions yet.")
  )
}

export const podsSection = ({ functions, totals, process }: Report): Element => {
  const rows = functions
    .flatMap((fn) => fn.pods)
    .slice(0, POD_ROWS_MAX)
    .map((pod) => [
      html("code", "", pod.name),
      html("div", "pods", chipOf(pod), pod.state),
      html("code", "", pod.address),
      number(pod.delegated),
      number(pod.calls),
      span(pod.ageMs),
      pod.activeRequests > 0 ? UNKNOWN : span(pod.idleMs)
    ])
  return section(
    "pods",
    "Pods",
    rows.length < totals.pods ? `the first ${rows.length} of ${number(totals.pods)}` : number(totals.pods),
    rows.length > 0
      ? table(["Pod", "State", "Address", "Delegated>", "Calls>", "Age>", "Idle>"], rows)
      : empty(
          isDelegate(process.role)
            ? `This ${process.role} holds no slot. The next call asks the executor for one.`
            : "None."
        )
  )
}

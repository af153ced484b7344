import { type CallState, type CallSummary, queueOf } from "../../domain/calls/call.js"
import { contentOf } from "../../domain/calls/protocol.js"
import { escapeControls, isSecretName, REDACTED } from "../../domain/observe/redact.js"
import type { Paint, Style } from "../../domain/observe/style.js"
import { counted, span } from "../../domain/observe/words.js"
import type { CallDetail } from "../../domain/calls/workerApi.js"
import { table } from "../status/table.js"

const CAUSE_CHARS_MAX = 80
const BODY_CHARS_MAX = 4000

const styles: Record<CallState, Style> = { queued: "yellow", running: "cyan", succeeded: "green", dead: "red" }

const shortened = (text: string, most: number): string => (text.length > most ? `${text.slice(0, most)}…` : text)

const causeOf = ({ cause, deadReason }: CallSummary): string => {
  const own = cause && `${cause.reason}: ${cause.message}`
  return deadReason === undefined || deadReason === "http_4xx" ? (own ?? "") : `${deadReason}${own ? `; ${own}` : ""}`
}

export const listOf = (calls: ReadonlyArray<CallSummary>, now: number, paint: Paint): string =>
  table(
    paint,
    ["ID", "FUNCTION", "STATE", "ATTEMPTS>", "AGE>", "CAUSE"],
    calls.map((call) => [
      call.id,
      queueOf(call.function),
      [call.state, styles[call.state]],
      `${call.attempts}`,
      span(now - call.queuedAt),
      shortened(causeOf(call), CAUSE_CHARS_MAX) || "-"
    ])
  )

const pairsOf = (list: ReadonlyArray<string>): Array<readonly [string, string]> =>
  list.flatMap((name, at) => (at % 2 === 0 ? [[name, list[at + 1] ?? ""] as const] : []))

const timeOf = (millis: number | undefined): string | undefined =>
  millis === undefined ? undefined : new Date(millis).toISOString()

export const jsonOf = ({ request, response, ...call }: CallDetail): object => ({
  ...call,
  queuedAt: timeOf(call.queuedAt),
  dueAt: timeOf(call.dueAt),
  settledAt: timeOf(call.settledAt),
  request: request && { ...request, headers: pairsOf(request.headers), body: undefined, ...contentOf(request.body) },
  response: response && { ...response, body: undefined, ...contentOf(response.body) }
})

const messageOf = (first: string, headers: ReadonlyArray<readonly [string, string]>, bytes: Uint8Array): string => {
  const content = contentOf(bytes)
  const text = "body" in content ? content.body : ""
  const isWhole = "body" in content && text.length <= BODY_CHARS_MAX
  const body = [
    ...(text === "" ? [] : shortened(text, BODY_CHARS_MAX).trimEnd().split(/\r?\n/)),
    ...(isWhole ? [] : [`(${counted(bytes.length, "byte")}; --json gives them all)`])
  ]
  const fields = headers.map(([name, value]) => `${name}: ${isSecretName(name) ? REDACTED : value}`)
  const lines = [first, ...fields, ...(body.length > 0 ? ["", ...body] : [])]
  return lines.map((line) => `  ${escapeControls(line)}`.trimEnd()).join("\n")
}

export const detailOf = ({ request, response, ...call }: CallDetail, paint: Paint): string => {
  const facts = Object.entries({
    Call: call.id,
    Function: queueOf(call.function),
    State: `${call.state}, ${counted(call.attempts, "attempt")}`,
    Cause: causeOf(call),
    From: call.source && `${call.source.kind} ${call.source.name}`,
    Queued: timeOf(call.queuedAt),
    Due: timeOf(call.dueAt),
    Ended: timeOf(call.settledAt)
  }).flatMap(([name, text]) =>
    text
      ? `${paint("dim", name.padEnd(9))} ${paint(name === "State" ? styles[call.state] : undefined, escapeControls(text))}`
      : []
  )
  const sent = request && messageOf(`${request.method} ${request.target}`, pairsOf(request.headers), request.body)
  const answered = response && messageOf(`${response.status}`, Object.entries(response.headers), response.body)
  return [
    facts.join("\n"),
    sent && `${paint("dim", "Request")}\n${sent}`,
    answered &&
      `${paint("dim", `Last response${response.truncated ? ", of which only the start was stored" : ""}`)}\n${answered}`
  ]
    .filter(Boolean)
    .join("\n\n")
}

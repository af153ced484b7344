/** The headers that a function sees. They are built as text, since that is what goes on the wire. */
import type { Metadata } from "../objects/schemas.js"
import { type HeaderList, fieldValue, HOP_BY_HOP, isToken, tokensOf } from "./fields.js"

export const REQUEST_ID = "X-Fission-Request-ID"

/** What one pass over a caller's headers found. */
export interface Incoming {
  /** The lines that go to the function unchanged. */
  lines: string
  host: string | undefined
  hosts: number
  requestId: string | undefined
  traceparent: string | undefined
  /** The header with which one router calls another. */
  peer: string | undefined
  /** `X-Fission-Invoke-Mode`. */
  mode: string | undefined
  forwardedFor: string
  hasForwardedHost: boolean
  hasForwardedProto: boolean
}

/** WSGI and CGI servers read an underscore as a dash, so both spellings are ours. */
const owned =
  /^x[-_]fission[-_](?:(?:function|params|auth|invocation)[-_]|(?:full[-_]url|request[-_]id|invoke[-_]mode)$)/

const namedByConnection = (headers: HeaderList): Array<string> | undefined => {
  let named: Array<string> | undefined
  for (let at = 0; at < headers.length; at += 2) {
    const name = headers[at] as string
    const value = headers[at + 1] as string
    if (name.length !== 10 || value === "keep-alive" || name.toLowerCase() !== "connection") continue
    named = [...(named ?? []), ...tokensOf(value)]
  }
  return named
}

export const readHeaders = (headers: HeaderList): Incoming => {
  const found: Incoming = {
    lines: "",
    host: undefined,
    hosts: 0,
    requestId: undefined,
    traceparent: undefined,
    peer: undefined,
    mode: undefined,
    forwardedFor: "",
    hasForwardedHost: false,
    hasForwardedProto: false
  }
  const listed = namedByConnection(headers)
  const named = listed && new Set(listed)
  for (let at = 0; at < headers.length; at += 2) {
    const name = headers[at] as string
    const value = headers[at + 1] as string
    const lower = name.toLowerCase()
    if (lower === "host") {
      found.host = value
      found.hosts++
    } else if (lower === "te") {
      if (tokensOf(value).includes("trailers")) found.lines += "TE: trailers\r\n"
    } else if (HOP_BY_HOP.has(lower) || named?.has(lower) || lower === "content-length" || lower === "expect") {
      continue
    } else if (lower === "x-fission-request-id") {
      if (/^[!-~]{1,192}$/.test(value)) found.requestId ??= value
    } else if (lower === "traceparent") {
      found.traceparent = value
    } else if (lower === "x-effission-peer") {
      found.peer = value
    } else if (lower === "x-forwarded-for") {
      found.forwardedFor += `${value}, `
    } else if (!owned.test(lower)) {
      if (lower === "forwarded" || lower === "x-forwarded-host") found.hasForwardedHost = true
      if (lower === "x-forwarded-proto") found.hasForwardedProto = true
      found.lines += `${name}: ${value}\r\n`
    } else if (lower === "x-fission-invoke-mode") {
      found.mode = value
    }
  }
  return found
}

export const isHost = (text: string): boolean => /^(?:[\w.~%-]*|\[[\w:.%]+\])(?::\d*)?$/.test(text)

/** RFC 7239 wants quotes around a port's colon and an IPv6 address. A valid host has nothing to escape. */
const hostLines = (host: string): string =>
  `Forwarded: host=${isToken(host) ? host : `"${host}"`};\r\nX-Forwarded-Host: ${host}\r\n`

export const forwardedLines = (incoming: Incoming, host: string, address: string): string => {
  const chain = address === "" ? incoming.forwardedFor.slice(0, -2) : incoming.forwardedFor + address
  return (
    (chain === "" ? "" : `X-Forwarded-For: ${chain}\r\n`) +
    (incoming.hasForwardedHost || host === "" ? "" : hostLines(host)) +
    (incoming.hasForwardedProto ? "" : "X-Forwarded-Proto: http\r\n")
  )
}

export const functionLines = ({ uid, name, namespace, resourceVersion }: Metadata): string =>
  Object.entries({ Uid: uid, Name: name, Namespace: namespace, Resourceversion: resourceVersion })
    .map(([field, value]) => `X-Fission-Function-${field}: ${fieldValue(value)}\r\n`)
    .join("")

/** Spelled as Go spells it: `userId` gives `X-Fission-Params-Userid`. */
export const paramHeader = (variable: string): string =>
  `X-Fission-Params-${variable.toLowerCase().replace(/(?<=^|-)[a-z]/g, (letter) => letter.toUpperCase())}`

/** Of two variables with one header, the last counts. */
export const paramLines = (headers: ReadonlyArray<string>, values: ReadonlyArray<string>): string => {
  let lines = ""
  for (let at = 0; at < headers.length; at++) {
    const header = headers[at] as string
    if (!headers.includes(header, at + 1)) lines += `${header}: ${fieldValue(values[at] ?? "")}\r\n`
  }
  return lines
}

/** One HTTP exchange with no transport in it: sockets, a host's server and tests all speak these. */
import type * as Effect from "effect/Effect"
import type { HeaderList } from "./fields.js"
import type { Refusal } from "./refusal.js"

export interface Sink {
  /** False asks the writer to stop until it is resumed. */
  write(chunk: Uint8Array): boolean
  end(): void
}

/** A request's body. Nothing is read before `start`, so a call that was never sent can go to another pod. */
export interface Body {
  /** Undefined when it is not known ahead. */
  readonly length: number | undefined
  start(sink: Sink): void
  resume(): void
}

export interface Head {
  readonly status: number
  readonly statusText: string
  /** End-to-end headers only. Whoever receives a head owns this array. */
  headers: Array<string>
}

/**
 * As much of a response as has arrived together, so that a small response is one piece and one write. The first
 * piece has the head; a 1xx head other than 101 may come before it, in a piece of its own.
 */
export interface Piece {
  readonly head: Head | undefined
  readonly data: Uint8Array | undefined
  readonly done: boolean
  readonly trailers?: HeaderList
}

/** Runs a handler in the trace and the log annotations of a fiber of this process. */
export type CallerContext = <A, E, R>(handler: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/** A request, and the way back to whoever made it. */
export interface Caller {
  readonly method: string
  /** The path and query as sent, or an absolute URL. */
  readonly target: string
  readonly headers: HeaderList
  /** The peer's IP address, or empty. */
  readonly address: string
  /** The path under which a host has mounted the router. */
  readonly base?: string
  /** The protocols that the caller may switch to. Its `body` is then what it sends after a 101. */
  readonly upgrade: string | undefined
  readonly body: Body | undefined
  /** Only a caller that is a fiber has one. */
  readonly context?: CallerContext
  /** False asks for no more pieces until `resume`. */
  send(piece: Piece): boolean
  /** Ends a response that has begun, in such a way that it cannot look complete. */
  cut(): void
  /** If present, gets every failure in place of an error response or a cut. */
  refused?(refusal: Refusal): void
}

/** How a transport tells the router about its caller. Both do nothing once the response has ended. */
export interface CallControl {
  hangUp(): void
  resume(): void
}

export const isInterim = (head: Head): boolean => head.status < 200 && head.status !== 101

/** A body that is already in memory. */
export const bodyOf = (chunks: ReadonlyArray<Uint8Array>): Body | undefined => {
  const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0)
  if (length === 0) return undefined
  const start = (sink: Sink): void => {
    for (const chunk of chunks) sink.write(chunk)
    sink.end()
  }
  return { length, start, resume: () => {} }
}

export const wholeResponse = (status: number, headers: Array<string> = [], text = ""): Piece => {
  const data = Buffer.from(text)
  if (status !== 204) headers.push("Content-Length", String(data.length))
  return { head: { status, statusText: "", headers }, data, done: true }
}

export const jsonResponse = (status: number, value: unknown, headers: HeaderList = []): Piece =>
  wholeResponse(status, ["Content-Type", "application/json; charset=utf-8", ...headers], JSON.stringify(value))

/** The message can name files and objects, so only `debug` shows it to the caller. */
export const refusalResponse = (refused: Refusal, requestId: string, debug: boolean): Piece => {
  const { status, component, reason, message, headers, isPublic } = refused
  return jsonResponse(status, { component, reason, requestId, ...((debug || isPublic) && { message }) }, [
    "X-Fission-Component",
    component,
    "X-Content-Type-Options",
    "nosniff",
    ...headers
  ])
}

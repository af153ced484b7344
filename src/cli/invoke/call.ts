/** Turns the flags of `invoke` into a request. */
import { createReadStream } from "node:fs"
import { METHODS, validateHeaderName, validateHeaderValue } from "node:http"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { getStreamAsBuffer, MaxBufferError } from "get-stream"
import { INVOKE_MODE } from "../../domain/calls/protocol.js"
import { didYouMean } from "../../domain/util/nearest.js"
import { messageOf } from "../../domain/util/thrown.js"
import type { CommandFailed } from "../command.js"
import { failure } from "../status/ask.js"
import type { Call } from "../target/Target.js"

export interface CallFlags {
  readonly data: string | undefined
  readonly header: ReadonlyArray<string>
  readonly method: string | undefined
  readonly path: string | undefined
  readonly async: boolean
}

const BODY_MIB_MAX = 64

const bodyOf = (data: string): Effect.Effect<Buffer, CommandFailed> => {
  if (!data.startsWith("@")) return Effect.succeed(Buffer.from(data))
  const maxBuffer = BODY_MIB_MAX * 2 ** 20
  return Effect.tryPromise({
    try: () => getStreamAsBuffer(data === "@-" ? process.stdin : createReadStream(data.slice(1)), { maxBuffer }),
    catch: (error) =>
      failure(
        `--data ${data}: ${error instanceof MaxBufferError ? `it has over ${BODY_MIB_MAX} MiB` : messageOf(error)}`
      )
  })
}

const typeOf = (data: string, body: Buffer): string => {
  if (Either.isRight(Either.try((): unknown => JSON.parse(body.toString())))) return "application/json"
  return data.startsWith("@") ? "application/octet-stream" : "text/plain; charset=utf-8"
}

const headerOf = (text: string): Effect.Effect<readonly [name: string, value: string], CommandFailed> =>
  Effect.try({
    try: () => {
      const [, name = "", typed = ""] = /^([^:]*):(.*)$/s.exec(text) ?? []
      // Node.js sends each character as one byte.
      const value = Buffer.from(typed.trim()).toString("latin1")
      validateHeaderName(name)
      validateHeaderValue(name, value)
      return [name.toLowerCase(), value] as const
    },
    // The value may be a credential.
    catch: () =>
      failure(
        `--header must be like "Name: value", on one line; that for ${JSON.stringify(text.split(/[:=\s]/)[0])} is not`
      )
  })

export const callOf = Effect.fnUntraced(function* ({ data, header, method: typed, path = "/", async }: CallFlags) {
  const method = typed?.toUpperCase() ?? (data === undefined ? "GET" : "POST")
  if (method === "CONNECT" || !METHODS.includes(method)) {
    return yield* failure(
      `no function takes the method ${JSON.stringify(typed)}${didYouMean(method, ["GET", "POST", "PUT", "PATCH", "DELETE"])}`
    )
  }
  if (path.includes("#")) return yield* failure("--path cannot hold a #; write %23")
  const given = new Map<string, Array<string>>()
  for (const [name, value] of yield* Effect.forEach(header, headerOf)) {
    if (/^(content-length|transfer-encoding|upgrade)$/.test(name)) return yield* failure(`--header cannot set ${name}`)
    given.set(name, [...(given.get(name) ?? []), value])
  }
  const body = yield* bodyOf(data ?? "")
  const headers = {
    ...(data !== undefined && { "content-type": typeOf(data, body), "content-length": String(body.length) }),
    ...(async && { [INVOKE_MODE.toLowerCase()]: "async" }),
    ...Object.fromEntries(Array.from(given, ([name, values]) => [name, values.length > 1 ? values : values.join()]))
  }
  return { method, path: path.replace(/^\/?/, "/"), headers, body } satisfies Call
})

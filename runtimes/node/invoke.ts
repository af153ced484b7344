// One call of a function, and the answer that its result stands for.
import { sendResponse } from "@remix-run/node-fetch-server"
import type { Request, Response } from "express"
import { Readable } from "node:stream"
import type { PlainHandler } from "./load.js"
import { idOf, report } from "./log.js"
import type { WaitUntil } from "./work.js"

interface Result {
  readonly status?: unknown
  readonly body?: unknown
  readonly headers?: unknown
  /** The rest is how AWS Lambda's functions answer. */
  readonly statusCode?: unknown
  readonly multiValueHeaders?: unknown
  readonly cookies?: unknown
  readonly isBase64Encoded?: unknown
}

const RESULT_KEY = /^(status|statusCode|body|headers|multiValueHeaders|cookies|isBase64Encoded)$/

export const fail = (response: Response, error: unknown): void => {
  const text = report("Function error", error, idOf(response.req))
  if (response.writableEnded) return
  // Ending the response would pass a part of it off as the whole.
  if (response.headersSent) return void response.destroy()
  for (const name of response.getHeaderNames()) response.removeHeader(name)
  response.status(500).type("text").send(text)
}

const isAsyncIterable = (body: unknown): body is AsyncIterable<unknown> =>
  typeof body === "object" && body !== null && Symbol.asyncIterator in body

const stream = (response: Response, body: AsyncIterable<unknown>): void => {
  const source = body instanceof Readable ? body : Readable.from(body, { objectMode: false })
  source.on("error", (error) => fail(response, error))
  source.on("close", () => {
    if (!source.readableEnded && source.errored === null) response.destroy()
  })
  if (response.destroyed) return void source.destroy()
  if (response.req.method === "HEAD") response.end()
  else source.pipe(response)
  response.on("close", () => source.destroy())
}

const send = (response: Response, result: Result): void => {
  const { body, status, statusCode, cookies } = result
  for (const headers of [result.headers, result.multiValueHeaders]) if (headers) response.set(headers)
  if (Array.isArray(cookies)) response.append("Set-Cookie", cookies.map(String))
  response.status(Number(status || statusCode || 200))
  if (isAsyncIterable(body)) stream(response, body)
  else response.send(result.isBase64Encoded === true && typeof body === "string" ? Buffer.from(body, "base64") : body)
}

/** By its tag, since naming the class would load Node's fetch. */
export const isWebResponse = (result: unknown): result is globalThis.Response =>
  Object.prototype.toString.call(result) === "[object Response]"

export const sendWebResponse = (response: Response, result: globalThis.Response): Promise<void> => {
  if (result.bodyUsed) return Promise.reject(new TypeError("the Response's body has been read: make one for each call"))
  if (response.destroyed) return result.body?.cancel() ?? Promise.resolve()
  let answer = result
  // What `fetch` gives still has the headers of another connection, and of a body that it has since decoded.
  if (result.url !== "") {
    answer = new globalThis.Response(result.body, result)
    for (const name of ["connection", "keep-alive", "transfer-encoding"]) answer.headers.delete(name)
    if (/^(x-gzip|gzip|deflate|br)$/i.test(answer.headers.get("content-encoding") ?? "")) {
      for (const name of ["content-encoding", "content-length"]) answer.headers.delete(name)
    }
  }
  const sent = sendResponse(response, answer)
  // Its caller waits for the head to know that it is connected, and the first event may be far off.
  if (answer.headers.get("content-type")?.startsWith("text/event-stream")) response.flushHeaders()
  return sent
}

const isAnswer = (result: Result | null | undefined): result is Result =>
  Boolean(result?.status || result?.statusCode) || result?.body !== undefined

/** A function that has a callback may return anything by the way, so only an answer and nothing more counts. */
const isOnlyAnswer = (result: Result | null | undefined): boolean =>
  Boolean(result?.status || result?.statusCode) &&
  Object.getPrototypeOf(result) === Object.prototype &&
  Object.keys(result ?? {}).every((key) => RESULT_KEY.test(key))

export const invoke = (handler: PlainHandler, request: Request, response: Response, waitUntil: WaitUntil): void => {
  let tookResponse = false
  let answered = false
  const context = {
    request,
    waitUntil,
    get response() {
      if (!tookResponse) response.once("pipe", () => (answered = true))
      tookResponse = true
      return response
    }
  }
  const settle = (result: Result | null | undefined): void => {
    if (answered || response.headersSent) return
    // `return {}` is how a function written for Fission says that it will answer through context.response.
    if (!isAnswer(result) && tookResponse && result !== undefined && result !== null) return
    answered = true
    // Nobody waits for an asynchronous call's answer, and a 500 would have the finished job run again.
    if (result === undefined && request.headers["x-fission-invocation-id"]) return send(response, { status: 204 })
    if (!isAnswer(result)) return fail(response, "the function must return { status, body, headers }")
    if (isWebResponse(result)) return void sendWebResponse(response, result).catch((error) => fail(response, error))
    try {
      send(response, result)
    } catch (error) {
      fail(response, error)
    }
  }
  const run = async (): Promise<void> => {
    if (handler.length <= 1) return settle((await handler(context)) as Result | undefined)
    const callback = (status: unknown, body: unknown, headers: unknown) => settle({ status, body, headers })
    const result = (await handler(context, callback)) as Result | undefined
    if (isOnlyAnswer(result)) settle(result)
  }
  run().catch((error: unknown) => fail(response, error))
}

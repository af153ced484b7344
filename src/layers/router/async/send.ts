import * as Effect from "effect/Effect"
import type { Delivered, TakenCall } from "../../../domain/calls/outcome.js"
import { invocationLines } from "../../../domain/calls/protocol.js"
import { functionMissing } from "../../../domain/errors.js"
import { bodyOf, type Caller, type Head, isInterim } from "../../../domain/routing/exchange.js"
import { fieldLines, isFieldValue, isToken, recordOf, withoutHeaders } from "../../../domain/routing/fields.js"
import { REQUEST_ID } from "../../../domain/routing/forwarding.js"
import { parseTarget, reachesLoader } from "../../../domain/routing/path.js"
import { type Refusal, refusal, refusalOf } from "../../../domain/routing/refusal.js"
import { FUNCTION_ROUTE } from "../../../domain/routing/Traffic.js"
import type { CallSender } from "../../../services/CallSender.js"
import { Call, type CallContext } from "../Call.js"
import type { Proxy } from "../proxy.js"
import type { Routes } from "../Routes.js"

/** A trigger's fields go into its requests, and no parser has seen those. */
const faultOf = ({ method, target, headers }: TakenCall["request"]): Refusal | undefined => {
  const parsed = /^\/[!-~\x80-\xff]*$/.test(target) ? parseTarget(target) : undefined
  if (!parsed?.clean || !isToken(method) || !headers.every((text, at) => (at % 2 ? isFieldValue : isToken)(text))) {
    return refusal("bad_request", "the method, the path or a header is not one that HTTP can carry")
  }
  return reachesLoader(parsed.path) ? refusal("reserved_path", "a runtime would take this path for its own") : undefined
}

const isWrittenAnew = (name: string): boolean => name === "traceparent" || name === REQUEST_ID.toLowerCase()

/** Keeps as much of the response as may be stored. */
const callerOf = ({ request }: TakenCall, bytesMax: number, end: (delivered: Delivered) => void): Caller => {
  const chunks: Array<Uint8Array> = []
  let bytes = 0
  let final: Head | undefined
  const refused = (refusal: Refusal): void => end({ _tag: "Refused", refusal })
  return {
    ...request,
    address: "",
    upgrade: undefined,
    body: bodyOf([request.body]),
    send: ({ head, data, done }) => {
      if (head !== undefined && !isInterim(head)) final = head
      if (data !== undefined && bytes < bytesMax) chunks.push(data)
      bytes += data?.length ?? 0
      if (done && final !== undefined) {
        const body = Buffer.concat(chunks, Math.min(bytes, bytesMax))
        const response = { status: final.status, headers: recordOf(final.headers), body, truncated: bytes > bytesMax }
        end({ _tag: "Answered", response })
      }
      return true
    },
    cut: () => refused(refusal("function_error", "the response was cut short")),
    refused
  }
}

export const makeSend =
  (context: CallContext, routes: Routes, proxy: Proxy): CallSender["Type"]["send"] =>
  (taken, bytesMax) =>
    Effect.async((resume) => {
      const end = (delivered: Delivered): void => resume(Effect.succeed(delivered))
      const { function: fn, request, id, attempt, depth = 0 } = taken
      const callee = routes.callee(fn.namespace, fn.name)
      const fault = faultOf(request)
      if (fault !== undefined || callee === undefined) {
        return end({ _tag: "Refused", refusal: fault ?? refusalOf(functionMissing(fn)) })
      }
      const call = new Call(context, callerOf(taken, bytesMax, end))
      const { method, target, body } = call.caller
      const lines = `${fieldLines(withoutHeaders(request.headers, isWrittenAnew))}${REQUEST_ID}: ${call.id}\r\n${invocationLines(id, attempt, depth)}`
      call.callee = callee
      call.countAs(FUNCTION_ROUTE)
      call.run(proxy(call, callee, { method, target, lines, body, upgrade: undefined }))
      return Effect.sync(() => call.hangUp())
    })

import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { newCallId } from "../../../src/domain/calls/call.js"
import { DEFAULT_CALL_POLICY } from "../../../src/domain/calls/policy.js"
import { ProblemsLive } from "../../../src/layers/observe/Problems.js"
import { CallQueue } from "../../../src/services/CallQueue.js"
import { Problems } from "../../../src/services/Problems.js"

export const run = Effect.runPromise
export const failureOf = (effect) => run(Effect.flip(effect))

/** Builds a queue's Layer on the real clock. The caller closes it. */
export const openQueue = async (layer, settings: Record<string, string> = {}) => {
  const runtime = ManagedRuntime.make(
    layer.pipe(
      Layer.provideMerge(ProblemsLive),
      Layer.provide(Layer.setConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(settings))))),
      Layer.provide(Logger.remove(Logger.defaultLogger))
    )
  )
  const [queue, problems] = await runtime.runPromise(Effect.all([CallQueue, Problems]))
  return { queue: queue as CallQueue["Type"], problems, close: () => runtime.dispose() }
}

let functions = 0
export const newFunction = (namespace = "default") => ({ namespace, name: `fn-${++functions}` })

export const callTo = (fn, fields = {}) => ({
  id: newCallId(),
  function: fn,
  request: { method: "POST", target: "/a?b=1", headers: ["X-One", "1"], body: Buffer.from("hello") },
  policy: DEFAULT_CALL_POLICY,
  ...fields
})

export const response = { status: 200, headers: { a: "b" }, body: Buffer.from([0, 255, 1]), truncated: false }
export const succeeded = { state: "succeeded", attempted: true, response } as const
export const dead = {
  state: "dead",
  attempted: true,
  deadReason: "http_4xx",
  cause: { reason: "http_404", message: "no" }
} as const

import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { CallRequest } from "../calls/call.js"
import { show } from "../objects/scalars.js"
import type { ObjectName, TimeTrigger } from "../objects/schemas.js"
import { parseTarget, reachesLoader } from "../routing/path.js"
import { parseCron, type Ticks } from "./cron.js"
import { type Fault, faultAt, targetOf } from "./fault.js"

export interface Timer {
  readonly ticks: Ticks
  readonly fn: ObjectName
  readonly requestAt: (tick: number) => CallRequest
}

/** RFC 3339, in UTC. */
export const timeText = (tick: number): string => new Date(tick).toISOString().replace(/\.\d+/, "")

const compile = (timer: TimeTrigger): Either.Either<Timer, Fault> =>
  Either.gen(function* () {
    const { metadata, spec } = timer
    // Every process must arrive at the same ticks, whenever it started.
    const ticks = yield* Either.mapLeft(parseCron(spec.cron, Date.parse(metadata.creationTimestamp) || 0), (cause) =>
      faultAt(["spec", "cron"], cause, "InvalidCron")
    )
    const { namespace, name } = yield* targetOf(timer)
    const method = spec.method.toUpperCase()
    if (!/^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)$/.test(method)) {
      return yield* Either.left(faultAt(["spec", "method"], `must be a method such as POST, not ${show(spec.method)}`))
    }
    const subpath = spec.subpath.replace(/^\/?/, "/")
    if (/[\p{Cc}#\\]/u.test(subpath) || !parseTarget(subpath)?.clean) {
      return yield* Either.left(
        faultAt(["spec", "subpath"], `must be a path such as /daily, not ${show(spec.subpath)}`)
      )
    }
    const { pathname, search } = new URL(subpath, "http://function")
    if (reachesLoader(pathname)) {
      return yield* Either.left(
        faultAt(["spec", "subpath"], `is ${show(spec.subpath)}, which a runtime would take for its own`)
      )
    }
    const requestAt = (tick: number): CallRequest => ({
      method,
      target: pathname + search,
      headers: ["X-Fission-Timer-Name", metadata.name, "X-Fission-Timer-Scheduled-Time", timeText(tick)],
      body: new Uint8Array()
    })
    return { ticks, fn: { namespace, name }, requestAt }
  })

const compiled = new WeakMap<TimeTrigger, Either.Either<Timer, Fault>>()

export const compileTimer = (timer: TimeTrigger): Either.Either<Timer, Fault> => {
  const result = compiled.get(timer) ?? compile(timer)
  compiled.set(timer, result)
  return result
}

/** What is stored of a timer, beside the calls. */
export const TimerRecord = Schema.Struct({
  format: Schema.Literal(1),
  uid: Schema.String,
  cron: Schema.String,
  /** No tick up to this time is still to run. */
  handled: Schema.Number,
  /** The latest run. */
  run: Schema.optional(Schema.Struct({ call: Schema.String, tick: Schema.Number }))
})
export type TimerRecord = typeof TimerRecord.Type

import * as Cause from "effect/Cause"
import type * as Effect from "effect/Effect"
import type { Timers } from "../../domain/util/Timers.js"
import { type Cors, withCors } from "../../domain/routing/cors.js"
import {
  type CallControl,
  type Caller,
  type Head,
  isInterim,
  type Piece,
  refusalResponse
} from "../../domain/routing/exchange.js"
import { headerOf, withoutHeaders } from "../../domain/routing/fields.js"
import { type Incoming, readHeaders, REQUEST_ID } from "../../domain/routing/forwarding.js"
import type { Ids } from "../../domain/routing/Ids.js"
import { type Refusal, refusal } from "../../domain/routing/refusal.js"
import { CALLER_LEFT, type RouteTraffic, type Traffic } from "../../domain/routing/Traffic.js"
import type { Callee } from "./Routes.js"
import type { CallLog } from "./callLog.js"
import type { CallFibers, FiberOwner } from "./CallFibers.js"

/** What all the calls of one Router share. */
export interface CallContext {
  readonly timers: Timers
  readonly ids: Ids
  readonly traffic: Traffic
  readonly fibers: CallFibers
  readonly log: CallLog
  readonly debug: boolean
  readonly nosniff: boolean
}

/** One request, from its arrival to the end of its response. It is counted and logged exactly once. */
export class Call implements CallControl, FiberOwner {
  readonly incoming: Incoming
  readonly id: string
  readonly startedAt: number
  /** 0 until the response has begun. */
  status = 0
  left = false
  ended = false
  callee: Callee | undefined
  cors: Cors | undefined
  /** The exchange under way. It decides what a hang-up means; without one, the call's fiber is interrupted. */
  attempt: CallControl | undefined
  fiber: FiberOwner["fiber"]
  private route: RouteTraffic | undefined

  constructor(
    private readonly context: CallContext,
    readonly caller: Caller
  ) {
    this.incoming = readHeaders(caller.headers)
    this.id = this.incoming.requestId ?? context.ids.uuid()
    this.startedAt = context.timers.now()
  }

  /** Counts the request under a route's path. Those that match none are not counted, so callers make no series. */
  countAs(path: string, likely?: RouteTraffic): RouteTraffic {
    return (this.route = this.context.traffic.begin(path, this.caller.method, likely))
  }

  /** Does the rest of the call's work in its one fiber. */
  run(work: Effect.Effect<void>): void {
    this.context.fibers.run(work, this)
  }

  send(piece: Piece): boolean {
    if (this.ended) return true
    const { head, done } = piece
    const now = head !== undefined || done ? this.context.timers.now() : 0
    if (head !== undefined && !isInterim(head)) {
      this.decorate(head)
      this.begin(head.status, now)
    }
    if (done) this.end(now)
    try {
      return this.caller.send(piece)
    } catch (defect) {
      // This may be running in a socket's callback, where a throw would end the process.
      this.context.log.refusal(this, refusal("internal_error", Cause.pretty(Cause.die(defect))))
      this.hangUp()
      this.caller.cut()
      return true
    }
  }

  refuse(refused: Refusal): void {
    const { caller, context } = this
    if (this.ended && !this.left) return
    context.log.refusal(this, refused)
    context.traffic.fail(refused.component, refused.reason)
    if (this.route !== undefined && (refused.status >= 500 || refused.status === 429)) {
      this.callee?.traffic?.countOwnError(this.route, this.status || refused.status)
    }
    if (this.left) return
    if (this.status === 0 && caller.refused === undefined) {
      return void this.send(refusalResponse(refused, this.id, context.debug))
    }
    this.conclude(refused.status)
    if (caller.refused === undefined) caller.cut()
    else caller.refused(refused)
  }

  hangUp(): void {
    if (this.ended) return
    this.left = true
    this.conclude(CALLER_LEFT)
    if (this.attempt === undefined) this.fiber?.interrupt()
    else this.attempt.hangUp()
  }

  resume(): void {
    this.attempt?.resume()
  }

  /** A defect of ours costs its own call, and nothing more. */
  crash(cause: Cause.Cause<unknown>): void {
    this.refuse(refusal("internal_error", Cause.pretty(cause)))
  }

  aborted(cause: Cause.Cause<never>): void {
    if (!Cause.isInterruptedOnly(cause)) this.crash(cause)
    else if (!this.ended) this.refuse(refusal("not_ready", "the router is shutting down"))
  }

  private decorate(head: Head): void {
    if (headerOf(head.headers, "x-fission-request-id") !== undefined) {
      head.headers = withoutHeaders(head.headers, (name) => name === "x-fission-request-id")
    }
    const isOwn = this.callee === undefined
    if (this.cors !== undefined) head.headers = withCors(this.cors, this.caller.headers, head.headers)
    else if (isOwn) head.headers.push("Vary", "Origin")
    if ((isOwn || this.context.nosniff) && headerOf(head.headers, "x-content-type-options") === undefined) {
      head.headers.push("X-Content-Type-Options", "nosniff")
    }
    head.headers.push(REQUEST_ID, this.id)
  }

  /** Ends the call with no further word to the caller. */
  private conclude(status: number): void {
    const now = this.context.timers.now()
    if (this.status === 0) this.begin(status, now)
    this.end(now)
  }

  private begin(status: number, now: number): void {
    this.status = status
    if (this.route !== undefined) this.callee?.traffic?.count(this.route, status, (now - this.startedAt) / 1000)
  }

  private end(now: number): void {
    this.ended = true
    this.route?.end(this.status, (now - this.startedAt) / 1000)
    this.context.log.access?.(this, now - this.startedAt)
  }
}

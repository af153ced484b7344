/**
 * What routers and the executor tell each other, in order, over one connection.
 *
 * For rolling upgrades: a router offers the versions it speaks and the executor picks one. Within a version, messages
 * and optional fields may be added, since both sides ignore those they do not know. Anything else needs a new version.
 */
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { InvokeError } from "../errors.js"

export const DELEGATION_PATH = "/effission/slots"
export const VERSIONS: ReadonlyArray<number> = [1]

const count = Schema.NonNegativeInt
const millis = Schema.NonNegative
const fn = Schema.Struct({ namespace: Schema.String, name: Schema.String })
/** Numbers rise for each router, across connections and executors. */
const slot = count
const outcome = Schema.Literal("answered", "abandoned", "broken", "unreachable", "unvouched", "timedOut", "vanished")

/** What has happened in a slot since it was last reported. */
const SlotNews = Schema.Struct({
  slot,
  calls: count,
  /** Whether any of those calls was answered. */
  answered: Schema.Boolean,
  busy: Schema.Boolean,
  stream: Schema.Boolean,
  /** Whether it will be returned when its call ends. */
  revoked: Schema.Boolean,
  /** How long its call has run, or how long it has been idle. */
  forMs: millis,
  /** Present when the slot is given back: how its last call ended. */
  returned: Schema.optional(outcome)
})
export type SlotNews = typeof SlotNews.Type

/** The whole truth about a router. It replaces whatever was lost with an earlier connection. */
const Hello = Schema.TaggedStruct("Hello", {
  versions: Schema.Array(count),
  router: Schema.String,
  /** Rises with each connection, so that a delayed Hello cannot undo a later one. */
  attempt: count,
  /** The router's own time, to be echoed. */
  at: Schema.Number,
  lastSlot: count,
  claims: Schema.Array(Schema.Struct({ pod: Schema.String, news: SlotNews })),
  /** Pods that must get no further call, in case the executor that was told has not lived to delete them. */
  condemned: Schema.Array(Schema.Struct({ pod: Schema.String, outcome }))
})
export type Hello = typeof Hello.Type

const Report = Schema.TaggedStruct("Report", {
  fn,
  waiting: count,
  /** The last grant that `waiting` takes into account. */
  lastSlot: count,
  answersProbe: Schema.Boolean,
  slots: Schema.Array(SlotNews),
  /** Since the last report: whether calls came, how long they waited, and how long `timed` of them ran. */
  arrivals: Schema.Boolean,
  waitedMs: millis,
  timed: count,
  ranMs: millis,
  trace: Schema.optional(Schema.Struct({ traceId: Schema.String, spanId: Schema.String, sampled: Schema.Boolean }))
})
export type Report = typeof Report.Type

/** Where a router takes calls, and the key with which its peers sign theirs. */
const Listener = Schema.Struct({ address: Schema.String, key: Schema.String })
const Peer = Schema.Struct({ router: Schema.String, ...Listener.fields })
export type Peer = typeof Peer.Type

const FromRouter = Schema.Union(
  Hello,
  Report,
  /** A router that never sends this is no peer, and is told of none. */
  Schema.TaggedStruct("Announce", Listener.fields),
  /** Answers a `Count` with running totals. A router of release 0.1 never does. */
  Schema.TaggedStruct("Counted", { id: count, calls: count, failures: count, clientErrors: count }),
  Schema.TaggedStruct("Ping", { at: Schema.Number }),
  /** Grants after `lastSlot` were never seen, and so never used. */
  Schema.TaggedStruct("Goodbye", { lastSlot: count })
)
export type FromRouter = typeof FromRouter.Type

const Grant = Schema.TaggedStruct("Grant", {
  fn,
  slot,
  pod: Schema.Struct({ uid: Schema.String, namespace: Schema.String, name: Schema.String, address: Schema.String }),
  /** Lower is an older pod, to be used first. */
  rank: count,
  /** `once` is for one call only; `shared` is one of several on its pod. */
  mode: Schema.Literal("once", "sole", "shared"),
  /** True where the least busy pod is to be used first, and `rank` only breaks ties. */
  spread: Schema.optional(Schema.Boolean)
})
export type Grant = typeof Grant.Type

const FromExecutor = Schema.Union(
  Schema.TaggedStruct("Welcome", { version: count, graceMs: millis, at: Schema.Number }),
  Schema.TaggedStruct("Rejected", { message: Schema.String }),
  /** Vouches for the pods of all slots not revoked, as of the router's time `at`. */
  Schema.TaggedStruct("Pong", { at: Schema.Number }),
  Grant,
  Schema.TaggedStruct("Recall", { fn, count }),
  Schema.TaggedStruct("Revoke", { slot }),
  Schema.TaggedStruct("Probe", { fn }),
  /** For a canary: asks for the function's calls on a route's path. */
  Schema.TaggedStruct("Count", { id: count, fn, path: Schema.String }),
  Schema.TaggedStruct("Refuse", { fn, error: InvokeError }),
  /** For calls that still wait: `noPod` is their error should the wait run out, and is absent while a pod serves. */
  Schema.TaggedStruct("Outlook", { fn, noPod: Schema.optional(InvokeError) }),
  /** All the other routers that have announced themselves. */
  Schema.TaggedStruct("Peers", { peers: Schema.Array(Peer) }),
  /** The executor is stopping, and a slot returned from now on might reach nobody. Recalls no longer hold. */
  Schema.TaggedStruct("Leaving", {})
)
export type FromExecutor = typeof FromExecutor.Type

/** One WebSocket message. `epoch` is the leader's; from a router, it is the latest that the router has seen. */
export interface Frame<A> {
  readonly epoch: number
  readonly messages: ReadonlyArray<A>
}

export interface Codec<A> {
  readonly encode: (frame: Frame<A>) => string
  readonly decode: (text: string) => Either.Either<Frame<A>, string>
}

const Envelope = Schema.parseJson(
  Schema.Struct({
    epoch: Schema.Number,
    messages: Schema.Array(Schema.Struct({ _tag: Schema.String }, { key: Schema.String, value: Schema.Unknown }))
  })
)

const codec = <A extends { readonly _tag: string }, I>(
  message: Schema.Schema<A, I>,
  tags: Readonly<Record<A["_tag"], true>>
): Codec<A> => {
  const encode = Schema.encodeSync(Schema.Array(message))
  const open = Schema.decodeEither(Envelope)
  const decode = Schema.decodeUnknownEither(Schema.Array(message))
  return {
    encode: ({ epoch, messages }) => JSON.stringify({ epoch, messages: encode(messages) }),
    decode: (text) =>
      open(text).pipe(
        Either.flatMap(({ epoch, messages }) =>
          Either.map(decode(messages.filter(({ _tag }) => Object.hasOwn(tags, _tag))), (known) => ({
            epoch,
            messages: known
          }))
        ),
        Either.mapLeft((error) => error.message.replace(/^[^]*└─ /, "").slice(0, 200))
      )
  }
}

export const fromRouter: Codec<FromRouter> = codec(FromRouter, {
  Hello: true,
  Report: true,
  Announce: true,
  Counted: true,
  Ping: true,
  Goodbye: true
})

export const fromExecutor: Codec<FromExecutor> = codec(FromExecutor, {
  Welcome: true,
  Rejected: true,
  Pong: true,
  Grant: true,
  Recall: true,
  Revoke: true,
  Probe: true,
  Count: true,
  Refuse: true,
  Outlook: true,
  Peers: true,
  Leaving: true
})

/** How often each side looks at the other. A grace is counted in these, so that one's own stall does not count. */
export const beatMs = (graceMs: number): number => Math.max(1, Math.min(1000, graceMs / 5))

/** One side's end of a connection. Both only queue, and neither may call back into the state machine. */
export interface Wire<A> {
  send(message: A): void
  /** After what has been sent. */
  close(): void
}

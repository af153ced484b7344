import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import { type PodUnavailable, SpecializationFailed } from "../../../domain/errors.js"
import { addressOf } from "../../../domain/kubernetes/podView.js"
import type { Phases } from "../../../domain/observe/events.js"
import { fetcherPort, replyOf, type SpecializeRequest } from "../../../domain/protocols/fetcher.js"
import { deriveKey, type Keys, keysOf, sign, signDownload } from "../../../domain/protocols/hmac.js"
import { transient } from "../../fetcher/failures.js"
import { traceHeaders } from "../../observe/tracing/spans.js"
import { type HttpRequest, send } from "../../util/httpClient.js"
import { backOff } from "../client/backoff.js"

export interface Fetcher {
  readonly host: string
  readonly port: number
  readonly keys: Keys
  /** The cluster's, to sign its download with. */
  readonly storageKeys?: Keys
  /** Ours answers a repeated request as it did the first. Fission's would load the code a second time. */
  readonly isOurs: boolean
  /** Whether it may not listen yet. */
  readonly isStarting?: boolean
}

type Times = Partial<Pick<Phases, "fetchMs" | "loadMs">>

const ATTEMPTS = 3
/** For a fetcher whose container has started. */
const UNTIL_LISTENING = Schedule.upTo(Schedule.spaced(25), 30_000)
const CONNECT_MS = 1_000
const DRAINED_TIMEOUT_MS = 1_000
/** The fetcher may have to start again first, beside a runtime that is hard at work. */
const FIRST_DRAINED_TIMEOUT_MS = 30_000
const WORK_POLL_MS = 500
/** A runtime that is hard at work can starve its fetcher for a while. */
const SILENCES_MAX = 10

export const fetcherAt = (
  host: string,
  namespace: string,
  auth: Parameters<typeof keysOf>[0],
  isOurs: boolean
): Fetcher => {
  const own = keysOf(auth, "fetcher", namespace)
  // See `FOREIGN_KEY_VARIABLES`.
  const keys = isOurs ? own : own.map((key) => deriveKey(Buffer.from(key).toString("hex"), "fetcher"))
  return { host, port: fetcherPort, keys, storageKeys: keysOf(auth, "storagesvc"), isOurs }
}

const post = Effect.fnUntraced(function* (
  { host, port, keys }: Fetcher,
  path: string,
  type: string,
  body: string,
  limits: Pick<HttpRequest, "connectMs"> = {}
) {
  const signature = sign(keys, { method: "POST", path, body }, yield* Clock.currentTimeMillis)
  const headers = { "content-type": type, ...signature, ...(yield* traceHeaders) }
  return yield* send(new URL(path, `http://${addressOf(host, port)}`), { method: "POST", headers, body, ...limits })
})

/**
 * True if the function works on after a response, and the fetcher is to be told again; undefined if it does not answer.
 * Until it has been told, a preStop hook waits for the routers' connections to close.
 */
export const tellDrained = (
  fetcher: Fetcher,
  podUid: string,
  timeoutMs = FIRST_DRAINED_TIMEOUT_MS
): Effect.Effect<boolean | undefined> =>
  Effect.match(Effect.timeout(post(fetcher, "/drained", "text/plain", podUid, { connectMs: CONNECT_MS }), timeoutMs), {
    onFailure: () => undefined,
    onSuccess: ({ status }) => status === 202
  })

/** Waits for as long as the fetcher says that work goes on. It keeps the function's timeout. */
export const awaitWork = Effect.fnUntraced(function* (fetcher: Fetcher, podUid: string) {
  for (let silences = 0; silences < SILENCES_MAX;) {
    yield* Effect.sleep(WORK_POLL_MS)
    const working = yield* tellDrained(fetcher, podUid, DRAINED_TIMEOUT_MS)
    if (working === false) return
    silences = working ? 0 : silences + 1
  }
})

const WITHOUT_VARIABLES =
  "the fetcher does not pass on a function's variables (env, envFrom): its image must be effission's, and later than 0.1"

const bodyOf = ({ isOurs, storageKeys = [] }: Fetcher, { effission, ...fissions }: SpecializeRequest, now: number) => {
  // Fission's fetcher reads the Package itself, so the code would be sent for nothing.
  if (!isOurs || effission === undefined) return fissions
  const signature = storageKeys.length > 0 ? signDownload(storageKeys, effission.archive.url, now) : undefined
  return { ...fissions, effission: { ...effission, signature } }
}

/** Fission's fetcher says 500 to everything. Taking that as final keeps broken code from draining the pool. */
const judgeByStatus = (status: number, text: string): Effect.Effect<Times, SpecializationFailed | PodUnavailable> => {
  if (status === 200) return Effect.succeed({})
  if (status === 401) return transient("the fetcher refused our signature: its keys are not ours, or a clock is wrong")
  return new SpecializationFailed({ message: `the fetcher answered ${status}: ${text.trim()}` })
}

/** Has the fetcher load a function, and gives the times that it reports. */
export const callFetcher = (
  fetcher: Fetcher,
  specialize: SpecializeRequest
): Effect.Effect<Times, SpecializationFailed | PodUnavailable> =>
  Effect.gen(function* () {
    const hasVariables = specialize.effission?.variables !== undefined
    if (hasVariables && !fetcher.isOurs) return yield* new SpecializationFailed({ message: WITHOUT_VARIABLES })
    for (let attempt = 1; ; attempt++) {
      const body = JSON.stringify(bodyOf(fetcher, specialize, yield* Clock.currentTimeMillis))
      const result = yield* post(fetcher, "/specialize", "application/json", body).pipe(
        Effect.retry({
          while: ({ sent }) => !sent && attempt === 1 && fetcher.isStarting === true,
          schedule: UNTIL_LISTENING
        }),
        Effect.either
      )
      if (result._tag === "Left") {
        const repeatable = fetcher.isOurs || !result.left.sent
        if (!repeatable || attempt === ATTEMPTS) return yield* transient(`the fetcher failed: ${result.left.message}`)
      } else {
        const reply = Option.getOrUndefined(replyOf(result.right.text))
        const isSet = reply?.outcome === "loaded" && reply.variablesSet
        if (hasVariables && result.right.status === 200 && !isSet) {
          return yield* new SpecializationFailed({ message: WITHOUT_VARIABLES })
        }
        if (reply === undefined) return yield* judgeByStatus(result.right.status, result.right.text)
        if (reply.outcome === "loaded") return reply
        if (reply.outcome === "permanent") return yield* new SpecializationFailed({ message: reply.message })
        if (reply.outcome === "refused" || attempt === ATTEMPTS) return yield* transient(reply.message)
      }
      yield* backOff(attempt, 1_000)
    }
  })

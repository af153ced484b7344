import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type { ObjectName } from "../../domain/objects/schemas.js"
import { keyOf } from "../../domain/observe/history.js"
import { escapeControls, redactUrls } from "../../domain/observe/redact.js"
import type { FunctionReport, Query, Report as Current } from "../../domain/observe/report.js"
import { nearest } from "../../domain/util/nearest.js"
import { type HttpError, send } from "../../layers/util/httpClient.js"
import { connectionSettings } from "../../services/settings/kubernetes.js"
import { read } from "../../services/settings/Setting.js"
import { CommandFailed } from "../command.js"

const PATIENCE_S = 10
const REPORT_BYTES_MAX = 256 * 2 ** 20

export const failure = (message: string): CommandFailed =>
  new CommandFailed({ message: escapeControls(redactUrls(message)) })

/** For a command that asks `dev`. The variable may be set for other programs, but the flag is meant for this one. */
export const requireNoKubeconfig = Effect.gen(function* () {
  const { kubeconfig } = yield* read({ kubeconfig: connectionSettings.kubeconfig })
  if (kubeconfig !== "" && kubeconfig !== process.env[connectionSettings.kubeconfig.variable]) {
    return yield* failure("--kubeconfig needs --cluster or --namespace")
  }
})

/** Takes a URL, `host:port` or a bare port. A path stays, for an admin port behind a proxy. */
export const statusUrlOf = (given: string): Effect.Effect<URL, CommandFailed> => {
  const full = /^:?\d+$/.test(given) ? `127.0.0.1:${given.replace(":", "")}` : given
  const text = full.includes("://") ? full : `http://${full}`
  const url = /^https?:/i.test(text) && URL.canParse(text) ? new URL(text) : undefined
  if (url === undefined) return failure(`--url must be like http://127.0.0.1:8080, not ${JSON.stringify(given)}`)
  if (url.username !== "" || url.password !== "") return failure("--url cannot hold a user name or a password")
  url.pathname = url.pathname.replace(/(\/status)?\/?$/, "/status")
  return Effect.succeed(url)
}

/** Release 0.1 does not say which process it is, and has no triggers but routes. */
export type Report = Omit<Current, "process" | "triggers"> & Partial<Pick<Current, "process" | "triggers">>

/** Nor does it list routers, or give a pod's slots. */
const completed = (report: Report): Report => {
  const withSlots = (fn: FunctionReport) => ({
    ...fn,
    pods: fn.pods.map((pod) => ({ ...pod, slots: fn.requestsPerPod }))
  })
  return report.process ? report : { ...report, routers: [], functions: report.functions.map(withSlots) }
}

const lists = ["pending", "namespaces", "problems", "functions", "routes", "warmPools", "history"]

/** Enough to tell our report from what any other server would say. */
const isReport = (body: unknown): body is Report =>
  Predicate.isRecord(body) &&
  Predicate.isRecord(body.totals) &&
  Predicate.isRecord(body.counts) &&
  lists.every((list) => Array.isArray(body[list]))

export const unreachable = (origin: string, { code, message }: HttpError): CommandFailed =>
  failure(
    code === "ECONNREFUSED"
      ? `nothing listens at ${origin}: start effission dev, or give the admin port with --url`
      : `cannot reach ${origin}: ${message}`
  )

export interface AdminPort {
  /** What messages call it. */
  readonly name: string
  readonly url: URL
  /** For one that takes only signed calls. */
  readonly headersFor?: (call: {
    readonly method: string
    readonly path: string
  }) => Effect.Effect<Record<string, string>>
}

/** Gets JSON of the expected shape from the admin port. */
export const askFor = <A>(
  { name: where, url: from, headersFor }: AdminPort,
  query: object,
  isExpected: (body: unknown) => body is A
): Effect.Effect<A, CommandFailed> =>
  Effect.gen(function* () {
    const url = new URL(from)
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, `${value}`)
    const headers = headersFor ? yield* headersFor({ method: "GET", path: url.pathname + url.search }) : {}
    const { status, text } = yield* Effect.mapError(send(url, { headers }, REPORT_BYTES_MAX), (it) =>
      unreachable(where, it)
    )
    const body = Either.getOrUndefined(Either.try((): unknown => JSON.parse(text)))
    if (isExpected(body)) return body
    if (status === 403 || headersFor)
      return yield* failure(`${where} refuses ${url.pathname}: ${text.trim().slice(0, 200)}`)
    const answer = status === 200 ? "something else" : `status ${status}`
    return yield* failure(`${where} is no admin port of effission: it answered ${url.pathname} with ${answer}`)
  }).pipe(
    Effect.timeoutFail({
      duration: PATIENCE_S * 1000,
      onTimeout: () => failure(`${where} did not answer within ${PATIENCE_S} s`)
    })
  )

export const ask = (port: AdminPort, query: Query): Effect.Effect<Report, CommandFailed> =>
  Effect.map(askFor(port, query, isReport), completed)

/** For a name that is unknown or was left out. */
export const noFunction = (
  where: string,
  name: string | undefined,
  functions: ReadonlyArray<ObjectName>
): CommandFailed => {
  const names = functions.map((fn) => (name?.includes("/") ? keyOf(fn) : fn.name))
  const guess = name && nearest(name, names)
  const some = names.length === 0 ? "none" : `${names.slice(0, 8).join(", ")}${names.length > 8 ? " and more" : ""}`
  if (name === undefined) return failure(`name a function; ${where} has ${some}`)
  return failure(
    `${where} has no function ${JSON.stringify(name)}; ${guess ? `did you mean ${guess}?` : `it has ${some}`}`
  )
}

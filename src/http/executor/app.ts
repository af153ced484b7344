import type * as HttpApp from "@effect/platform/HttpApp"
import * as HttpServerRequest from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { paths } from "../../domain/executorApi.js"
import { makeGate, Refused } from "./gate.js"
import { makeV2, ok } from "./v2.js"

/** The port opens only when the executor leads and has synced, so to answer at all is to be ready. */
const PROBES = new Set(["/healthz", "/readyz"])

/** Routes that answer a GET, by path. */
export type GetRoutes = Readonly<Record<string, HttpApp.Default<never, Scope.Scope>>>

const render = ({ status, message, headers }: Refused) =>
  HttpServerResponse.text(message && `${message}\n`, {
    status,
    headers: { ...headers, "x-content-type-options": "nosniff" },
    contentType: "text/plain; charset=utf-8"
  })

/** The executor's port: Fission's `/v2` API and the given routes, all behind the signature check. */
export const makeExecutorApp = (routes: GetRoutes) =>
  Effect.gen(function* () {
    const gate = yield* makeGate
    const posts = yield* makeV2
    const identity = Effect.succeed(HttpServerResponse.unsafeJson({ name: "effission" }))
    const gets = new Map(Object.entries<GetRoutes[string]>({ ...routes, [paths.identity]: identity }))

    return Effect.gen(function* () {
      const { method, url } = yield* HttpServerRequest.HttpServerRequest
      const [path = ""] = url.split("?", 1)
      if (PROBES.has(path)) return ok
      const body = yield* gate
      const [get, post] = [gets.get(path), posts.get(path)]
      if (get !== undefined && method === "GET") return yield* get
      if (post !== undefined && method === "POST") return yield* post(body)
      if (get === undefined && post === undefined) return yield* new Refused({ status: 404, message: "no such route" })
      const allow = get === undefined ? "POST" : "GET"
      return yield* new Refused({ status: 405, message: `only ${allow} is allowed`, headers: { allow } })
    }).pipe(Effect.catchAll((refused) => Effect.succeed(render(refused))))
  })

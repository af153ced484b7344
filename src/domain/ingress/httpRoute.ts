/** The HTTPRoute of a trigger with `routeConfig.provider: gateway`. It lets in only what that trigger takes. */
import * as Either from "effect/Either"
import { RE2JS } from "re2js"
import type { HTTPTrigger } from "../objects/schemas.js"
import { compileRoute, type Route } from "../routing/route.js"
import { type ParentRef, type RouteConfig, routeConfigOf } from "../routing/routeConfig.js"
import { isVariable, type Part, parseTemplate } from "../routing/template.js"
import type { HTTPRoute, Json } from "../kubernetes/resources.js"

export interface Backend {
  readonly name: string
  readonly port: number
}

const HOSTNAME_MAX = 253
const METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"]

const isWithin = (path: string, prefix: string): boolean => `${path}/`.startsWith(`${prefix.replace(/\/$/, "")}/`)

/** A Gateway compares the path as it was sent, and the router after decoding it. */
const encoded = (path: string): string => encodeURI(path).replace(/[?#]/g, encodeURIComponent)

const patternOf = (parts: ReadonlyArray<Part>, { prefix, exact }: Route): string => {
  const pieces = parts.map((part) => (isVariable(part) ? `(?:${part.regex || "[^/]+"})` : RE2JS.quote(encoded(part))))
  // Some Gateways anchor a pattern themselves, and some do not.
  return `^${pieces.join("")}${prefix === undefined ? "" : exact === undefined ? ".*" : "(?:/.*)?"}$`
}

/** `wanted` is `routeConfig.path`. In Fission it is a bare prefix, so `/` exposes every trigger. */
const pathRuleOf = (route: Route, wanted: string): Either.Either<{ path: Json; filters?: Json[] }, string> => {
  const parts = Either.getOrElse(parseTemplate(route.path), () => [])
  const isOwn = isWithin(route.path, wanted)
  if (parts.some(isVariable)) {
    return isOwn
      ? Either.right({ path: { type: "RegularExpression", value: patternOf(parts, route) } })
      : Either.left(`routeConfig.path ${wanted} cannot stand for ${route.path}, which has a variable: leave it out`)
  }
  const isPrefix = route.prefix !== undefined
  const pathOf = (value: string): Json => ({ type: isPrefix ? "PathPrefix" : "Exact", value: encoded(value) })
  if (isOwn) return Either.right({ path: pathOf(route.path) })
  if (isPrefix && isWithin(wanted, route.path)) return Either.right({ path: pathOf(wanted) })
  const path = isPrefix
    ? { type: "ReplacePrefixMatch", replacePrefixMatch: encoded(route.path) }
    : { type: "ReplaceFullPath", replaceFullPath: encoded(route.path) }
  return Either.right({ path: pathOf(wanted), filters: [{ type: "URLRewrite", urlRewrite: { path } }] })
}

const parentOf = ({ name, namespace, sectionName, port }: ParentRef): Json => ({
  name,
  ...(namespace !== "" && { namespace }),
  ...(sectionName !== "" && { sectionName }),
  ...(port !== 0 && { port })
})

/** A Gateway's hostname has no variable and no port, so the host is widened as little as that takes. None means any. */
const hostnamesOf = ({ host }: Route, { hostnames }: RouteConfig): ReadonlyArray<string> => {
  if (hostnames.length > 0) return hostnames.includes("*") ? [] : hostnames
  const rest = host.slice(host.lastIndexOf("}") + 1).toLowerCase()
  const name = (host.includes("}") ? rest.replace(/^[^.]*/, "*") : rest).replace(/:\d+$/, "")
  return name.length <= HOSTNAME_MAX && /^(\*\.)?[a-z\d.-]*[a-z][a-z\d-]*$/.test(name) ? [name] : []
}

export const httpRouteSpec = (
  trigger: HTTPTrigger,
  config: RouteConfig,
  backend: Backend,
  defaultParents: ReadonlyArray<ParentRef>
): Either.Either<Json, string> =>
  Either.gen(function* () {
    const route = yield* compileRoute(trigger)
    const parents = config.gateway.parentRefs.length > 0 ? config.gateway.parentRefs : defaultParents
    if (parents.length === 0) {
      return yield* Either.left("routeConfig.gateway.parentRefs names no Gateway, nor does the chart's gateway.default")
    }
    // With no rule, an HTTPRoute takes every path.
    if (route.methods.length === 0) return yield* Either.left("it has no method")
    const unknown = route.methods.find((method) => !METHODS.includes(method))
    if (unknown !== undefined) return yield* Either.left(`the Gateway API cannot match the method ${unknown}`)
    const { path, ...rest } = yield* pathRuleOf(route, config.path)
    const methods = new Set([...route.methods, ...(route.cors ? ["OPTIONS"] : [])])
    const hostnames = hostnamesOf(route, config)
    return {
      parentRefs: parents.map(parentOf),
      ...(hostnames.length > 0 && { hostnames }),
      // A rule that rewrites a prefix may have only one match.
      rules: Array.from(methods, (method) => ({ matches: [{ path, method }], ...rest, backendRefs: [backend] }))
    }
  })

/** Why a trigger that asks for an HTTPRoute can have none, whatever the installation's settings. */
export const httpRouteFault = (trigger: HTTPTrigger): string | undefined => {
  const config = Either.getOrUndefined(routeConfigOf(trigger))
  if (config?.provider !== "gateway") return undefined
  const anyParent = { name: "any", namespace: "", sectionName: "", port: 0 }
  return Either.getOrUndefined(Either.flip(httpRouteSpec(trigger, config, { name: "any", port: 80 }, [anyParent])))
}

/** A trigger's author cannot read the HTTPRoute, which is in the routers' namespace. */
export const gatewayRefusals = ({ status }: HTTPRoute): ReadonlyArray<string> =>
  (status?.parents ?? []).flatMap(({ parentRef, conditions = [] }) =>
    conditions
      .filter(({ type, status }) => (type === "Accepted" || type === "ResolvedRefs") && status === "False")
      .map(({ reason, message }) => `Gateway ${parentRef.name} refuses its HTTPRoute (${reason}): ${message}`)
  )

import * as Either from "effect/Either"
import type { HTTPTrigger } from "../objects/schemas.js"
import { compileCors, type Cors } from "./cors.js"
import { isToken } from "./fields.js"
import { paramHeader } from "./forwarding.js"
import { compilePath, type PathPattern } from "./PathPattern.js"
import { routeConfigOf } from "./routeConfig.js"
import { makeInterner } from "../util/intern.js"
import { compileParts, isVariable, type Matcher, parseTemplate } from "./template.js"

/** An HTTPTrigger, checked and compiled. */
export interface Route {
  readonly trigger: HTTPTrigger
  /** The prefix or the `relativeurl`, as written. */
  readonly path: string
  /** In lower case, but for its patterns. Empty for any. */
  readonly host: string
  readonly hostTemplate: Matcher | undefined
  readonly methods: ReadonlyArray<string>
  /** A prefix `/p` has both: the exact `/p`, and the prefix `/p/`. */
  readonly exact: PathPattern | undefined
  readonly prefix: PathPattern | undefined
  /** The header of each variable: the host's, then the path's. */
  readonly params: ReadonlyArray<string>
  /** How many leading segments the function does not see. */
  readonly trimmed: number | "all"
  readonly cors: Cors | undefined
  /** Functions of the trigger's namespace, with positive weights. */
  readonly functions: ReadonlyArray<readonly [name: string, weight: number]>
}

const WEIGHT_MAX = 1e9

const sharedList = makeInterner<ReadonlyArray<string>>()
/** Tokens have no space. */
const sharedTokens = (tokens: ReadonlyArray<string>): ReadonlyArray<string> =>
  sharedList(tokens.join(" "), () => tokens)

const within = <A>(field: string, result: Either.Either<A, string>): Either.Either<A, string> =>
  Either.mapLeft(result, (cause) => `${cause} in ${field}`)

const functionsOf = ({ functionref }: HTTPTrigger["spec"]): Either.Either<Route["functions"], string> => {
  if (functionref.type === "name") {
    return functionref.name === "" ? Either.left("functionref has no name") : Either.right([[functionref.name, 1]])
  }
  const weighted = Object.entries(functionref.functionweights).filter(([, weight]) => weight > 0)
  if (weighted.length === 0) return Either.left("functionweights has no weight above 0")
  if (weighted.some(([, weight]) => weight > WEIGHT_MAX)) return Either.left(`a weight is over ${WEIGHT_MAX}`)
  return Either.right(weighted)
}

const compileHost = (text: string) =>
  Either.gen(function* () {
    const written = yield* parseTemplate(text === "*" ? "" : text)
    const parts = written.map((part) => (isVariable(part) ? part : part.toLowerCase()))
    const names = parts.filter(isVariable).map(({ name }) => name)
    const hostTemplate = names.length === 0 ? undefined : yield* compileParts(parts, { fallback: "[^.:]+" })
    return { host: hostTemplate === undefined ? parts.join("") : text, hostTemplate, names }
  })

/** Fails with the reason why the trigger can serve nothing. */
export const compileRoute = (trigger: HTTPTrigger): Either.Either<Route, string> =>
  Either.gen(function* () {
    const { spec } = trigger
    const path = spec.prefix || spec.relativeurl
    const field = spec.prefix ? "prefix" : "relativeurl"
    if (path === "") return yield* Either.left("neither relativeurl nor prefix is set")
    if (!path.startsWith("/")) return yield* Either.left(`${field} must start with /`)

    const methods = [...new Set([...spec.methods, spec.method].filter(Boolean).map((name) => name.toUpperCase()))]
    const badMethod = methods.find((name) => !isToken(name))
    if (badMethod !== undefined) return yield* Either.left(`${JSON.stringify(badMethod)} is not a method`)

    const stem = spec.prefix.replace(/\/$/, "")
    const exact = spec.prefix.endsWith("/") ? undefined : yield* within(field, compilePath(path, false))
    const prefix = spec.prefix === "" ? undefined : yield* within(field, compilePath(`${stem}/`, true))
    const { steps = [], names = [] } = exact ?? prefix ?? {}
    const unreachable = (step: string | Matcher, at: number): boolean =>
      step === "." || step === ".." || (step === "" && (prefix !== undefined || at < steps.length - 1))
    if (steps.some(unreachable)) return yield* Either.left(`${field} has //, . or .., which no cleaned path has`)

    const { host, hostTemplate, names: hostNames } = yield* within("host", compileHost(spec.host))
    return {
      trigger,
      path,
      host,
      hostTemplate,
      methods: sharedTokens(methods),
      exact,
      prefix,
      params: sharedTokens([...hostNames, ...names].map(paramHeader)),
      // Fission trims the prefix as literal text, so one with a variable stays.
      trimmed: prefix === undefined ? "all" : spec.keepPrefix || names.length > 0 ? 0 : prefix.steps.length,
      cors: spec.corsConfig && (yield* within("corsConfig", compileCors(spec.corsConfig, methods))),
      functions: yield* functionsOf(spec)
    }
  })

/** The router answers these itself, whatever the triggers say. */
export const OWN_PATHS: ReadonlySet<string> = new Set(["/router-healthz", "/readyz", "/_version"])

export const missingFunction = (namespace: string, name: string): string =>
  `Function ${namespace}/${name} does not exist, so the route is not served`

export interface Shadow<R extends Route = Route> {
  readonly winner: R
  readonly method: string
}

/** What a host or a path says outside its variables. */
const literalOf = (template: string): string =>
  Either.getOrElse(parseTemplate(template), () => [])
    .map((part) => (isVariable(part) ? "0" : part))
    .join("")

/** A host is compared with the Host header as it stands. */
const hostWarning = (host: string): string | undefined => {
  const plain = literalOf(host)
  const cause = /\/|^https?:/.test(plain)
    ? "write the name alone, with no scheme and no path"
    : plain.includes("*")
      ? "* is plain text there; {name}.example.com matches any one label"
      : /[^\p{ASCII}]/u.test(plain)
        ? "clients send such a name in its xn-- form, so write that"
        : !/^([\w.-]*|\[[\da-f:.]+\])(:\d+)?$/.test(plain) || /^\.|\.\.|^:/.test(plain)
          ? "it must be one name or address, with or without a port"
          : undefined
  return cause && `host ${JSON.stringify(host)} matches no request: ${cause}`
}

const pathWarning = (path: string): string | undefined => {
  const plain = literalOf(path)
  if (/[?#]/.test(plain)) return `${path} is matched against the path alone, which has no query and no fragment`
  const [word, name] = /(?<=\/)(?::|<(?:\w+:)?|\[\.*(?=\w+\]))(\w+)[>\]]?/.exec(plain) ?? []
  if (word !== undefined) return `${word} is matched as plain text; a variable is written {${name}}`
  if (plain.includes("*"))
    return `* in ${path} is matched as plain text; prefix takes every path below one, and {name} any one segment`
  if (/\$$|\\|\.\+|\]\+|\(.*\|.*\)/.test(plain)) {
    return `${path} is matched as plain text; a pattern is written {name:pattern}`
  }
  return /\s$/.test(plain) ? `${JSON.stringify(path)} ends in white space, which a request must have too` : undefined
}

/** Why a route that compiles still misses requests that its author expects. */
export const routeWarning = (route: Route, shadow: Shadow | undefined, ownPaths = OWN_PATHS): string | undefined => {
  if (route.methods.length === 0) return "neither method nor methods is set, so every request gets 405"
  if (ownPaths.has(route.path)) return `${route.path} is shadowed by the router's own route`
  const misspelt = hostWarning(route.host) ?? pathWarning(route.path)
  if (misspelt !== undefined) return misspelt
  const wildcard = route.methods.find((method) => /^(\*|ANY|ALL)$|\|/.test(method))
  if (wildcard !== undefined) return `no request has the method ${wildcard}; list each one, as in [GET, POST]`
  if (shadow === undefined) {
    const config = routeConfigOf(route.trigger)
    return Either.isLeft(config) ? `${config.left}, so routeConfig is not acted on` : undefined
  }
  const { namespace, name } = shadow.winner.trigger.metadata
  return `${shadow.method} ${route.path} is shadowed by HTTPTrigger ${namespace}/${name} (${shadow.winner.path}), which is older or else first by name`
}

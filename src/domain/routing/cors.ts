import * as Either from "effect/Either"
import type { HTTPTrigger } from "../objects/schemas.js"
import { goDurationMs } from "../util/goDuration.js"
import { type HeaderList, headerOf, isToken, withoutHeaders } from "./fields.js"

type CorsConfig = NonNullable<HTTPTrigger["spec"]["corsConfig"]>

export interface Cors {
  readonly origins: ReadonlySet<string>
  readonly onPreflight: HeaderList
  readonly onResponse: HeaderList
}

const field = (name: string, values: ReadonlyArray<string>): HeaderList =>
  values.length === 0 ? [] : [`Access-Control-${name}`, values.join(", ")]

export const compileCors = (config: CorsConfig, methods: ReadonlyArray<string>): Either.Either<Cors, string> => {
  const { allowOrigins, allowMethods, allowHeaders, exposeHeaders, allowCredentials } = config
  const maxAge = Math.floor(goDurationMs(config.maxAge) / 1000)
  const badOrigin = allowOrigins.find((origin) => !/^(\*|[a-z][a-z\d+.-]*:\/\/[\w.:[\]-]+)$/i.test(origin))
  const badName = [...allowMethods, ...allowHeaders, ...exposeHeaders].find((name) => !isToken(name))
  if (badOrigin !== undefined) return Either.left(`${JSON.stringify(badOrigin)} is not a scheme and a host, or *`)
  if (badName !== undefined) return Either.left(`${JSON.stringify(badName)} is not a method or a header's name`)
  if (Number.isNaN(maxAge)) return Either.left(`maxAge ${JSON.stringify(config.maxAge)} is no duration such as 10m`)
  if (allowCredentials && allowOrigins.includes("*")) return Either.left("allowCredentials cannot go with the origin *")
  const credentials = field("Allow-Credentials", allowCredentials ? ["true"] : [])
  return Either.right({
    origins: new Set(allowOrigins),
    onPreflight: [
      ...field("Allow-Methods", allowMethods.length > 0 ? allowMethods : methods),
      ...field("Allow-Headers", allowHeaders),
      ...field("Max-Age", maxAge > 0 ? [String(maxAge)] : []),
      ...credentials
    ],
    onResponse: [...field("Expose-Headers", exposeHeaders), ...credentials]
  })
}

/** The method that a browser asks about, if the request is a preflight. */
export const preflightMethod = (method: string, headers: HeaderList): string | undefined =>
  method === "OPTIONS" && headerOf(headers, "origin") ? headerOf(headers, "access-control-request-method") : undefined

const allowOrigin = ({ origins }: Cors, request: HeaderList): HeaderList => {
  const origin = headerOf(request, "origin")
  return field("Allow-Origin", !origin ? [] : origins.has(origin) ? [origin] : origins.has("*") ? ["*"] : [])
}

/** Undefined if the origin is not allowed. */
export const preflightHeaders = (cors: Cors, request: HeaderList): Array<string> | undefined => {
  const allowed = allowOrigin(cors, request)
  return allowed.length === 0 ? undefined : [...allowed, ...cors.onPreflight]
}

/** The trigger's policy replaces the function's own: browsers refuse two, and the function's may be wider. */
export const withCors = (cors: Cors, request: HeaderList, response: HeaderList): Array<string> => {
  const allowed = allowOrigin(cors, request)
  return [
    ...withoutHeaders(response, (name) => name.startsWith("access-control-")),
    ...(allowed.length === 0 ? [] : [...allowed, ...cors.onResponse]),
    "Vary",
    "Origin"
  ]
}

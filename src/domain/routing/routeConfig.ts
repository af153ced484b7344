/** An HTTPTrigger's `routeConfig`. It is read apart from the trigger, which is served whatever this holds. */
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import type { HTTPTrigger } from "../objects/schemas.js"

const or = <A, I>(schema: Schema.Schema<A, I>, fallback: NoInfer<A>) =>
  Schema.optionalWith(schema, { nullable: true, default: () => fallback })
const text = or(Schema.String, "")

const ParentRef = Schema.Struct({
  name: Schema.NonEmptyString,
  namespace: text,
  sectionName: text,
  port: or(Schema.Int.pipe(Schema.between(0, 65535)), 0)
})
export type ParentRef = typeof ParentRef.Type

const RouteConfig = Schema.Struct({
  provider: Schema.Literal("ingress", "gateway").annotations({
    message: () => ({ message: "must be ingress or gateway", override: true })
  }),
  hostnames: or(Schema.Array(Schema.String), []),
  path: or(Schema.String.pipe(Schema.pattern(/^(\/|$)/, { message: () => "must start with /" })), ""),
  annotations: or(Schema.Record({ key: Schema.String, value: Schema.String }), {}),
  tls: text,
  gateway: or(Schema.Struct({ parentRefs: or(Schema.Array(ParentRef), []) }), { parentRefs: [] })
})
export type RouteConfig = typeof RouteConfig.Type

const decode = Schema.decodeUnknownEither(RouteConfig, { onExcessProperty: "error" })

const causeOf = (error: ParseResult.ParseError): string => {
  const { path = [], message = "" } = ParseResult.ArrayFormatter.formatErrorSync(error)[0] ?? {}
  return `${["routeConfig", ...path.map(String)].join(".")} ${message}`
}

/** Undefined if the trigger has none. */
export const routeConfigOf = ({ spec }: HTTPTrigger): Either.Either<RouteConfig | undefined, string> =>
  spec.routeConfig === undefined
    ? Either.right(undefined)
    : Either.filterOrLeft(
        Either.mapLeft(decode(spec.routeConfig), causeOf),
        ({ provider, tls }) => provider !== "gateway" || tls === "",
        () => "routeConfig.tls is for the provider ingress; with a Gateway, TLS is set on its listener"
      )

import { readFileSync } from "node:fs"
import * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { loginSettings } from "../../services/settings/router.js"
import { read, type Values } from "../../services/settings/Setting.js"

const lenient = <A, I>(schema: Schema.Schema<A, I>, fallback: NoInfer<A>) =>
  Schema.optionalWith(schema, { nullable: true, default: () => fallback })

const Auth = Schema.Struct({
  enabled: lenient(Schema.Boolean, false),
  authUriPath: lenient(Schema.String.pipe(Schema.pattern(/^(\/.*)?$/)), ""),
  jwtExpiryTime: lenient(Schema.NonNegativeInt, 0),
  jwtIssuer: lenient(Schema.String, "fission")
})
const Features = Schema.NullOr(Schema.Struct({ auth: Schema.optional(Schema.NullOr(Auth)) }))

export interface LoginConfig extends Values<typeof loginSettings> {
  readonly path: string
  readonly expirySeconds: number
  readonly issuer: string
}

/** Undefined while authentication is off. A file that cannot be understood stops the start, so no route is left open. */
export const readLoginConfig: Effect.Effect<LoginConfig | undefined, ConfigError.ConfigError> = Effect.gen(
  function* () {
    const settings = yield* read(loginSettings)
    const file = settings.featureConfig
    const invalid = (cause: unknown) =>
      ConfigError.InvalidData([], `--feature-config ${file}: ${cause instanceof Error ? cause.message : cause}`)

    const text = yield* Effect.try({ try: () => readFileSync(file, "utf8"), catch: (error) => error }).pipe(
      Effect.catchAll((error) => {
        const absent = (error as NodeJS.ErrnoException).code === "ENOENT"
        return absent && file === loginSettings.featureConfig.fallback
          ? Effect.succeed("")
          : Effect.fail(invalid(error))
      })
    )
    if (text.trim() === "") return undefined

    // Fission's chart writes the YAML in base64. Plain YAML has a colon, so the two cannot be confused.
    const yaml = text.includes(":") ? text : Buffer.from(text, "base64").toString()
    const raw: unknown = yield* Effect.tryPromise({
      try: async () => (await import("yaml")).default.parse(yaml),
      catch: invalid
    })
    const auth = (yield* Effect.mapError(Schema.decodeUnknown(Features)(raw), invalid))?.auth
    if (!auth?.enabled) return undefined
    if (settings.signingKey === "") return yield* Effect.fail(invalid("auth is enabled, but JWT_SIGNING_KEY is empty"))
    const path = auth.authUriPath || "/auth/login"
    return { ...settings, path, expirySeconds: auth.jwtExpiryTime || 120, issuer: auth.jwtIssuer }
  }
)

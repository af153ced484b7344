import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Content } from "../../../domain/objects/content.js"
import { registryOf } from "../../../domain/workload/ociImage.js"
import { type LoadError, permanent } from "../failures.js"

const text = Schema.optionalWith(Schema.String, { nullable: true, default: () => "" })
const Logins = Schema.Record({
  key: Schema.String,
  value: Schema.Struct({ auth: text, username: text, password: text })
})

/** The two forms that Kubernetes knows. No other key of a Secret is read, so naming any other gives nothing away. */
const loginsIn = ({ ".dockerconfigjson": config, ".dockercfg": old = "" }: Content) => {
  const json = Buffer.from(config ?? old, "base64").toString()
  return config === undefined
    ? Schema.decodeUnknown(Schema.parseJson(Logins))(json)
    : Effect.map(Schema.decodeUnknown(Schema.parseJson(Schema.Struct({ auths: Logins })))(json), ({ auths }) => auths)
}

/** A key is a host, which may begin with `*.`, with or without a scheme before it and a path after it. */
const isFor = (key: string, registry: string, repository: string): boolean => {
  const [host = "", ...rest] = key.replace(/^https?:\/\//, "").split("/")
  const path = rest.join("/").replace(/^v[12](\/|$)/, "")
  const isHost = registryOf(host) === (host.startsWith("*.") ? registry.replace(/^[^.]+/, "*") : registry)
  return isHost && (path === "" || `${repository}/`.startsWith(path.replace(/\/?$/, "/")))
}

/** Each `Authorization` that these pull Secrets hold for the repository, in their order. */
export const credentialsFor = (
  { registry, repository }: { readonly registry: string; readonly repository: string },
  names: ReadonlyArray<string>,
  readSecret: (name: string) => Effect.Effect<Content, LoadError>
): Effect.Effect<ReadonlyArray<string>, LoadError> =>
  Effect.forEach(names, (name) =>
    Effect.flatMap(readSecret(name), (content) =>
      // The parser's message would quote the Secret.
      Effect.mapError(loginsIn(content), () =>
        permanent(`Secret ${name} is no pull Secret: \`kubectl create secret docker-registry\` makes one`)
      )
    )
  ).pipe(
    Effect.map((secrets) =>
      secrets
        .flatMap((logins) => Object.entries(logins))
        // Docker leaves an empty entry for a login that a credential helper holds.
        .filter(([key, { auth, username }]) => auth + username !== "" && isFor(key, registry, repository))
        .map(([, { auth, username, password }]) => {
          const login = username === "" ? Buffer.from(auth, "base64") : Buffer.from(`${username}:${password}`)
          return `Basic ${login.toString("base64")}`
        })
    )
  )

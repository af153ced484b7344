/** One namespace of the kubeconfig's cluster, for `status`, `invoke`, `logs` and `calls`. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { resources } from "../../domain/kubernetes/resources.js"
import { NAMESPACE_HEADER, sign, type Call as Signed } from "../../domain/protocols/hmac.js"
import { Cluster } from "../../layers/deploy/Cluster.js"
import { refusalIn } from "../../layers/deploy/errors.js"
import { readPodLogs } from "../../layers/deploy/podLogs.js"
import { installationIn } from "../../layers/deploy/preflight.js"
import { openRelay } from "../../layers/deploy/relay.js"
import { KubeApi } from "../../layers/kubernetes/client/KubeApi.js"
import { projectFileIn } from "../../layers/local/specs/location.js"
import { FunctionLogLive } from "../../layers/observe/FunctionLog.js"
import { open } from "../../layers/util/httpClient.js"
import { FunctionLog } from "../../services/FunctionLog.js"
import { statusSettings } from "../../services/settings/observe.js"
import { read } from "../../services/settings/Setting.js"
import { connectedTo, requireNamespace } from "../deploy/onCluster.js"
import { type AdminPort, failure } from "../status/ask.js"
import type { TargetFlags } from "./flags.js"
import { functionUrl, Target } from "./Target.js"

const ownNamespace = Effect.gen(function* () {
  if (projectFileIn(".") === undefined) return "default"
  const { readIdentity } = yield* Effect.promise(() => import("../../layers/deploy/project.js"))
  const unread = failure("the project in this folder has errors, so give --namespace")
  return (yield* Effect.mapError(readIdentity("."), () => unread)).namespace
})

const connect = Effect.fnUntraced(function* ({ name, namespace: given }: TargetFlags) {
  if ((yield* read(statusSettings)).url !== statusSettings.url.fallback) {
    return yield* failure(`--url (${statusSettings.url.variable}) names an admin port, so it cannot go with a cluster`)
  }
  const namespace = given ?? /^(.*)\//.exec(name ?? "")?.[1] ?? (yield* ownNamespace)
  yield* requireNamespace(namespace)
  const services = yield* Layer.build(connectedTo(process.stderr))
  const scope = yield* Effect.scope
  /** What is started with this lasts as long as the command. */
  const lasting = <A, E extends { readonly message: string }, R>(effect: Effect.Effect<A, E, R>) =>
    Effect.mapError(Effect.provide(effect, Context.add(services, Scope.Scope, scope)), (it) => failure(it.message))
  return { namespace, lasting, where: `the namespace ${namespace} of ${Context.get(services, Cluster).server}` }
})

/** The leading executor's tenant port. */
const openTenantPort = Effect.fnUntraced(function* (namespace: string) {
  const installation = yield* installationIn(namespace)
  if (!installation.signed) {
    return yield* failure(
      "the installation has internalAuth.enabled off, so the executor cannot tell a namespace's users from strangers; forward its admin port instead"
    )
  }
  const { url, keys } = yield* openRelay(installation, namespace, "executor")
  const headersFor = (call: Signed) =>
    Effect.map(Clock.currentTimeMillis, (now) => ({ ...sign(keys, call, now), [NAMESPACE_HEADER]: namespace }))
  return { url, headersFor }
})

export const clusterAdminPort = Effect.fnUntraced(function* (flags: TargetFlags) {
  const { namespace, lasting, where } = yield* connect(flags)
  const { url, headersFor } = yield* lasting(openTenantPort(namespace))
  return { name: where, url: new URL("/status", url), headersFor } satisfies AdminPort
})

export const clusterTarget = (flags: TargetFlags & { readonly follow?: boolean }) =>
  Layer.scoped(
    Target,
    Effect.gen(function* () {
      const { namespace, lasting, where } = yield* connect(flags)
      const log = yield* Effect.provide(FunctionLog, FunctionLogLive)
      const listed = Effect.flatMap(KubeApi, (api) =>
        Stream.runCollect(
          Stream.mapConcat(api.list(resources.Function, { namespace, metadataOnly: true }), (it) => it.items)
        )
      )
      const functions = yield* lasting(Effect.mapError(listed, refusalIn(namespace)))
      return {
        name: where,
        functions: Array.from(functions, ({ metadata: { name } }) => ({ namespace, name })),
        call: Effect.fnUntraced(function* (fn, { path, headers, ...request }) {
          const port = yield* lasting(openTenantPort(namespace))
          const url = yield* functionUrl(port.url, fn, path)
          const signature = yield* port.headersFor({ ...request, path: url.pathname + url.search })
          return yield* Effect.mapError(
            open(url, { ...request, headers: { ...headers, ...signature } }),
            ({ message }) => failure(`no answer came from ${where}: ${message}`)
          )
        }),
        logs: Effect.fnUntraced(function* (fn, query) {
          if (query.cursor === undefined) {
            yield* lasting(readPodLogs(fn, { ...query, follows: flags.follow === true }, (line) => log.add(fn, line)))
          }
          return log.page(fn, query)
        })
      }
    })
  )

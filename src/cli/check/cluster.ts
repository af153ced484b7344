import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { resources, slim } from "../../domain/kubernetes/resources.js"
import { kindNames, kinds } from "../../domain/objects/schemas.js"
import { inspect } from "../../domain/specs/inspect.js"
import { addObject, noSpecs, originOf } from "../../domain/specs/specFile.js"
import { unreadKindAdvice } from "../../layers/kubernetes/catalog/tenancy.js"
import { KubeApi, KubeApiLive } from "../../layers/kubernetes/client/KubeApi.js"
import { tenantSettings } from "../../services/settings/kubernetes.js"
import { buildSettings } from "../../services/settings/local.js"
import { read } from "../../services/settings/Setting.js"
import { checkSettings } from "../../services/settings/specs.js"
import { CommandFailed, type Program } from "../command.js"
import { report } from "./report.js"
import { takeoverProblems } from "./takeover.js"
import { unservedAmong } from "./unserved.js"

/** The objects of one namespace or of all, and which are not served. Secrets and ConfigMaps come without their data. */
const readCluster = Effect.fnUntraced(function* (namespace: string | undefined) {
  const api = yield* KubeApi
  const specs = noSpecs()
  for (const kind of kindNames) {
    const metadataOnly = kinds[kind].heldBy.length === 0
    const objects = Stream.mapConcat(api.list(resources[kind], { namespace, metadataOnly }), ({ items }) =>
      items.map((item) => slim(metadataOnly ? { metadata: item.metadata } : item))
    )
    const found = yield* Effect.catchIf(
      Stream.runCollect(objects),
      ({ status }) => kinds[kind].optional === true && (status === 403 || status === 404),
      ({ status, message: cause }) => {
        const message = `${kind}s are not checked: ${cause}${status === 404 ? unreadKindAdvice(kind, status) : ""}`
        specs.problems.push({ kind: "Cluster", namespace: "", name: "", message, severity: "warning" })
        return Effect.succeed([])
      }
    )
    for (const raw of found) addObject(specs, kind, originOf(kind, raw), raw)
  }
  const routed = specs.objects.filter(({ kind }) => kind === "Function" || kind.endsWith("Trigger"))
  specs.problems.push(...(yield* unservedAmong(new Set(routed.map(({ namespace }) => namespace)))))
  if (namespace === undefined) specs.problems.push(...(yield* takeoverProblems(specs.objects)))
  return specs
})

export const run = (path: string, load: boolean): Program =>
  Effect.gen(function* () {
    if (path !== ".") return yield* new CommandFailed({ message: "give a path or --cluster, not both" })
    if (load || (yield* read(buildSettings)).build)
      return yield* new CommandFailed({ message: "--load and --build are for specs, not for --cluster" })
    const tenancy = yield* read(tenantSettings)
    const { namespace } = yield* read(checkSettings)
    const specs = yield* Effect.provide(readCluster(namespace || undefined), KubeApiLive)
    const problems = inspect(specs.objects, { ...tenancy, onCluster: true, known: specs.problems })
    const fissionObjects = specs.objects.filter(({ value }) => "spec" in value)
    yield* report([...specs.problems, ...problems], fissionObjects)
  })

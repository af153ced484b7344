/** Which namespaces of a cluster hold functions or routes that no installation serves. */
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import { resources } from "../../domain/kubernetes/resources.js"
import type { Problem } from "../../domain/observe/status.js"
import { type Tenancy, tenancyOf, unservedProblem, whyUnserved } from "../../layers/kubernetes/catalog/tenancy.js"
import { scopeSettings } from "../../services/settings/kubernetes.js"
import { read } from "../../services/settings/Setting.js"
import { listAll } from "./listAll.js"

/** What the chart has told the routers and executors that run on this cluster. */
const installed = Effect.gen(function* () {
  const labelSelector = "app.kubernetes.io/name=effission"
  return yield* Effect.forEach(yield* listAll(resources.Deployment, { labelSelector }), ({ metadata, spec }) => {
    const variables = new Map(spec?.template.spec?.containers[0]?.env?.map(({ name, value }) => [name, value ?? ""]))
    variables.set(scopeSettings.ownNamespace.variable, metadata.namespace ?? "")
    return Effect.withConfigProvider(Effect.map(read(scopeSettings), tenancyOf), ConfigProvider.fromMap(variables))
  })
})

const servedBy = Effect.fnUntraced(function* ({ listed, scope, namespaceSelector, ownNamespace }: Tenancy) {
  const selection = { labelSelector: namespaceSelector, metadataOnly: true }
  const labelled = scope === "cluster" ? yield* listAll(resources.Namespace, selection) : []
  return [...listed, ...Array.from(labelled, ({ metadata }) => metadata.name)].filter((name) => name !== ownNamespace)
})

/** Flags that say what will be served win over what is installed. With neither, the chart's defaults hold. */
export const unservedAmong = Effect.fnUntraced(
  function* (namespaces: ReadonlySet<string>) {
    if (namespaces.size === 0) return []
    const planned = tenancyOf(yield* read(scopeSettings))
    const told = planned.scope === "cluster" || planned.namespaces.length > 0 || planned.defaultNamespace !== ""
    const [first = planned, ...others] = told ? [] : yield* installed
    const served = new Set((yield* Effect.forEach([first, ...others], servedBy)).flat())
    return [...namespaces]
      .filter((name) => !served.has(name))
      .map((name) => unservedProblem(name, whyUnserved(first, name)))
  },
  // One who may read only a namespace of their own still gets the other findings.
  Effect.catchTag("KubeError", (error) => {
    const message = `cannot tell which namespaces are served; name them with --namespaces: ${error.message}`
    return Effect.succeed<Array<Problem>>([{ kind: "Cluster", namespace: "", name: "", message, severity: "warning" }])
  })
)

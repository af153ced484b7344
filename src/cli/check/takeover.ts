/** What of Fission's on a cluster would not work, or would work otherwise, once we have taken over. */
import * as Effect from "effect/Effect"
import { FISSIONS_SELECTOR } from "../../domain/deployments/adoption.js"
import { type ApiObject, resources } from "../../domain/kubernetes/resources.js"
import type { CatalogObject } from "../../domain/objects/schemas.js"
import type { Problem } from "../../domain/observe/status.js"
import { lookupIn } from "../../domain/specs/inspect.js"
import type { Entry } from "../../domain/specs/specFile.js"
import { componentsOf } from "../../domain/takeover/components.js"
import { installationProblems } from "../../domain/takeover/installation.js"
import { shutsUsOut, unadoptable, undeletable, unpullable, unreachable } from "../../domain/takeover/leftovers.js"
import { listAll } from "./listAll.js"

const FISSIONS_CHART = "chart,svc"

const components = Effect.forEach(
  [
    [resources.Deployment, "app.kubernetes.io/name=effission"],
    [resources.Deployment, FISSIONS_CHART],
    [resources.DaemonSet, FISSIONS_CHART]
  ] as const,
  ([resource, labelSelector]) =>
    Effect.map(listAll(resource, { labelSelector }), (all) => all.flatMap((it) => componentsOf(resource.kind, it)))
)

export const takeoverProblems = Effect.fnUntraced(
  function* (entries: ReadonlyArray<Entry<CatalogObject>>) {
    const all = (yield* components).flat()
    const deployments = yield* listAll(resources.Deployment, { labelSelector: FISSIONS_SELECTOR })
    const policies = yield* listAll(resources.NetworkPolicy, { labelSelector: FISSIONS_CHART })
    const services = yield* listAll(resources.Service, { metadataOnly: true })
    const namespaces = yield* listAll(resources.Namespace, { metadataOnly: true })
    const hosts = new Set(services.map(({ metadata }) => `${metadata.name}.${metadata.namespace}`))
    const names = new Set(namespaces.map(({ metadata }) => metadata.name))
    const lookup = lookupIn(entries)
    return [
      ...installationProblems(all),
      ...policies.flatMap(shutsUsOut),
      ...deployments.flatMap((deployment) => unadoptable(deployment, lookup)),
      ...entries.flatMap(({ value, raw }) => {
        if (value.kind === "Package") return [...unreachable(value, hosts, names), ...unpullable(value, all)]
        return value.kind === "Function" ? undeletable(raw as ApiObject, all) : []
      })
    ]
  },
  Effect.catchTag("KubeError", (error) => {
    const message = `cannot tell what a takeover from Fission would meet: ${error.message}`
    return Effect.succeed<Array<Problem>>([{ kind: "Cluster", namespace: "", name: "", message, severity: "warning" }])
  })
)

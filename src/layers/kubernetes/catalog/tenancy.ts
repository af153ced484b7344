import type * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import type { Kind } from "../../../domain/objects/schemas.js"
import type { Problem } from "../../../domain/observe/status.js"
import { Problems } from "../../../services/Problems.js"
import { scopeSettings } from "../../../services/settings/kubernetes.js"
import { read, type Values } from "../../../services/settings/Setting.js"

export interface Tenancy extends Values<typeof scopeSettings> {
  /** Served whatever their labels are. */
  readonly listed: ReadonlySet<string>
  /** Whether our own namespace was listed too. It is never served. */
  readonly ownListed: boolean
  /** Where a kind must be watched: in each listed namespace, or once for the whole cluster. */
  readonly watched: ReadonlyArray<string | undefined>
}

export const tenancyOf = (settings: Values<typeof scopeSettings>): Tenancy => {
  const named = [settings.defaultNamespace, ...settings.namespaces].filter(Boolean)
  const listed = new Set(named.length > 0 ? named : ["default"])
  const ownListed = listed.delete(settings.ownNamespace)
  return { ...settings, listed, ownListed, watched: settings.scope === "cluster" ? [undefined] : [...listed] }
}

/** Finishes the sentence "it is not served: …". */
export const whyUnserved = ({ ownNamespace, scope, namespaceSelector }: Tenancy, namespace: string): string => {
  if (namespace === ownNamespace) return "effission runs in it, so its Functions could read effission's own Secrets"
  const list = "add it to the chart's `namespaces`"
  return scope === "cluster" ? `label it to match ${namespaceSelector}, or ${list}` : list
}

export const unservedProblem = (name: string, why: string): Problem => ({
  kind: "Namespace",
  namespace: "",
  name,
  message: `is not served, so its Functions and HTTPTriggers answer 404: ${why}`,
  severity: "warning"
})

/** Follows the failure, with this HTTP status, to read an optional kind. */
export const unreadKindAdvice = (kind: Kind, status: number): string => {
  if (status !== 403 && status !== 404) return ""
  const remedy =
    status === 404 ? "run kubectl apply -f deploy/chart/crds, since helm upgrades no CRD" : "upgrade the chart's roles"
  return `. All else works; to use ${kind}s, ${remedy}`
}

export const readTenancy: Effect.Effect<Tenancy, ConfigError.ConfigError, Problems> = Effect.gen(function* () {
  const problems = yield* Problems
  const tenancy = tenancyOf(yield* read(scopeSettings))
  const name = tenancy.ownNamespace
  const message = `is not served: ${whyUnserved(tenancy, name)}`
  if (tenancy.ownListed) problems.set("own namespace", [{ kind: "Namespace", namespace: "", name, message }])
  return tenancy
})

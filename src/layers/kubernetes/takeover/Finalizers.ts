import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { FISSIONS_FINALIZER } from "../../../domain/kubernetes/labels.js"
import { resources } from "../../../domain/kubernetes/resources.js"
import type { ObjectName } from "../../../domain/objects/schemas.js"
import { Catalog } from "../../../services/Catalog.js"
import { Leadership } from "../../../services/Leadership.js"
import { Problems } from "../../../services/Problems.js"
import { deploymentSettings } from "../../../services/settings/kubernetes.js"
import { read } from "../../../services/settings/Setting.js"
import { readTenancy } from "../catalog/tenancy.js"
import { KubeApi, type KubeError, unlessGone } from "../client/KubeApi.js"
import { mirror } from "../client/mirror.js"
import { makeWorkQueue } from "../client/workQueue.js"

interface Held extends ObjectName {
  readonly resourceVersion: string
  readonly others: ReadonlyArray<string>
}

/**
 * Takes Fission's finalizer off the served Functions once Fission's executor has stopped, since nothing else would let
 * them be deleted. It does not wait for a deletion, so that none hangs if we are uninstalled too.
 */
export const Finalizers = Layer.scopedDiscard(
  Effect.gen(function* () {
    if ((yield* read(deploymentSettings)).takeover !== "alone") return
    const api = (yield* KubeApi).gatedBy((yield* Leadership).confirmed)
    const catalog = yield* Catalog
    const problems = yield* Problems
    const held = new Map<string, Held>()

    const release = Effect.fnUntraced(function* (key: string) {
      const fn = held.get(key)
      problems.set(`finalizer ${key}`, [])
      if (fn === undefined || !catalog.namespaces().has(fn.namespace)) return
      const { namespace, name, resourceVersion, others } = fn
      const report = ({ message: cause }: KubeError): void => {
        const message = `cannot be deleted while it has the finalizer ${FISSIONS_FINALIZER}: ${cause}`
        problems.set(`finalizer ${key}`, [{ kind: "Function", namespace, name, message, severity: "warning" }])
      }
      // After a conflict, the watch brings the newer object.
      yield* unlessGone(api.patch(resources.Function, fn, { metadata: { resourceVersion, finalizers: others } })).pipe(
        Effect.tapError((error) => Effect.sync(() => report(error)))
      )
    })
    const enqueue = yield* makeWorkQueue(2, release)

    for (const namespace of (yield* readTenancy).watched) {
      yield* mirror({
        resource: resources.Function,
        namespace,
        metadataOnly: true,
        keep: ({ metadata: { finalizers = [], resourceVersion } }) =>
          finalizers.includes(FISSIONS_FINALIZER) && {
            resourceVersion,
            others: finalizers.filter((it) => it !== FISSIONS_FINALIZER)
          },
        onChanges: (changes) => {
          for (const { namespace, name, before, after } of changes) {
            const key = `${namespace}/${name}`
            if (after) held.set(key, { namespace, name, ...after })
            else held.delete(key)
            if (before || after) enqueue(key)
          }
        }
      })
    }

    let served: ReadonlySet<string> = new Set()
    yield* catalog.subscribe(() => {
      const added = new Set([...catalog.namespaces()].filter((namespace) => !served.has(namespace)))
      served = new Set(catalog.namespaces())
      if (added.size > 0) for (const [key, { namespace }] of held) if (added.has(namespace)) enqueue(key)
    })
  })
)

/** Reading and writing one namespace's objects, for one project. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { managerOf } from "../../domain/deploy/fieldOwners.js"
import { projectLabel } from "../../domain/deploy/labels.js"
import { deployedKinds, idOf, type KubeObject, resourceOf, withField } from "../../domain/deploy/objects.js"
import { type Removal, strangersOf } from "../../domain/deploy/plan.js"
import type { Json, Resource } from "../../domain/kubernetes/resources.js"
import { isKind, kinds } from "../../domain/objects/schemas.js"
import type { Origin } from "../../domain/specs/specFile.js"
import { KubeApi, type KubeError, unlessGone } from "../kubernetes/client/KubeApi.js"
import { DeployFailed, refusalIn } from "./errors.js"
import { Progress } from "./Progress.js"
import type { Identity } from "./project.js"

export const WRITES_AT_ONCE = 16

/** Each request here is safe to repeat. */
const patiently = <A>(request: Effect.Effect<A, KubeError>): Effect.Effect<A, KubeError> =>
  Effect.retry(request, {
    times: 3,
    while: ({ status, retryAfterMs }) =>
      [0, 429, 503, 504].includes(status) && Effect.as(Effect.sleep(retryAfterMs || 300), true)
  })

type Named = Pick<Origin, "kind" | "name">

/** Those that exist. */
export const readNamed = Effect.fnUntraced(function* (namespace: string, named: ReadonlyArray<Named>) {
  const api = yield* KubeApi
  const get = ({ kind, name }: Named) =>
    api.get(resourceOf(kind), { namespace, name }).pipe(
      Effect.map((it) => [{ ...it, kind } as KubeObject]),
      Effect.catchAll((error) => (error.status === 404 ? Effect.succeed([]) : refusalIn(namespace)(error)))
    )
  return (yield* Effect.forEach(named, get, { concurrency: WRITES_AT_ONCE })).flat()
})

/** All objects of Fission's kinds. Of Secrets and ConfigMaps: the project's, and those that are `named`. */
export const readNamespace = Effect.fnUntraced(function* (
  project: string,
  namespace: string,
  named: ReadonlyArray<Named>
) {
  const api = yield* KubeApi
  const isCore = (kind: string): boolean => resourceOf(kind).apiVersion === "v1"
  const listed = deployedKinds.map((kind) =>
    api.list(resourceOf(kind), { namespace, ...(isCore(kind) && { labelSelector: projectLabel(project) }) }).pipe(
      Stream.runFold([] as Array<object>, (all, { items }) => [...all, ...items]),
      Effect.catchAll((error) => {
        const isNeeded = (isKind(kind) && !kinds[kind].optional) || named.some((it) => it.kind === kind)
        if (!isNeeded && [403, 404].includes(error.status)) return Effect.succeed([])
        const message = `the cluster has no CRD for ${kind}: its operator must run kubectl apply -f deploy/chart/crds`
        return error.status === 404 ? new DeployFailed({ message }) : refusalIn(namespace)(error)
      }),
      Effect.map((items) => items.map((it) => ({ ...it, kind }) as KubeObject))
    )
  )
  const got = readNamed(
    namespace,
    named.filter(({ kind }) => isCore(kind))
  )
  const found = yield* Effect.all([...listed, got], { concurrency: WRITES_AT_ONCE })
  return [...new Map(found.flat().map((it) => [idOf(it), it])).values()]
})

export const applyAs = (project: string, manifest: KubeObject, dryRun = false) =>
  Effect.flatMap(KubeApi, (api) =>
    patiently(
      api.apply(resourceOf(manifest.kind), manifest.metadata, manifest, { manager: managerOf(project), dryRun })
    )
  ).pipe(Effect.map((stored) => ({ ...stored, kind: manifest.kind }) as KubeObject))

export const write = (project: string, manifest: KubeObject) =>
  Effect.mapError(applyAs(project, manifest), refusalIn(manifest.metadata.namespace))

/** A merge patch of this very object. Gives undefined if that is gone. */
export const patch = ({ kind, metadata }: KubeObject, body: Json, subresource?: "status") =>
  Effect.flatMap(KubeApi, (api) =>
    patiently(
      api.patch<Json>(
        resourceOf(kind) as Resource<Json>,
        metadata,
        withField(body, ["metadata", "uid"], metadata.uid),
        subresource
      )
    )
  ).pipe(
    Effect.map((stored) => ({ ...stored, kind }) as KubeObject),
    Effect.catchAll((error) =>
      error.status === 404 || error.status === 409 ? Effect.succeed(undefined) : refusalIn(metadata.namespace)(error)
    )
  )

export const remove = ({ kind, metadata }: KubeObject) =>
  Effect.flatMap(KubeApi, (api) => unlessGone(patiently(api.delete(resourceOf(kind), metadata)))).pipe(
    Effect.mapError(refusalIn(metadata.namespace))
  )

/** Lasts until the Scope closes. Should that fail, the executor deletes it in time. */
export const writeTemporary = (project: string, manifest: KubeObject) =>
  Effect.zipRight(
    // Before the write, which may take effect though its answer is lost.
    Effect.addFinalizer(() => Effect.ignore(remove(manifest))),
    Effect.uninterruptible(write(project, manifest))
  )

/** Two folders may have one name, and neither project must take the other's objects for its own. */
export const requireOwnName = ({ name, isGuess, functions, namespace }: Identity, found: ReadonlyArray<KubeObject>) => {
  const strangers = isGuess ? strangersOf(name, functions, found) : []
  const message = `${namespace} has a project ${name} with only other functions (${strangers.slice(0, 5).join(", ")}): give --project ${name} if it is this one, and else a name of its own`
  return strangers.length === 0 ? Effect.void : new DeployFailed({ message })
}

/** What a part lacks, the project may still have. */
export const requireWhole = ({ name, isPart }: Identity) => {
  const message = `this path may be only a part of the project ${name}, whose other objects would be removed: give the project's folder, or --project ${name} if this is all of it`
  return isPart ? new DeployFailed({ message }) : Effect.void
}

/** One after another, so that routes go before their functions. */
export const prune = Effect.fnUntraced(function* (project: string, removals: ReadonlyArray<Removal>, dryRun: boolean) {
  const { say } = yield* Progress
  const unlabelled = { metadata: { labels: { [projectLabel(project)]: null } } }
  for (const { object, keptFor } of removals) {
    if (!dryRun) yield* keptFor === undefined ? remove(object) : patch(object, unlabelled)
    const [deleted, left] = dryRun ? ["would delete", "would leave"] : ["deleted", "left"]
    yield* say(keptFor === undefined ? `${deleted} ${idOf(object)}` : `${left} ${idOf(object)} to ${keptFor}`)
  }
})

import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { resources } from "../../../domain/kubernetes/resources.js"
import {
  type CatalogObject,
  describeRef,
  type Kind,
  kindNames,
  kinds,
  type ObjectRef
} from "../../../domain/objects/schemas.js"
import { Catalog } from "../../../services/Catalog.js"
import { Problems } from "../../../services/Problems.js"
import { makeCatalogStore } from "../../catalog/catalogStore.js"
import { type Mirror, mirror } from "../client/mirror.js"
import { makeReferredObjects, type Reading, readingOf } from "./referredObjects.js"
import { readTenancy, unreadKindAdvice, unservedProblem, whyUnserved } from "./tenancy.js"

/** The mirrors that cover one namespace, or all. One that watches only metadata holds no Readings. */
type Mirrors = ReadonlyMap<Kind, Mirror<Reading | undefined>>

const ROUTED: ReadonlyArray<Kind> = ["Function", "HTTPTrigger"]

/** The objects of an optional kind come when they can be read. */
const needed = (mirrors: Mirrors | undefined) =>
  [...(mirrors ?? [])].flatMap(([kind, objects]) => (kinds[kind].optional ? [] : objects))

const isSynced = (mirrors: Mirrors | undefined): mirrors is Mirrors =>
  mirrors !== undefined && needed(mirrors).every(({ synced }) => synced())

const makeCatalog = Effect.fnUntraced(function* (component: "executor" | "router" | "worker") {
  const problems = yield* Problems
  const tenancy = yield* readTenancy
  const store = makeCatalogStore()
  const watches = new Map<string | undefined, Mirrors>()
  /** For each namespace that is served, or is about to be: what has changed since it was last published. */
  const unpublished = new Map<string, Map<string, ObjectRef>>()
  const served = new Set<string>()
  /** The namespaces to look at in the next `publish`. */
  const touched = new Set(tenancy.listed)
  let labelled: Mirror<boolean> | undefined = undefined

  const markChanged = (ref: ObjectRef): void => {
    unpublished.get(ref.namespace)?.set(describeRef(ref), ref)
    touched.add(ref.namespace)
  }

  const referred = yield* makeReferredObjects(tenancy.installation, markChanged, () => publish())

  const noteChange = (ref: ObjectRef, reading: Reading | undefined): void => {
    markChanged(ref)
    if (ref.kind === "Function" && component === "executor")
      referred.follow(ref, reading && Either.getOrUndefined(reading))
  }

  const isWanted = (name: string): boolean =>
    name !== tenancy.ownNamespace && (tenancy.listed.has(name) || labelled?.get({ namespace: "", name }) === true)

  /** What has changed in a namespace, once that can be published. When it comes or goes, all its objects have. */
  const takeChanges = (namespace: string, mirrors: Mirrors): Array<readonly [ObjectRef, Reading | undefined]> => {
    const wanted = isWanted(namespace)
    const changed = unpublished.get(namespace) ?? new Map<string, ObjectRef>()
    if (wanted !== unpublished.has(namespace)) {
      unpublished.set(namespace, changed)
      for (const [kind, objects] of mirrors) {
        for (const [name, reading] of objects.entries(namespace)) {
          if (reading !== undefined) noteChange({ kind, namespace, name }, wanted ? reading : undefined)
        }
      }
    }
    if (!wanted) {
      unpublished.delete(namespace)
      served.delete(namespace)
      return Array.from(changed.values(), (ref) => [ref, undefined])
    }
    if (referred.awaited(namespace)) return []
    unpublished.set(namespace, new Map())
    served.add(namespace)
    return Array.from(changed.values(), (ref) => [ref, mirrors.get(ref.kind)?.get(ref) ?? referred.get(ref)])
  }

  /** Only cluster scope sees such objects. A labelled namespace that is being deleted needs no advice. */
  const reportUnserved = (name: string, mirrors: Mirrors): void => {
    const unserved = !isWanted(name) && labelled?.get({ namespace: "", name }) !== false
    const missed = unserved && ROUTED.some((kind) => mirrors.get(kind)?.hasAnyIn(name))
    problems.set(`unserved ${name}`, missed ? [unservedProblem(name, whyUnserved(tenancy, name))] : [])
  }

  /** A listed namespace that is forbidden to us holds up no other. */
  const isSettled = (namespace: string | undefined): boolean =>
    isSynced(watches.get(namespace)) ||
    (namespace !== undefined && needed(watches.get(namespace)).some(({ refusal }) => refusal()))
  let synced = false

  const publish = (): void => {
    if (labelled?.synced() === false) return
    const put: Array<CatalogObject> = []
    const remove: Array<ObjectRef> = []
    let membershipChanged = false
    for (const namespace of touched) {
      const mirrors = watches.get(namespace) ?? watches.get(undefined)
      // A namespace that cannot be read whole is not served at all: a part of it would look like deletions.
      if (!isSynced(mirrors)) continue
      for (const [ref, reading] of takeChanges(namespace, mirrors)) {
        if (reading?._tag === "Right") put.push(reading.right)
        else remove.push(ref)
        problems.set(`object ${describeRef(ref)}`, reading?._tag === "Left" ? [{ ...ref, message: reading.left }] : [])
      }
      membershipChanged ||= served.has(namespace) !== store.catalog.namespaces().has(namespace)
      reportUnserved(namespace, mirrors)
      touched.delete(namespace)
    }
    store.apply({ put, remove, ...(membershipChanged && { namespaces: served }) })
    if (!synced && (synced = served.size === unpublished.size && tenancy.watched.every(isSettled))) store.markSynced()
  }

  if (tenancy.scope === "cluster") {
    labelled = yield* mirror({
      resource: resources.Namespace,
      labelSelector: tenancy.namespaceSelector,
      metadataOnly: true,
      keep: ({ metadata }) => metadata.deletionTimestamp === undefined,
      onChanges: (changes) => {
        for (const { name } of changes) touched.add(name)
        publish()
      }
    })
  }
  for (const within of tenancy.watched) {
    const mirrors = new Map<Kind, Mirror<Reading | undefined>>()
    for (const kind of kindNames) {
      const metadataOnly = kinds[kind].heldBy.length === 0
      if (metadataOnly ? component !== "executor" : !kinds[kind].heldBy.includes(component)) continue
      const objects = yield* mirror({
        resource: resources[kind],
        namespace: within,
        metadataOnly,
        advice: kinds[kind].optional && (({ status }) => unreadKindAdvice(kind, status)),
        keep: (raw) => (metadataOnly ? undefined : readingOf(kind, raw)),
        onChanges: (changes) => {
          for (const { namespace, name, after } of changes) {
            if (metadataOnly) referred.refresh({ kind, namespace, name })
            else if (unpublished.has(namespace)) noteChange({ kind, namespace, name }, after)
            else touched.add(namespace)
          }
          publish()
        }
      })
      mirrors.set(kind, objects)
    }
    watches.set(within, mirrors)
  }
  publish()
  return store.catalog
})

/** Of Secrets and ConfigMaps it holds those that a Function refers to, and has them before it has the Function. */
export const ExecutorCatalog = Layer.scoped(Catalog, makeCatalog("executor"))
export const RouterCatalog = Layer.scoped(Catalog, makeCatalog("router"))
export const WorkerCatalog = Layer.scoped(Catalog, makeCatalog("worker"))

/** From what a project has and what a namespace holds to what `deploy` and `destroy` must write. */
import * as Predicate from "effect/Predicate"
import type { Origin } from "../specs/specFile.js"
import { digest } from "../util/digest.js"
import { projectLabel, projectsOf, TEMPORARY_LABEL } from "./labels.js"
import { deployedKinds, idOf, type KubeObject, needsOf, podNeedsOf, specOf } from "./objects.js"

export interface Wanted {
  readonly manifest: KubeObject
  readonly origin: Origin
}

export interface Change extends Wanted {
  readonly live: KubeObject | undefined
  /** The paths of the fields that differ. With none, a field was removed or the project's label is new. */
  readonly fields: ReadonlyArray<string>
  /** Another project has deployed the very same, so that only this one's label is new. */
  readonly isJoining: boolean
}

export interface Removal {
  readonly object: KubeObject
  /** Who else needs it. It then only loses the project's label. */
  readonly keptFor: string | undefined
}

export interface Plan {
  readonly changes: ReadonlyArray<Change>
  /** Objects that cannot be this project's, each with the reason. */
  readonly conflicts: ReadonlyArray<readonly [Wanted, string]>
  /** What the project deployed and no longer has, with routes first. */
  readonly removals: ReadonlyArray<Removal>
  /** The temporary objects of an earlier run. */
  readonly leftovers: ReadonlyArray<KubeObject>
  /** The namespace as it would be, by id. */
  readonly after: ReadonlyMap<string, KubeObject>
}

/** Several projects may have these. Any other object has one owner. */
export const SHARED = ["Environment", "Secret", "ConfigMap"]

/** Go leaves out a field that is empty. */
const isEmpty = (value: unknown): boolean =>
  typeof value === "object" && value !== null ? Object.values(value).every(isEmpty) : !value

/** Where `live` does not hold what `wanted` states. What the server or others have added does not count. */
export const differences = (wanted: unknown, live: unknown, path: ReadonlyArray<string> = []): Array<string> => {
  if (wanted == null || wanted === live || (live == null && isEmpty(wanted))) return []
  const isAlike = Array.isArray(wanted)
    ? Array.isArray(live) && wanted.length === live.length
    : Predicate.isRecord(wanted) && Predicate.isRecord(live)
  if (!isAlike) return [path.join(".")]
  const held = new Map(Object.entries(live as object))
  return Object.entries(wanted).flatMap(([key, value]) => differences(value, held.get(key), [...path, key]))
}

/** A label is read by more people than a Secret, so it tells nothing of the values. Those are compared directly. */
const digestOf = (manifest: KubeObject): string =>
  digest(manifest.kind === "Secret" ? { ...manifest, data: Object.keys(manifest["data"] ?? {}).sort() } : manifest)

const labelled = (project: string, manifest: KubeObject): KubeObject => ({
  ...manifest,
  metadata: {
    ...manifest.metadata,
    labels: { ...manifest.metadata.labels, [projectLabel(project)]: digestOf(manifest) }
  }
})

const isTemporary = ({ metadata }: KubeObject): boolean => TEMPORARY_LABEL in (metadata.labels ?? {})

const othersOf = (project: string, object: KubeObject | undefined): Array<string> =>
  projectsOf(object?.metadata.labels).filter((it) => it !== project)

/** Decides for Functions before Packages, and for those before Environments, so that what stays keeps all it needs. */
const removalsOf = (project: string, stale: ReadonlyArray<KubeObject>, after: Plan["after"]): Array<Removal> => {
  const users = new Map<string, string>()
  const keep = (object: KubeObject): void =>
    [...needsOf(object), ...podNeedsOf(object["spec"])].forEach((id) => users.set(id, idOf(object)))
  const going = new Set(stale)
  for (const object of after.values()) if (!going.has(object)) keep(object)
  return stale
    .toSorted((a, b) => deployedKinds.indexOf(b.kind) - deployedKinds.indexOf(a.kind))
    .map((object) => {
      const [other] = othersOf(project, object)
      const keptFor = other === undefined ? users.get(idOf(object)) : `the project ${other}`
      if (keptFor !== undefined) keep(object)
      return { object, keptFor }
    })
}

/** `isBehind` tells an object that must be written again though it matches, as a Package whose build has failed. */
export const plan = (
  project: string,
  wanted: ReadonlyArray<Wanted>,
  found: ReadonlyArray<KubeObject>,
  isBehind: (live: KubeObject) => boolean = () => false
): Plan => {
  const label = projectLabel(project)
  const lasting = new Map(found.filter((it) => !isTemporary(it)).map((it) => [idOf(it), it]))
  const after = new Map(lasting)
  const moved = new Set(
    found.flatMap((it) => (it.kind === "CanaryConfig" ? `HTTPTrigger ${String(specOf(it)["trigger"])}` : []))
  )
  const changes: Array<Change> = []
  const conflicts: Array<readonly [Wanted, string]> = []
  for (const it of wanted) {
    const manifest = labelled(project, it.manifest)
    const live = lasting.get(idOf(manifest))
    const labels = live?.metadata.labels ?? {}
    const [applied, due] = [labels[label], manifest.metadata.labels?.[label]]
    // A deploy that has nothing new for a route must not undo its canary.
    const isMoved = applied === due && moved.has(idOf(manifest))
    const fields = (live === undefined ? [] : differences(it.manifest, live)).filter(
      (field) => !(isMoved && field.startsWith("spec.functionref.functionweights."))
    )
    const others = othersOf(project, live)
    if (others.length > 0 && !SHARED.includes(manifest.kind)) {
      conflicts.push([it, `the project ${others[0]} has deployed one of this name`])
      continue
    }
    if (live && applied === due && fields.length === 0 && !isBehind(live)) continue
    const theirs = others.map((other) => labels[projectLabel(other)])
    const isJoining = fields.length === 0 && theirs.includes(due)
    // A default gives way to what someone else has written, as it does to a spec.
    const isTheirs = live && (applied === undefined || theirs.some((it) => it !== applied))
    if (it.origin.isDefault && isTheirs && !isJoining) continue
    changes.push({ manifest, origin: it.origin, live, fields, isJoining })
    after.set(idOf(manifest), manifest)
  }
  const ids = new Set(wanted.map(({ manifest }) => idOf(manifest)))
  const stale = [...lasting.values()].filter((it) => label in (it.metadata.labels ?? {}) && !ids.has(idOf(it)))
  return {
    changes,
    conflicts,
    removals: removalsOf(project, stale, after),
    leftovers: found.filter(({ metadata }) => metadata.labels?.[TEMPORARY_LABEL] === project),
    after
  }
}

/** The Functions that were deployed under this name, if the project has none of them: it may be another's name too. */
export const strangersOf = (project: string, own: ReadonlyArray<string>, found: ReadonlyArray<KubeObject>) => {
  const deployed = found
    .filter((it) => it.kind === "Function" && projectsOf(it.metadata.labels).includes(project))
    .map(({ metadata }) => metadata.name)
  return deployed.some((name) => own.includes(name)) ? [] : deployed
}

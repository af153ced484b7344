import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { builtArchive, type Definition, isBuilding, makeDefine, referencesOf } from "../../domain/workload/blueprint.js"
import { NameMap } from "../../domain/objects/NameMap.js"
import { type Archive, describeRef, type FissionFunction, type ObjectRef, refOf } from "../../domain/objects/schemas.js"
import { ignoredDestinations } from "../../domain/calls/policy.js"
import { ignoredPoolMax } from "../../domain/workload/environment.js"
import { imageOf, ociImageOf, UNPINNED } from "../../domain/workload/ociImage.js"
import { ignoredLimits, policyOf } from "../../domain/workload/policy.js"
import { reservedWarning } from "../../domain/workload/variables.js"
import type { Problem } from "../../domain/observe/status.js"
import { Catalog, type Change } from "../../services/Catalog.js"
import { PoolCache } from "../../services/PoolCache.js"
import { Problems } from "../../services/Problems.js"
import { poolSettings } from "../../services/settings/pools.js"
import { read } from "../../services/settings/Setting.js"
import { WarmPools } from "../../services/WarmPools.js"

const problemsOf = (fn: FissionFunction, { blueprint }: Definition, catalog: Catalog["Type"]): Array<Problem> => {
  const problems: Array<Problem> = []
  const warn = (message: string): number => problems.push({ ...refOf(fn), message, severity: "warning" })
  if (Either.isLeft(blueprint)) {
    const { _tag, message } = blueprint.left
    const pkg = catalog.get("Package", { ...fn.spec.package.packageref, namespace: fn.metadata.namespace })
    // Nobody need act on a first build that is under way.
    if (_tag === "PackageNotBuilt" && Option.exists(pkg, isBuilding)) warn(message)
    else problems.push({ ...refOf(fn), message })
  } else if (blueprint.right.package.status.buildstatus === "failed") {
    warn(`the build of ${describeRef(refOf(blueprint.right.package))} failed; the last built code is served`)
  }
  const oci = Either.isRight(blueprint) ? imageOf(blueprint.right.archive) : undefined
  const image = oci && ociImageOf(oci)
  if (image?._tag === "Left") problems.push({ ...refOf(fn), message: `its Package's ${image.left}` })
  else if (image !== undefined && image.right.digest === undefined) warn(`its Package's image ${UNPINNED}`)
  const reserved = Either.getOrUndefined(blueprint)?.variables?.reserved ?? []
  if (reserved.length > 0) warn(reservedWarning(reserved))
  for (const [, message] of [...ignoredLimits(fn), ...ignoredDestinations(fn)]) warn(message)
  return problems
}

/**
 * Keeps the ledger's revisions current. It runs in the step that changes the Catalog, so no call can be admitted
 * to old code once the new objects are visible, and a change costs only the Functions that it touches.
 */
export const followDefinitions: Effect.Effect<
  void,
  ConfigError,
  Catalog | PoolCache | Problems | WarmPools | Scope.Scope
> = Effect.gen(function* () {
  const catalog = yield* Catalog
  const problems = yield* Problems
  const cache = yield* PoolCache
  const { executorTypes = ["poolmgr"], declare } = yield* WarmPools
  const { revisionKey } = yield* read(poolSettings)
  const built = new NameMap<Archive>()
  const dependents = new Map<string, Map<string, ObjectRef>>()
  const define = makeDefine({
    lookup: catalog.get,
    archiveOf: (pkg) => built.get(pkg.metadata),
    secretKey: revisionKey,
    executorTypes
  })

  const index = ({ ref, before, after }: Change): void => {
    if (ref.kind === "Package") {
      const earlier = before?.metadata.uid === after?.metadata.uid ? built.get(ref) : undefined
      const archive = after?.kind === "Package" ? builtArchive(after, earlier) : undefined
      if (archive === undefined) built.delete(ref)
      else built.set(ref, archive)
    }
    for (const used of before?.kind === "Function" ? referencesOf(before).map(describeRef) : []) {
      const users = dependents.get(used)
      if (users?.delete(describeRef(ref)) && users.size === 0) dependents.delete(used)
    }
    for (const used of after?.kind === "Function" ? referencesOf(after).map(describeRef) : []) {
      dependents.set(used, (dependents.get(used) ?? new Map<string, ObjectRef>()).set(describeRef(ref), ref))
    }
  }

  const refresh = (key: string, ref: ObjectRef): void => {
    const found = catalog.get("Function", ref)
    if (Option.isNone(found)) {
      declare?.(ref, undefined)
      cache.update({ _tag: "Removed", fn: ref })
      return problems.set(`definition ${key}`, [])
    }
    const definition = define(found.value)
    declare?.(ref, { fn: found.value, blueprint: Either.getOrUndefined(definition.blueprint) })
    cache.update({ _tag: "Defined", fn: ref, policy: policyOf(found.value), definition })
    problems.set(`definition ${key}`, problemsOf(found.value, definition, catalog))
  }

  const inspectEnvironment = ({ ref, after }: Change): void => {
    if (ref.kind !== "Environment") return
    const message = after?.kind === "Environment" ? ignoredPoolMax(after) : undefined
    problems.set(`definition ${describeRef(ref)}`, message ? [{ ...ref, message, severity: "warning" }] : [])
  }

  yield* catalog.subscribe((changes) => {
    changes.forEach(index)
    changes.forEach(inspectEnvironment)
    const touched = new Map<string, ObjectRef>()
    for (const { ref } of changes) {
      if (ref.kind === "Function") touched.set(describeRef(ref), ref)
      else for (const [key, user] of dependents.get(describeRef(ref)) ?? []) touched.set(key, user)
    }
    for (const [key, ref] of touched) refresh(key, ref)
  })
})

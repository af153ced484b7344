/** The part of a deploy that writes nothing: its plan, and all that can be found wrong with it. */
import * as Effect from "effect/Effect"
import { readinessOf } from "../../domain/conditions/readiness.js"
import { TEMPORARY_LABEL } from "../../domain/deploy/labels.js"
import { environmentIdOf, fieldAt, hasSource, idOf, type KubeObject } from "../../domain/deploy/objects.js"
import { type Change, plan } from "../../domain/deploy/plan.js"
import { toRead, toRelay, toRemove, toSetSecrets, toWrite } from "../../domain/deploy/rights.js"
import type { Content } from "../../domain/objects/content.js"
import { problemAt } from "../../domain/specs/specFile.js"
import { DeployFailed, refusalIn, UPGRADE_CRDS } from "./errors.js"
import { applyAs, readNamespace, requireOwnName, requireWhole, WRITES_AT_ONCE } from "./namespace.js"
import { buildStateOf } from "./outcomes.js"
import { installationIn, requireFunctionStatus, requirePart, requireRights } from "./preflight.js"
import { archivesOf, type Project, wantedOn } from "./project.js"
import { fillsFor, readSecrets } from "./secrets.js"
import { sizeOf } from "./upload.js"

export const NOTHING_CHANGED = "nothing was changed"

export const isFailing = (fn: KubeObject): boolean => readinessOf(fn)._tag === "Failed"

/** Has the API server check a change, and gives its objection. */
const objectionTo = (project: string, { manifest, origin }: Change) =>
  Effect.matchEffect(applyAs(project, manifest, true), {
    onSuccess: () => Effect.succeed([]),
    onFailure: (error) => {
      const unknown = /\.?(\S+): field not declared in schema/.exec(error.message)?.[1]
      if (unknown === undefined && ![400, 403, 413, 422].includes(error.status))
        return refusalIn(origin.namespace)(error)
      const message = unknown
        ? `the cluster's CRD has no field ${unknown}; unless that is misspelt, the CRD is too old: ${UPGRADE_CRDS}`
        : refusalIn(origin.namespace)(error).message
      return Effect.succeed([problemAt(origin, { path: unknown?.split(".") ?? [], message })])
    }
  })

export const prepare = Effect.fnUntraced(function* (project: Project, prunes: boolean, givenSecrets: Content) {
  const { name, namespace } = project
  if (prunes) yield* requireWhole(project)
  const [installation, found, secrets] = yield* Effect.all(
    [
      installationIn(namespace),
      readNamespace(
        name,
        namespace,
        project.wanted.map(({ origin }) => origin)
      ),
      project.secrets.length > 0
        ? readSecrets(project)
        : Effect.succeed({ keys: [], live: new Map<string, KubeObject>() })
    ],
    { concurrency: "unbounded" }
  ).pipe(
    // A user with no rights then hears of all that are missing.
    Effect.tapError(() => requireRights(namespace, [...toRead, ...toWrite([])]))
  )
  yield* requireOwnName(project, found)
  const live = new Map(
    found.flatMap((it) => (TEMPORARY_LABEL in (it.metadata.labels ?? {}) ? [] : [[idOf(it), it] as const]))
  )
  const isUnbuilt = (it: KubeObject): boolean =>
    it.kind === "Package" && hasSource(it) && buildStateOf(it, live.get(environmentIdOf(it))).state !== "succeeded"
  const planned = plan(name, wantedOn(installation, project), found, isUnbuilt)
  const { changes, conflicts, removals } = planned
  const archives = new Map(
    changes.flatMap(({ manifest }) =>
      archivesOf(project, manifest).map(([, packed]) => [packed, idOf(manifest)] as const)
    )
  )
  const fills = fillsFor(secrets.keys, givenSecrets)

  if (changes.length > 0) yield* requirePart(installation, "conditions", "a deploy must learn whether functions load")
  for (const [packed, id] of archives) {
    yield* requirePart(installation, "store", `${id} has ${sizeOf(packed)}, which only the store can hold`)
  }
  for (const { manifest } of changes.filter(({ manifest }) => manifest.kind === "Package" && hasSource(manifest))) {
    yield* requirePart(installation, "builds", `${idOf(manifest)} must be built`)
  }
  for (const { manifest } of changes.filter(
    ({ manifest }) => fieldAt(manifest, "spec", "invocationMode") === "async"
  )) {
    yield* requirePart(installation, "worker", `${idOf(manifest)} is asynchronous`)
  }
  const rights = [
    ...(changes.length > 0 ? toWrite(changes.map(({ manifest }) => manifest.kind)) : []),
    ...(prunes ? toRemove(removals.map(({ object }) => object.kind)) : []),
    ...(archives.size > 0 ? toRelay : []),
    ...(fills.lacking.length > 0 ? toSetSecrets : [])
  ]
  const [, , objections] = yield* Effect.all(
    [
      rights.length > 0 ? requireRights(namespace, rights) : Effect.void,
      changes.length > 0 ? requireFunctionStatus : Effect.void,
      Effect.forEach(changes, (it) => objectionTo(name, it), { concurrency: WRITES_AT_ONCE })
    ],
    { concurrency: "unbounded" }
  )
  const problems = [
    ...conflicts.map(([{ origin }, message]) => problemAt(origin, { path: [], message })),
    ...fills.problems,
    ...objections.flat()
  ]
  if (problems.length > 0) return yield* new DeployFailed({ message: NOTHING_CHANGED, problems })
  return { installation, plan: planned, live, archives, secrets, fills }
})

export type Prepared = Effect.Effect.Success<ReturnType<typeof prepare>>

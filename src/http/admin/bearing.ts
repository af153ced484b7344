import * as Option from "effect/Option"
import { type ObjectName, type ObjectRef, refOf } from "../../domain/objects/schemas.js"
import type { Problem } from "../../domain/observe/status.js"
import { keyOf } from "../../domain/specs/specFile.js"
import { calledBy, TRIGGER_KINDS } from "../../domain/triggers/remarks.js"
import { referencesOf } from "../../domain/workload/blueprint.js"
import type { Catalog } from "../../services/Catalog.js"
import type { Project } from "../../services/Project.js"

/** Tells the problems of all that a function needs: its triggers, objects, archive, files, namespace and executor. */
export const bearsOn = (
  name: ObjectName,
  catalog: Catalog["Type"] | undefined,
  project: Project["Type"] | undefined
): ((problem: Problem) => boolean) => {
  const { namespace } = name
  const fn = catalog && Option.getOrUndefined(catalog.get("Function", name))
  const triggers = [...(catalog?.list("HTTPTrigger", namespace) ?? [])].filter(
    ({ spec: { functionref } }) =>
      functionref.name === name.name || Object.hasOwn(functionref.functionweights, name.name)
  )
  const others = TRIGGER_KINDS.flatMap((kind) => [...(catalog?.list(kind, namespace) ?? [])]).filter(
    (it) => calledBy(it) === name.name
  )
  const refs: Array<ObjectRef> = fn ? [refOf(fn), ...referencesOf(fn), ...[...triggers, ...others].map(refOf)] : []
  const objects = new Set(refs.map(keyOf))
  const { files = [], archives = [] } = project?.originsOf(refs) ?? {}

  return (problem) => {
    if (problem.kind === "ArchiveUploadSpec") return archives.includes(problem.name)
    // With no namespace, it is of a file, of a namespace or of the whole process.
    if (problem.namespace === "") {
      return problem.file === undefined ? ["", namespace].includes(problem.name) : files.includes(problem.file)
    }
    if (objects.has(keyOf(problem))) return true
    // A trigger that cannot be read names no function, so its file must do.
    const isUnread = problem.kind === "HTTPTrigger" && !!catalog && Option.isNone(catalog.get("HTTPTrigger", problem))
    return isUnread && files.includes(problem.file ?? "")
  }
}

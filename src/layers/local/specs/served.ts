import { pathToFileURL } from "node:url"
import * as Either from "effect/Either"
import { type CatalogObject, kinds } from "../../../domain/objects/schemas.js"
import { isPackageEntry, servedPackage } from "../../../domain/specs/packages.js"
import type { Entry } from "../../../domain/specs/specFile.js"
import type { Problem } from "../../../domain/observe/status.js"
import type { Reading } from "./SpecReader.js"

export interface Served {
  readonly entries: ReadonlyArray<Entry<CatalogObject>>
  readonly problems: ReadonlyArray<Problem>
}

export const routesOf = ({ survey, problems }: Reading): Served => ({
  entries: survey.specs.objects.filter(({ value }) => kinds[value.kind].heldBy.includes("worker")),
  problems
})

/** The objects of a reading, with each Package pointing at its packed code. */
export const servedFrom = ({ survey: { specs }, archives, problems: found }: Reading): Served => {
  const snapshots = new Map(
    [...archives].map(([name, archive]) => [
      name,
      Either.map(archive, ({ path, sha256 }) => ({ url: pathToFileURL(path).href, sha256 }))
    ])
  )
  const names = specs.archives.map(({ name }) => name)
  const problems = [...found]
  const entries = specs.objects.map((entry) => {
    if (!isPackageEntry(entry)) return entry
    const served = servedPackage(entry, snapshots, names)
    problems.push(...served.problems)
    return { ...entry, value: served.object }
  })
  return { entries, problems }
}

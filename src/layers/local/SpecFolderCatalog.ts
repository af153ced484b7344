import { rmSync } from "node:fs"
import { join } from "node:path"
import * as Clock from "effect/Clock"
import type * as ConfigError from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { builtArchive } from "../../domain/workload/blueprint.js"
import {
  type Archive,
  type CatalogObject,
  describeRef,
  type ObjectName,
  type ObjectRef,
  refOf
} from "../../domain/objects/schemas.js"
import { isPackageEntry, servedUploadOf, sourcePackages } from "../../domain/specs/packages.js"
import { assignMetadata } from "../../domain/objects/assignMetadata.js"
import { countKinds, keyOf } from "../../domain/specs/specFile.js"
import { withoutTimeouts } from "../../domain/specs/withoutTimeouts.js"
import { Catalog } from "../../services/Catalog.js"
import { Problems } from "../../services/Problems.js"
import { Project } from "../../services/Project.js"
import { makeCatalogStore } from "../catalog/catalogStore.js"
import { Builder } from "./build/Builder.js"
import { namesIn, shown } from "./specs/files.js"
import { follow } from "./specs/follow.js"
import type { Listing, Member } from "./specs/listing.js"
import { currentOf, type Location, SpecsUnreadable } from "./specs/location.js"
import { routesOf, servedFrom } from "./specs/served.js"
import { openSpecs, type Reading } from "./specs/SpecReader.js"

export { SpecsUnreadable }

/** A cold start that began before a save may not have opened its snapshot yet. */
const SNAPSHOT_GRACE_MS = 30_000

/** Deletes the snapshots in `folder` that have been out of use for the grace. */
const makePruner = (folder: string, inUse: () => ReadonlySet<string>): Effect.Effect<void> => {
  let unusedSince = new Map<string, number>()
  return Effect.map(Clock.currentTimeMillis, (now) => {
    const used = inUse()
    const unused = namesIn(folder).filter((name) => !used.has(name))
    unusedSince = new Map(unused.map((name) => [name, unusedSince.get(name) ?? now]))
    for (const [name, since] of unusedSince) {
      if (now - since >= SNAPSHOT_GRACE_MS) rmSync(join(folder, name), { force: true })
    }
  })
}

const listingOf = ({ survey }: Reading, { namespace, name }: ObjectName): Listing | undefined => {
  const entry = survey.specs.objects.filter(isPackageEntry).find((it) => it.namespace === namespace && it.name === name)
  const upload = entry && survey.uploads.get(servedUploadOf(entry.value) ?? "")
  return upload && Either.getOrUndefined(upload.listing)
}

const originsOf = ({ survey: { specs } }: Reading, refs: ReadonlyArray<ObjectRef>) => {
  const keys = new Set(refs.map(keyOf))
  const objects = specs.objects.filter((entry) => keys.has(keyOf(entry)))
  const archives = objects.filter(isPackageEntry).flatMap(({ value }) => servedUploadOf(value) ?? [])
  const uploads = specs.archives.filter(({ name }) => archives.includes(name))
  return { archives, files: [...objects, ...uploads].flatMap(({ file }) => file ?? []) }
}

const sourceIn = (listing: Listing | undefined, name: string): string | undefined => {
  const isTheOne = (member: Member): boolean =>
    listing?.bare ? name === "" && !member.name.endsWith(".zip") : member.name === name
  const member = listing?.sources?.find(isTheOne) ?? listing?.members.find(isTheOne)
  return member && shown(member.path)
}

export const projectOf = (location: Location, current: () => Reading): Project["Type"] => ({
  root: location.root,
  currentRoot: () => currentOf(location).root,
  rootsOf: (name) => [...(listingOf(current(), name)?.roots ?? []), location.root],
  sourcesOf: (packageName) => (name) => sourceIn(listingOf(current(), packageName), name),
  isSource: (name) => sourcePackages(current().survey.specs).has(keyOf({ ...name, kind: "Package" })),
  originsOf: (refs) => originsOf(current(), refs),
  ignoredKinds: () => countKinds(current().survey.specs.others)
})

/**
 * The objects of a `fission spec` folder, of its parent or of one function file, kept in step with the files. Each
 * Package points at a snapshot of its code that is named after its content. `routesOnly` leaves out all but Functions
 * and their triggers, and packs nothing. `inspect` is for a debugger.
 */
export const SpecFolderCatalog = (
  path: string,
  { routesOnly, inspect }: { readonly routesOnly?: boolean; readonly inspect?: boolean } = {}
): Layer.Layer<Catalog | Project, SpecsUnreadable | ConfigError.ConfigError, Problems> =>
  Layer.scopedContext(
    Effect.gen(function* () {
      const problems = yield* Problems
      const reader = yield* openSpecs(path, routesOnly ? "routes" : "serve")
      const source = `specs ${reader.location.path}`
      const { catalog, apply, markSynced } = makeCatalogStore()
      let current = reader.first
      let published = new Map<string, CatalogObject>()
      // A Package whose archive breaks is published as a failed build, so its last snapshot goes on serving.
      const lastBuilt = new Map<string, Archive>()

      const builder = yield* Effect.serviceOption(Builder)
      const serve = Option.isSome(builder) ? yield* builder.value.open(reader, () => publish(current)) : servedFrom

      const publish = (reading: Reading): void => {
        const served = routesOnly ? routesOf(reading) : serve(reading)
        const put = served.entries
          .map(({ value }) => (inspect ? withoutTimeouts(value) : value))
          .map((object) => assignMetadata(object, Option.getOrUndefined(catalog.get(object.kind, object.metadata))))
        const next = new Map(put.map((object) => [describeRef(refOf(object)), object]))
        const remove = [...published].flatMap(([key, object]) => (next.has(key) ? [] : [refOf(object)]))
        for (const ref of remove) lastBuilt.delete(describeRef(ref))
        for (const [key, object] of next) {
          const archive = object.kind === "Package" ? builtArchive(object, lastBuilt.get(key)) : undefined
          if (archive !== undefined) lastBuilt.set(key, archive)
        }
        current = reading
        published = next
        problems.set(source, served.problems)
        apply({ put, remove, namespaces: reading.survey.specs.objects.map(({ namespace }) => namespace) })
      }

      publish(current)
      markSynced()
      yield* Effect.addFinalizer(() => Effect.sync(() => problems.set(source, [])))
      const inUse = (): ReadonlySet<string> =>
        new Set([
          ...Array.from(lastBuilt.values(), ({ checksum }) => checksum.sum),
          ...[...current.archives.values()].filter(Either.isRight).map(({ right }) => right.sha256)
        ])
      yield* follow(reader, publish, makePruner(reader.folder, inUse))

      return Context.make(Catalog, catalog).pipe(
        Context.add(
          Project,
          projectOf(reader.location, () => current)
        )
      )
    })
  )

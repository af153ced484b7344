import * as Context from "effect/Context"
import type { ObjectName, ObjectRef } from "../domain/objects/schemas.js"

/** The file that was packed under a name, as messages show it. A package that is one bare file has the name "". */
export type SourceOf = (name: string) => string | undefined

/** The folder on this machine that a Catalog was read from. */
export class Project extends Context.Tag("effission/Project")<
  Project,
  {
    /** Absolute: the specs' parent, or the folder of a single function file. */
    readonly root: string
    /** What `root` would be at a new start. It differs once a folder that was taken for specs has become a project. */
    readonly currentRoot: () => string
    /** The folders that a Package's code was packed from, then `root`: where its dependencies may be installed. */
    readonly rootsOf: (packageName: ObjectName) => ReadonlyArray<string>
    readonly sourcesOf: (packageName: ObjectName) => SourceOf
    /** Whether the Package was written with only source, which is for a build. */
    readonly isSource: (packageName: ObjectName) => boolean
    /** The spec files that define these objects, and the ArchiveUploadSpecs that they use, with their files too. */
    readonly originsOf: (
      refs: ReadonlyArray<ObjectRef>
    ) => Readonly<Record<"files" | "archives", ReadonlyArray<string>>>
    /** How many objects of each kind the specs hold that we do nothing with. */
    readonly ignoredKinds: () => ReadonlyMap<string, number>
  }
>() {}

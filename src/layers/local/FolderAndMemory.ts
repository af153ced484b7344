import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Catalog } from "../../services/Catalog.js"
import type { CatalogEditor } from "../../services/CatalogEditor.js"
import { Project } from "../../services/Project.js"
import { makeMemory } from "../memory/MemoryCatalog.js"

/** A folder's objects, which may be changed in memory. Such a change lasts until the object changes in its file. */
export const FolderAndMemory = <E, R>(
  folder: Layer.Layer<Catalog | Project, E, R>
): Layer.Layer<Catalog | CatalogEditor | Project, E, R> =>
  Layer.scopedContext(
    Effect.gen(function* () {
      const { context, write } = makeMemory()
      yield* (yield* Catalog).subscribe((changes) =>
        write(
          changes.flatMap(({ after }) => after ?? []),
          changes.flatMap(({ ref, after }) => (after === undefined ? ref : []))
        )
      )
      return Context.add(context, Project, yield* Project)
    })
  ).pipe(Layer.provide(folder))

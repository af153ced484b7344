import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { decodeObject } from "../domain/decode.js"
import { type CatalogObject, describeRef, type ObjectRef, refOf } from "../domain/objects.js"
import { stamp } from "../domain/stamp.js"
import { Catalog } from "../services/Catalog.js"
import { CatalogEditor } from "../services/CatalogEditor.js"
import { makeCatalogStore } from "./catalogStore.js"

export interface Memory {
  readonly context: Context.Context<Catalog | CatalogEditor>
  /** For objects that are already decoded. */
  readonly write: (put: ReadonlyArray<CatalogObject>, remove: ReadonlyArray<ObjectRef>) => void
}

export const makeMemory = (): Memory => {
  const { catalog, apply, markSynced } = makeCatalogStore()
  const named = new Map<string, Set<string>>()
  markSynced()

  const write = (put: ReadonlyArray<CatalogObject>, remove: ReadonlyArray<ObjectRef>): void => {
    for (const ref of remove) {
      const names = named.get(ref.namespace)
      if (names?.delete(describeRef(ref)) && names.size === 0) named.delete(ref.namespace)
    }
    for (const ref of put.map(refOf)) {
      named.set(ref.namespace, (named.get(ref.namespace) ?? new Set<string>()).add(describeRef(ref)))
    }
    apply({
      put: put.map((object) => stamp(object, Option.getOrUndefined(catalog.get(object.kind, object.metadata)))),
      remove,
      namespaces: named.keys()
    })
  }

  const context = Context.make(Catalog, catalog).pipe(
    Context.add(CatalogEditor, {
      apply: (...manifests) =>
        Effect.map(Either.all(manifests.map((manifest) => decodeObject(manifest.kind, manifest))), (decoded) =>
          write(
            decoded.map(({ object }) => object),
            []
          )
        ),
      remove: (...refs) => Effect.sync(() => write([], refs))
    })
  )
  return { context, write }
}

/** A Catalog that starts empty and is written through `CatalogEditor`. */
export const MemoryCatalog: Layer.Layer<Catalog | CatalogEditor> = Layer.syncContext(() => makeMemory().context)

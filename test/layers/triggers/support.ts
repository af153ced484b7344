import { Effect, Exit, Layer, Option, Scope } from "effect"
import { conditionOf } from "../../../src/domain/objects/conditions.js"
import { MemoryCallQueue } from "../../../src/layers/calls/MemoryCallQueue.js"
import { MemoryCatalog } from "../../../src/layers/memory/MemoryCatalog.js"
import { memoryObjectWriter } from "../../../src/layers/memory/MemoryObjectWriter.js"
import { ProblemsLive } from "../../../src/layers/observe/Problems.js"
import { CallQueue } from "../../../src/services/CallQueue.js"
import { Catalog } from "../../../src/services/Catalog.js"
import { CatalogEditor } from "../../../src/services/CatalogEditor.js"
import { Problems } from "../../../src/services/Problems.js"
import { testLayer } from "../../../src/testing.js"
import { quietly, settle } from "../../support/core.js"

export const object = (kind: string, name: string, spec: object, metadata = {}) => ({
  apiVersion: "fission.io/v1",
  kind,
  metadata: { namespace: "default", name, ...metadata },
  spec
})

export const apply = (...manifests) =>
  Effect.zipRight(
    Effect.flatMap(CatalogEditor, (editor) => editor.apply(...manifests)),
    settle
  )

export const held = (kind, name) =>
  Effect.map(Catalog, (catalog) => Option.getOrThrow(catalog.get(kind, { namespace: "default", name })))

/** As `False InvalidCron: the message`. */
export const condition = (kind, name, type = "Ready") =>
  Effect.map(held(kind, name), (it) => {
    const { status, reason, message } = conditionOf(it, type) ?? {}
    return status && `${status} ${reason}: ${message}`
  })

export const problems = Effect.map(Problems, (it) => it.list().map(({ message }) => message))

export const onInstance = (settings = {}) => Effect.provide(Layer.provideMerge(testLayer({ settings }), quietly()))

/** What outlives a worker: the objects and the queue. Nothing delivers its calls. */
export const onStores = (settings = {}) =>
  Effect.provide(
    Layer.mergeAll(memoryObjectWriter(), MemoryCallQueue, ProblemsLive).pipe(
      Layer.provideMerge(MemoryCatalog),
      Layer.provideMerge(quietly(settings))
    )
  )

/** Runs the Layer as a process of its own would. Gives the effect that ends it. */
export const start = (layer) =>
  Effect.gen(function* () {
    const scope = yield* Scope.fork(yield* Effect.scope, { _tag: "Sequential" })
    yield* Layer.buildWithScope(Layer.fresh(layer), scope)
    yield* settle
    return Effect.zipRight(Scope.close(scope, Exit.void), settle)
  })

/** Takes the calls of the function `f` that wait, and lets them succeed. */
export const deliver = Effect.gen(function* () {
  const queue = yield* CallQueue
  const calls = yield* queue.take({ namespace: "default", name: "f" }, 1000)
  for (const call of calls) yield* queue.settle(call, { state: "succeeded", attempted: true })
  yield* settle
  return calls.map(({ request }) => request)
})

/**
 * One watch trigger's events, from the API server into the queue. Every worker watches: an event's call is stored in
 * the transaction that moves the trigger's position past it, so just one of them succeeds. Each watched object has a
 * record of its name, by which a deletion is found that the server no longer remembers.
 */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { ApiObject } from "../../domain/kubernetes/resources.js"
import { describeRef, type KubernetesWatchTrigger, refOf } from "../../domain/objects/schemas.js"
import { eventRequest, type EventType, isLater, type Watch, WatchRecord } from "../../domain/triggers/watch.js"
import { CallQueue } from "../../services/CallQueue.js"
import { Catalog } from "../../services/Catalog.js"
import { KubeApi } from "../kubernetes/client/KubeApi.js"
import { callOf, keyOf, recordAt } from "./records.js"

/** The server sends a bookmark near the end of each watch, which keeps a quiet trigger's position fresh. */
const WATCH_SECONDS = 50

/** Ends only with a failure. `onWatching` is called whenever all that the server has sent is stored. */
export const followEvents = Effect.fnUntraced(function* (
  trigger: KubernetesWatchTrigger,
  { resource, namespace, labelSelector, fn }: Watch,
  onWatching: () => void
) {
  const api = yield* KubeApi
  const queue = yield* CallQueue
  const catalog = yield* Catalog
  const ref = refOf(trigger)
  const key = `${keyOf(ref)}position`
  const names = `${keyOf(ref)}objects/`
  const selection = `${trigger.metadata.uid} ${resource.plural}?${labelSelector}`
  const readRecord = recordAt(queue, key, WatchRecord)
  let stored = yield* readRecord

  const positionOf = (): string | undefined =>
    stored.value?.selection === selection ? stored.value.position : undefined
  const callFor = (type: EventType, object: object) => callOf(catalog, ref, fn, eventRequest(resource, type, object))
  const remember = ({ uid, name }: ApiObject["metadata"]) =>
    queue.swapRecord({ key: names + uid, expected: undefined, value: name })

  /** False if another worker was first, and then `stored` is what that one wrote. */
  const swap = Effect.fnUntraced(function* (position: string, type?: EventType, object?: ApiObject) {
    const value: WatchRecord = { format: 1, selection, position }
    const text = JSON.stringify(value)
    const calls = type && object ? [callFor(type, object)] : []
    const won = Option.isSome(yield* queue.swapRecord({ key, expected: stored.text, value: text, calls }))
    stored = won ? { text, value } : yield* readRecord
    return won
  })

  /** Does nothing if the position is past it already, or has been given to another version of the trigger. */
  const advance = Effect.fnUntraced(function* (position: string, type?: EventType, object?: ApiObject) {
    while (stored.text === undefined || isLater(position, positionOf() ?? position)) {
      if (!(yield* swap(position, type, object)) || object === undefined) continue
      const { uid, name } = object.metadata
      if (type === "DELETED") yield* queue.swapRecord({ key: names + uid, expected: name, value: undefined })
      else if (type === "ADDED") yield* remember(object.metadata)
    }
  })

  const list = (metadataOnly: boolean) => api.list(resource, { namespace, labelSelector, metadataOnly })

  /** The objects that are there now are no events. */
  const begin = Effect.gen(function* () {
    const pages = yield* Stream.runCollect(list(true))
    for (const [key, expected] of yield* queue.records(names))
      yield* queue.swapRecord({ key, expected, value: undefined })
    let position = ""
    for (const { items, resourceVersion } of pages) {
      position = resourceVersion
      for (const { metadata } of items) yield* remember(metadata)
    }
    yield* swap(position)
  })

  /** The server has forgotten the events since `from`, so each object that differs gives one. */
  const catchUp = Effect.fnUntraced(function* (from: string) {
    yield* Effect.logWarning(`${describeRef(ref)} was away for too long: each object that changed gives one event`)
    const gone = new Map(yield* queue.records(names))
    const changed: Array<readonly [EventType, ApiObject]> = []
    const position = yield* Stream.runFold(list(false), from, (_, { items, resourceVersion }) => {
      for (const object of items) {
        const type = gone.delete(names + object.metadata.uid) ? "MODIFIED" : "ADDED"
        if (isLater(object.metadata.resourceVersion, from)) changed.push([type, object])
      }
      return resourceVersion
    })
    for (const [key, name] of gone) {
      const calls = [callFor("DELETED", { metadata: { name, namespace, uid: key.slice(names.length) } })]
      yield* queue.swapRecord({ key, expected: name, value: undefined, calls })
    }
    changed.sort(([, a], [, b]) => (isLater(a.metadata.resourceVersion, b.metadata.resourceVersion) ? 1 : -1))
    for (const [type, object] of changed) yield* advance(object.metadata.resourceVersion, type, object)
    yield* advance(position)
  })

  const watch = (from: string) =>
    Stream.runForEach(api.watch(resource, { namespace, labelSelector }, from, WATCH_SECONDS), (events) =>
      Effect.gen(function* () {
        for (const { type, object } of events) {
          const { resourceVersion } = object.metadata
          yield* type === "BOOKMARK" ? advance(resourceVersion) : advance(resourceVersion, type, object)
        }
        if (events.length > 0) onWatching()
      })
    ).pipe(
      // An event that cannot be stored fails at once, and must not look like a recovery each time.
      Effect.raceFirst(Effect.delay(Effect.zipRight(Effect.sync(onWatching), Effect.never), "500 millis")),
      Effect.catchIf(
        (error) => error._tag === "KubeError" && error.status === 410,
        () => catchUp(from)
      )
    )

  // A position in the future is another cluster's, or from before a restore. A watch from there would stay silent.
  const current = Option.getOrUndefined(yield* Stream.runHead(list(true)))?.resourceVersion ?? ""
  if (isLater(positionOf() ?? "", current)) yield* begin
  for (;;) {
    const from = positionOf()
    const [took] = yield* Effect.timed(from === undefined ? begin : watch(from))
    // Neither a server that ends each watch at once, nor a worker with another version of the trigger, makes it spin.
    const isFresh = from === undefined && positionOf() !== undefined
    if (!isFresh && Duration.lessThan(took, "1 second")) yield* Effect.sleep("1 second")
  }
})

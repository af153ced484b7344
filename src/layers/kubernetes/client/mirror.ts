import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import * as Stream from "effect/Stream"
import { pathOf, type Resource, type Stored, versionOf } from "../../../domain/kubernetes/resources.js"
import { NameMap } from "../../../domain/objects/NameMap.js"
import type { ObjectName } from "../../../domain/objects/schemas.js"
import { Problems } from "../../../services/Problems.js"
import { backOff } from "./backoff.js"
import { KubeApi, type KubeError, type Selection, type WatchEvent } from "./KubeApi.js"

export interface MirrorChange<A> extends ObjectName {
  readonly before: A | undefined
  readonly after: A | undefined
}

export interface MirrorOptions<M, A> extends Selection {
  readonly resource: Resource<M>
  /** Makes a lasting failure a warning, and gives what follows from it and what to do. */
  readonly advice?: ((error: KubeError) => string) | undefined
  /** What to hold of an object. It is not asked again about an object that has not changed. */
  readonly keep: (object: Stored<M>) => A
  /** Called in the step that makes the changes readable; with none, when only `synced` or `refusal` changed. */
  readonly onChanges: (changes: ReadonlyArray<MirrorChange<A>>) => void
}

/** A collection as last seen, like client-go's informer. It keeps its contents while the API server is away. */
export interface Mirror<A> {
  readonly get: (name: ObjectName) => A | undefined
  /** Objects outside any namespace are in the namespace "". */
  readonly entries: (namespace: string) => Iterable<readonly [name: string, value: A]>
  readonly hasAnyIn: (namespace: string) => boolean
  readonly namespaces: () => Iterable<string>
  /** Whether the first list is in. */
  readonly synced: () => boolean
  /** Set while the server keeps refusing, as opposed to being away. */
  readonly refusal: () => KubeError | undefined
  /** Waits for the first list, or for a refusal. */
  readonly settled: Effect.Effect<void, KubeError>
}

interface Entry<A> extends ObjectName {
  readonly version: string
  readonly value: A
}

/** The server ends each watch after at most this long, so one that lasts much longer has gone silent. */
const WATCH_SECONDS = 25
/** A starting API server refuses for a moment, until it has read its own RBAC rules. */
const FAILURES_TOLERATED = 2

/** The server no longer has, or does not yet have, the version that we would resume from. */
const needsList = ({ status, message }: KubeError): boolean => status === 410 || /too large resource v/i.test(message)

/** Lists and watches until the Scope closes, through every failure. A lasting one is reported to `Problems`. */
export const mirror = Effect.fnUntraced(function* <M, A>(options: MirrorOptions<M, A>) {
  const api = yield* KubeApi
  const problems = yield* Problems
  const { resource, namespace, labelSelector, keep, onChanges } = options
  const source = `watch ${pathOf(resource, namespace)}?${labelSelector ?? ""}`
  const contents = new NameMap<Entry<A>>()
  const settled = yield* Effect.makeLatch()
  let synced = false
  let refusal: KubeError | undefined
  /** Where to resume; undefined when a list is due. */
  let resourceVersion: string | undefined
  let failures = 0

  const entryOf = (object: Stored<M>): Entry<A> => {
    const { namespace = "", name } = object.metadata
    const known = contents.get({ namespace, name })
    const version = versionOf(object)
    return known?.version === version ? known : { namespace, name, version, value: keep(object) }
  }

  const write = ({ namespace = "", name }: { namespace?: string; name: string }, entry?: Entry<A>): MirrorChange<A> => {
    const before = contents.get({ namespace, name })?.value
    if (entry === undefined) contents.delete({ namespace, name })
    else contents.set(entry, entry)
    return { namespace, name, before, after: entry?.value }
  }

  const list = Effect.gen(function* () {
    const listed = new NameMap<Entry<A>>()
    resourceVersion = yield* Stream.runFold(api.list(resource, options), "", (_, page) => {
      for (const entry of page.items.map(entryOf)) listed.set(entry, entry)
      return page.resourceVersion
    })
    const gone = [...contents.values()].filter((entry) => listed.get(entry) === undefined)
    const changed = [...listed.values()].filter((entry) => contents.get(entry) !== entry)
    synced = true
    refusal = undefined
    onChanges([...gone.map((entry) => write(entry)), ...changed.map((entry) => write(entry, entry))])
    settled.unsafeOpen()
  })

  const applyEvents = (events: ReadonlyArray<WatchEvent<M>>): void => {
    // Every `keep` runs before the first write, so that a defect in one hides no other change from `onChanges`.
    const changes = events
      .filter(({ type }) => type !== "BOOKMARK")
      .map(({ type, object }) => [object.metadata, type === "DELETED" ? undefined : entryOf(object)] as const)
      .map(([name, entry]) => write(name, entry))
    resourceVersion = events.at(-1)?.object.metadata.resourceVersion ?? resourceVersion
    if (events.length > 0) failures = 0
    refusal = undefined
    problems.set(source, [])
    if (changes.length > 0) onChanges(changes)
  }

  const watch = Effect.fnUntraced(function* (from: string) {
    const seconds = yield* Random.nextIntBetween(WATCH_SECONDS - 5, WATCH_SECONDS)
    const batches = api.watch(resource, options, from, seconds)
    const [took] = yield* Effect.timed(Stream.runForEach(batches, (events) => Effect.sync(() => applyEvents(events))))
    // A server that ends every watch at once must not be asked in a tight loop.
    if (Duration.lessThan(took, "1 second")) yield* backOff(++failures, 5_000)
    else failures = 0
  })

  const recover = (error: KubeError): Effect.Effect<void> => {
    // A watch that must list again is routine, even after other failures: it shows that the server is back.
    const routine = needsList(error) && resourceVersion !== undefined
    if (needsList(error)) resourceVersion = undefined
    if (++failures > FAILURES_TOLERATED && !routine) {
      const kind = namespace === undefined ? "Cluster" : "Namespace"
      const hint = options.advice?.(error) ?? (error.status === 404 ? " (are the CRDs installed?)" : "")
      const severity = options.advice && { severity: "warning" as const }
      const message = `cannot watch ${resource.plural}: ${error.message}${hint}`
      problems.set(source, [{ kind, namespace: "", name: namespace ?? "", message, ...severity }])
      if (!error.transient && !needsList(error) && refusal === undefined) {
        refusal = error
        onChanges([])
        settled.unsafeOpen()
      }
    }
    return backOff(failures, error.transient ? 2_000 : 10_000, error.retryAfterMs)
  }

  yield* Effect.suspend(() => (resourceVersion === undefined ? list : watch(resourceVersion))).pipe(
    Effect.catchAll(recover),
    Effect.catchAllDefect((defect) => {
      resourceVersion = undefined
      return Effect.zipRight(Effect.logError(`${source} failed`, Cause.die(defect)), Effect.sleep(1000))
    }),
    Effect.forever,
    Effect.ensuring(Effect.sync(() => problems.set(source, []))),
    Effect.interruptible,
    Effect.forkScoped
  )

  const view: Mirror<A> = {
    get: (name) => contents.get(name)?.value,
    entries: (within) => Array.from(contents.in(within), ({ name, value }) => [name, value]),
    hasAnyIn: (within) => contents.hasAnyIn(within),
    namespaces: () => contents.namespaces(),
    synced: () => synced,
    refusal: () => refusal,
    settled: settled.whenOpen(Effect.suspend(() => (synced || refusal === undefined ? Effect.void : refusal)))
  }
  return view
})

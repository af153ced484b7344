/** Brings the stored conditions in line with the wanted ones, and writes nothing else. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { conditionsOf, isFalse } from "../../domain/conditions/verdict.js"
import { isWritten, patienceMs, warningOf } from "../../domain/conditions/writes.js"
import { type Condition, conditionOf } from "../../domain/objects/conditions.js"
import { type CatalogObject, describeRef, type Kind, type ObjectRef } from "../../domain/objects/schemas.js"
import type { Alarm } from "../../domain/util/Timers.js"
import { Catalog } from "../../services/Catalog.js"
import { ObjectWriter, type Subject, type WriteFailed } from "../../services/ObjectWriter.js"
import { Problems } from "../../services/Problems.js"
import { makeWorkQueue } from "../kubernetes/client/workQueue.js"
import { makeTimers } from "../util/timers.js"

const WRITERS = 4
/** How often conditions that were not taken are offered again: the CRD may have been upgraded. */
const OFFER_AGAIN_MS = 61_000

/** An object whose conditions are not known to be right. There is at most one for each object. */
interface Entry {
  readonly ref: ObjectRef
  /** Someone may be waiting for it. */
  urgent: boolean
  /** A fault that is written only if it lasts. */
  held?: { readonly reason: string; readonly until: number } | undefined
  readonly alarm: Alarm
}

const invalidConditions = (subject: Subject): ReadonlyArray<Condition> => {
  const verdict = subject.invalid === undefined ? undefined : isFalse("Invalid", subject.invalid)
  return conditionsOf(subject, { Ready: verdict, RouteAdmitted: subject.kind === "HTTPTrigger" ? verdict : undefined })
}

const readyIn = (conditions: ReadonlyArray<Condition>): Condition | undefined =>
  conditions.find(({ type }) => type === "Ready")

/**
 * `review` asks for an object to be looked at. That costs no request unless its conditions differ.
 * `isInvalid` says whether an object that the Catalog lacks exists all the same. `quietMs` says how much longer
 * an object should be left alone, unless someone waits for it.
 */
export const makePublisher = Effect.fnUntraced(function* (
  wantedOf: (object: CatalogObject) => ReadonlyArray<Condition>,
  isInvalid: (ref: ObjectRef) => boolean,
  quietMs: (object: CatalogObject) => number
) {
  const catalog = yield* Catalog
  const writer = yield* ObjectWriter
  const problems = yield* Problems
  const timers = yield* makeTimers
  const entries = new Map<string, Entry>()
  const refused = new Set<Kind>()

  const isHeld = (entry: Entry, object: Subject, ready: Condition | undefined): boolean => {
    const isNews = ready !== undefined && conditionOf(object, "Ready")?.reason !== ready.reason
    if (!isNews) entry.held = undefined
    else if (entry.held?.reason !== ready.reason) {
      entry.held = { reason: ready.reason, until: timers.now() + patienceMs(ready) }
    }
    if (entry.held === undefined || entry.held.until <= timers.now()) return false
    entry.alarm.set(entry.held.until)
    return true
  }

  /** What to write now, going by the Catalog. An entry that needs nothing is dropped. */
  const dueOf = (key: string) => {
    const entry = entries.get(key)
    if (entry === undefined) return undefined
    const object = Option.getOrUndefined(catalog.get(entry.ref.kind, entry.ref))
    if (object === undefined && isInvalid(entry.ref)) return { entry, object, wanted: [] }
    const wanted = object === undefined ? [] : wantedOf(object)
    if (object === undefined || wanted.every((it) => isWritten(object, it))) {
      entry.alarm.cancel()
      return void entries.delete(key)
    }
    const quiet = entry.urgent ? 0 : quietMs(object)
    if (quiet > 0) return void entry.alarm.set(timers.now() + quiet)
    return isHeld(entry, object, readyIn(wanted)) ? undefined : { entry, object, wanted }
  }

  // One problem for a kind, since a missing permission fails every object alike.
  const report = ({ kind, namespace, name }: ObjectRef, error?: WriteFailed): void => {
    if (error === undefined ? !refused.delete(kind) : error.transient || refused.has(kind)) return
    if (error !== undefined) refused.add(kind)
    const message = `its conditions are not written: ${error?.message}`
    problems.set(
      `writing conditions of ${kind}`,
      error ? [{ kind, namespace, name, message, severity: "warning" }] : []
    )
  }

  const write = (background: boolean) =>
    Effect.fnUntraced(function* (key: string) {
      const entry = dueOf(key)?.entry
      if (entry === undefined) return
      let written: ReadonlyArray<Condition> = []
      let isSettled = false
      const decide = (current: Subject): ReadonlyArray<Condition> => {
        const { object, wanted = [] } = dueOf(key) ?? {}
        // If the Catalog is behind, its catching up brings the object here again.
        const { uid, generation } = object?.metadata ?? {}
        const isCurrent = uid === current.metadata.uid && generation === current.metadata.generation
        written = isCurrent ? wanted : invalidConditions(current)
        isSettled = object === undefined && written.every((it) => isWritten(current, it))
        return written
      }
      const before = yield* Effect.tapError(writer.setConditions(entry.ref, decide, { background }), (error) =>
        Effect.sync(() => report(entry.ref, error))
      )
      report(entry.ref)
      if (isSettled) entry.alarm.cancel()
      else if (entries.get(key) === entry) entry.alarm.setBy(timers.now() + OFFER_AGAIN_MS)
      if (Option.isNone(before)) return
      entry.urgent = false
      const ready = readyIn(written)
      const message = ready && warningOf(before.value, ready)
      if (ready && message) {
        yield* writer.record(before.value, { type: "Warning", reason: ready.reason, message }, { background })
      }
    })
  const writeNow = yield* makeWorkQueue(WRITERS, write(false))
  const writeInTurn = yield* makeWorkQueue(WRITERS, write(true))

  const review = yield* makeWorkQueue(1, (key: string) =>
    Effect.sync(() => {
      const due = dueOf(key)
      if (due === undefined) return
      const { entry, object, wanted } = due
      const ready = readyIn(wanted)
      // Whoever has just applied a Function that cannot work waits to hear so.
      const isNewFault =
        object?.kind === "Function" &&
        ready?.status === "False" &&
        conditionOf(object, "Ready")?.observedGeneration !== ready.observedGeneration
      if (entry.urgent || isNewFault) writeNow(key)
      else writeInTurn(key)
    })
  )

  const enter = (ref: ObjectRef, urgent: boolean): string => {
    const key = describeRef(ref)
    const entry = entries.get(key) ?? { ref, urgent, alarm: timers.alarm(() => review(key)) }
    entry.urgent ||= urgent
    entries.set(key, entry)
    return key
  }

  return {
    review: (ref: ObjectRef, urgent = false): void => review(enter(ref, urgent)),
    /** Makes one attempt at once, and waits for it. */
    publish: (ref: ObjectRef): Effect.Effect<void> =>
      Effect.ignore(Effect.suspend(() => write(false)(enter(ref, true))))
  }
})

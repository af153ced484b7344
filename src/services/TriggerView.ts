import * as Context from "effect/Context"
import type { TriggerStatus } from "../domain/observe/status.js"

/** Timers, watch and queue triggers, and canaries, for status pages. */
export class TriggerView extends Context.Tag("effission/TriggerView")<
  TriggerView,
  { readonly list: (now: number) => ReadonlyArray<TriggerStatus> }
>() {}

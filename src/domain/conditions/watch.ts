/** A KubernetesWatchTrigger's `Subscribed` and `Ready`, with Fission's reasons. */
import type { Fault } from "../triggers/fault.js"
import { isFalse, isTrue, type Verdicts } from "./verdict.js"

export const watchVerdicts = (
  fault: Fault | undefined,
  state: "starting" | "watching" | { readonly message: string }
): Verdicts => {
  const failed = fault && isFalse(fault.reason, fault.message)
  if (failed && !fault.missing) return { Subscribed: failed, Ready: failed }
  // Whoever sees the conditions may count on the next event.
  if (state === "starting") return {}
  const subscribed =
    state === "watching" ? isTrue("Subscribed", "its events are queued") : isFalse("WatchStartFailed", state.message)
  return { Subscribed: subscribed, Ready: failed ?? subscribed }
}

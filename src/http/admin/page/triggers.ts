import type { Report } from "../../../domain/observe/report.js"
import type { TriggerStatus } from "../../../domain/observe/status.js"
import { kindWords, nextOf, stateOf, timersAndOthers } from "../../../domain/observe/triggerWords.js"
import { type Child, html } from "./dom.js"
import { functionLink, nameOf, section, share, table } from "./parts.js"

export const triggersSection = ({ triggers, counts, time }: Report): Child => {
  const { timers, others } = timersAndOthers(triggers)
  const target = (it: TriggerStatus) => functionLink({ namespace: it.namespace, name: it.function })
  const subject = (it: TriggerStatus) => html("code", "", it.subject)
  const state = (it: TriggerStatus) => html("span", it.state?.failed ? "message bad" : "message", stateOf(it, time))
  const tables = [
    timers.length > 0 &&
      table(
        ["Timer", "Function", "Schedule", "Next", "Last run"],
        timers.map((it) => [nameOf(it), target(it), subject(it), nextOf(it, time), state(it)])
      ),
    others.length > 0 &&
      table(
        ["Trigger", "Kind", "Function", "Of", "State"],
        others.map((it) => [nameOf(it), kindWords[it.kind], target(it), subject(it), state(it)])
      )
  ]
  return triggers.length > 0 && section("triggers", "Triggers", share(triggers.length, counts.triggers), tables)
}

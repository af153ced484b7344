// One function's calls through the real ledger, on virtual time.
import { Either } from "effect"
import { Ledger } from "../../src/domain/ledger/Ledger.js"
import { AlarmQueue } from "../../src/domain/util/Timers.js"
import { DEFAULT_POLICY } from "../../src/domain/workload/policy.js"

const START_MS = 100
const CALL_MS_MAX = 60_000
const LIMITS = { waitersMax: 1000, waitersTotalMax: 1000, streamDrainMs: 0, idleFloorMs: 5000, graceMs: 10_000 }
const fn = { namespace: "default", name: "f" }
const parts = { code: "1" }

/** `cold` counts calls that found no ready pod, and `idleMs` the time in which each pod ran no call. */
export const replay = ({ times, durationMs, endMs }, policy) => {
  let now = 0
  const alarms = new AlarmQueue(() => now)
  const after = (ms, work) => alarms.alarm(work).set(now + ms)
  const runUntil = (time) => {
    while (alarms.nextAt <= time) alarms.ringNext((now = Math.max(now, alarms.nextAt)))
    now = time
  }
  const totals = { cold: 0, idleMs: 0, starts: 0 }
  const pods = new Map()
  const change = (pod, by) => {
    const state = pods.get(pod)
    if (state.calls === 0) totals.idleMs += now - state.since
    Object.assign(state, { calls: state.calls + by, since: now })
  }

  const ledger = new Ledger(alarms, LIMITS, {
    start: (start) => {
      const name = `pod-${totals.starts++}`
      const pod = { uid: name, name, namespace: fn.namespace, address: name }
      start.claimedAt = now
      after(START_MS, () => {
        pods.set(pod, { calls: 0, since: now })
        ledger.finish(start, pod, undefined)
      })
    },
    delete: (pod) => {
      change(pod, 0)
      pods.delete(pod)
      after(0, () => ledger.deleted(pod))
    },
    ...Object.fromEntries(["cancel", "event", "hold", "draining", "emptied"].map((name) => [name, () => {}]))
  })
  ledger.setGate(fn.namespace, "open")
  const definition = { parts, blueprint: Either.right({ revision: { id: "1", parts } }) }
  ledger.define(fn, { ...DEFAULT_POLICY, ...policy }, definition)

  const run = (ticket) => {
    if (ticket.error !== undefined) throw new Error(`a call failed: ${ticket.error.message}`)
    const { use } = ticket
    use.handOver()
    change(use.pod, 1)
    after(Math.min(durationMs, CALL_MS_MAX), () => {
      change(use.pod, -1)
      use.report("answered")
      ledger.leave(ticket)
    })
  }
  for (const time of times) {
    runUntil(time)
    if (ledger.pools.get(fn).readyCount === 0) totals.cold++
    const ticket = ledger.enter(fn, undefined, 0)
    if (ticket.queue === undefined) run(ticket)
    else ticket.wake = () => run(ticket)
  }
  runUntil(Math.max(now, endMs))
  for (const pod of pods.keys()) change(pod, 0)
  return totals
}

import { expect, it } from "vitest"
import { clusterFaults, edits, processFaults } from "./faults.js"
import { addCounts, describeFailure, simulate } from "./simulate.js"

const FIXED_SEEDS = 150

const MUST_OCCUR = [
  ...Object.keys({ ...processFaults, ...clusterFaults, ...edits }).map((name) => `fault ${name}`),
  ...[
    "FirstCall",
    "AllPodsBusy",
    "NewRevision",
    "AfterIdle",
    "PodLost",
    "PodTimedOut",
    "AfterFailure",
    "OnceOnly",
    "MinPods"
  ].map((reason) => `ColdStart ${reason}`),
  ...[
    "Idle",
    "NewRevision",
    "PodLost",
    "TimedOut",
    "HolderVanished",
    "UsedOnce",
    "FunctionRemoved",
    "NamespaceRemoved"
  ].map((reason) => `PodEnded ${reason}`),
  ...[
    "ok",
    "hung up",
    "capacity_exceeded",
    "executor_unavailable",
    "function_error",
    "function_timeout",
    "request_timeout",
    "specialization_failed",
    "stream_idle"
  ].map((reason) => `answer ${reason}`),
  ...["unreachable", "unvouched", "stale", "broken"].map((failure) => `exchange ${failure}`),
  "witness alive",
  "frame of a former leader refused",
  "call that had to succeed"
]

it("keeps every guarantee on the fixed seeds, which between them meet every fault", { timeout: 300_000 }, async () => {
  const counts = new Map<string, number>()
  const failures = []
  for (let seed = 1; seed <= FIXED_SEEDS; seed++) {
    const result = simulate(seed)
    addCounts(counts, result)
    if (result.violation !== undefined) failures.push(describeFailure(result))
    // The test runner's own messages must get through.
    await new Promise(setImmediate)
  }
  expect(failures.join("\n")).toBe("")
  expect(MUST_OCCUR.filter((what) => !counts.has(what))).toEqual([])
})

it("repeats a seed exactly, whatever ran in between", () => {
  const traceOf = (seed: number): string => {
    const lines = []
    simulate(seed, { trace: (line) => lines.push(line) })
    return lines.join("\n")
  }
  const seeds = [2, 3, 4, 5, 6]
  const first = seeds.map(traceOf)
  expect(seeds.toReversed().map(traceOf).toReversed()).toEqual(first)
  expect(new Set(first).size).toBe(seeds.length)
  expect(first.join()).toMatch(/FAULT executor[^]*"Grant"/)
})

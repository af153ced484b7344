import { Either, Option } from "effect"
import { describe, expect, it } from "vitest"
import { Addresses } from "../../../src/domain/kubernetes/Addresses.js"
import { readyPods } from "../../../src/domain/kubernetes/poolState.js"
import { identify, reconcile } from "../../../src/domain/kubernetes/reconcile.js"
import { PoolDemand } from "../../../src/domain/workload/PoolDemand.js"

const NOW = 100_000
const waiting = (count, since = NOW) => new Set(Array.from({ length: count }, () => ({ since })))

/** A pool whose Deployment is as its Environment asks. */
const pool = (fields = {}, { name = "p", warmPods = 1 } = {}) => ({
  name,
  declared: {
    environment: { metadata: { name } },
    plan: Either.right({ template: "t", applied: "a", warmPods, warmPodsMax: 9 })
  },
  deployment: { applied: "a", replicas: warmPods },
  written: false,
  waiters: new Set(),
  wantedAt: -Infinity,
  created: new Map(),
  demand: new PoolDemand(),
  cap: Infinity,
  nudgeAt: Infinity,
  ...fields
})
const pod = (uid, fields = {}) => ({
  ...{ uid, pool: "p", template: "t", generic: true, spare: false, ready: true, ip: uid, restarts: 0 },
  ...{ since: 0, lingering: false, specialized: Option.none(), ...fields }
})
const state = (pools, pods = [], fields = {}) => ({
  environmentCount: pools.length,
  pools: new Map(pools.map((each) => [each.name, each])),
  pods: new Map(pods.map((each) => [each.uid, each])),
  claims: new Map(),
  discarded: new Set(),
  attempts: new Map(),
  addresses: new Addresses(),
  freedAt: -Infinity,
  ...fields
})

const tags = (seen, now = NOW) => reconcile(seen, now).writes.map(({ _tag }) => _tag)
/** Decides again after the first write of that kind has failed. */
const afterFailure = (seen, tag, error, failures = 1) => {
  const [key, content] = identify(reconcile(seen, NOW).writes.find(({ _tag }) => _tag === tag))
  return reconcile({ ...seen, attempts: new Map([[key, { content, failures, error, endedAt: NOW }]]) }, NOW)
}

it("has nothing to do, now or later, for a pool that is as declared", () => {
  expect(reconcile(state([pool()], [pod("a")]), NOW)).toMatchObject({ writes: [], wakeAt: Infinity })
})

it("offers spares first, and no pod that is claimed, discarded, unready or outdated", () => {
  const pods = [pod("plain"), pod("claimed"), pod("discarded"), pod("spare", { spare: true })]
  pods.push(pod("unready", { ready: false }), pod("old", { template: "old" }), pod("ending", { graceSeconds: 1 }))
  const seen = state([pool()], pods, { claims: new Map([["claimed", {}]]), discarded: new Set(["discarded"]) })
  expect(readyPods(seen, seen.pools.get("p")).map(({ uid }) => uid)).toEqual(["spare", "plain"])
})

describe("a Deployment", () => {
  it.each([
    ["missing", { deployment: undefined }, [{ _tag: "ApplyDeployment", replicas: 1 }]],
    ["scaled", { deployment: { applied: "a", replicas: 7 } }, [{ _tag: "ApplyDeployment", replicas: 1 }]],
    ["outdated", { deployment: { applied: "old", replicas: 1 } }, [{ _tag: "ApplyDeployment", replicas: 1 }]],
    ["capped", { cap: 0 }, [{ _tag: "ApplyDeployment", replicas: 0 }]],
    ["undeclared", { declared: undefined }, [{ _tag: "DeleteDeployment" }]],
    [
      "undeclared and unseen",
      { declared: undefined, deployment: undefined, written: true },
      [{ _tag: "DeleteDeployment" }]
    ]
  ])("that is %s is written", (_name, fields, writes) => {
    expect(reconcile(state([pool(fields)]), NOW)).toMatchObject({ writes, pools: [{ gone: false }] })
  })

  it("stays, and its spares too, until the Environments are known", () => {
    const seen = state([pool({ declared: undefined })], [pod("a", { spare: true })])
    expect(tags({ ...seen, environmentCount: undefined })).toEqual([])
    expect(tags(seen)).toEqual(["DeletePod", "DeleteDeployment"])
  })

  it.each([
    [{ status: 422, transient: false, message: "bad" }, 1, "its pool cannot be written: bad", true],
    [{ status: 503, transient: true, message: "away" }, 2, "no pod is ready yet", false],
    [{ status: 503, transient: true, message: "away" }, 3, "its pool cannot be written: away", false]
  ])("whose write fails with %o, %i in a row, is the waiters' cause", (error, failures, message, hopeless) => {
    const { pools } = afterFailure(state([pool({ deployment: undefined })]), "ApplyDeployment", error, failures)
    expect(pools[0].cause).toEqual({ message, hopeless })
  })

  it("is nudged when that is due and no call of the namespace waits", () => {
    const due = pool({ nudgeAt: NOW })
    expect(reconcile(state([due]), NOW - 1)).toMatchObject({ writes: [], wakeAt: NOW })
    expect(tags(state([due]))).toEqual(["NudgeReplicaSet"])
    expect(tags(state([due, pool({ waiters: waiting(1) }, { name: "q" })]))).toEqual([])
  })
})

const specialized = Option.some({ restarts: 0 })
const lingering = { lingering: true, graceSeconds: 360 }
it.each([
  ["generic and evicted", { finished: "Evicted" }, undefined, [1]],
  ["generic and lingering", lingering, undefined, [0]],
  ["lingering under a shorter grace", { ...lingering, graceSeconds: 1 }, undefined, [0]],
  ["an idle spare", { spare: true }, undefined, [1]],
  ["a claimed spare", { spare: true }, { drained: false }, []],
  ["busy and lingering", lingering, { drained: false }, []],
  ["drained and lingering", lingering, { drained: true }, [0]],
  ["claimed by another", { generic: false, specialized }, undefined, [30]],
  ["claimed by another and ending", { generic: false, ...lingering }, undefined, []],
  ["claimed by another and restarted", { generic: false, specialized, restarts: 1 }, undefined, [1]]
])("a pod that is %s is deleted with the right grace, if at all", (_name, fields, claim, graces) => {
  const seen = state([pool()], [pod("a", fields)], { claims: new Map(claim && [["a", claim]]) })
  expect(reconcile(seen, NOW).writes.map(({ graceSeconds }) => graceSeconds)).toEqual(graces)
})

describe("a spare", () => {
  it("is created once the ReplicaSet has had its time", () => {
    const seen = state([pool({ waiters: waiting(1) })])
    expect(reconcile(seen, NOW)).toMatchObject({ writes: [], wakeAt: NOW + 1_500 })
    expect(tags(seen, NOW + 1_500)).toEqual(["CreateSpare"])
  })

  it("counts as coming until the watch should have shown it", () => {
    const seen = state([pool({ waiters: waiting(1), created: new Map([["a", NOW]]) }, { warmPods: 0 })])
    expect([tags(seen, NOW + 9_999), tags(seen, NOW + 10_000)]).toEqual([[], ["CreateSpare"]])
  })

  it("outlasts the last waiter by five seconds", () => {
    const seen = state([pool({ wantedAt: NOW })], [pod("a", { spare: true })])
    expect([tags(seen, NOW + 4_999), tags(seen, NOW + 5_000)]).toEqual([[], ["DeletePod"]])
  })

  const starved = pool({ waiters: waiting(1) }, { warmPods: 0 })
  const full = { status: 403, transient: false, message: "exceeded quota" }

  it("that a policy refuses fails the waiters, and frees no quota", () => {
    const [decided] = afterFailure(state([starved]), "CreateSpare", { ...full, message: "no" }).pools
    expect(decided).toMatchObject({ cause: { message: "its pods are refused: no", hopeless: true }, relief: undefined })
  })

  it("that the quota refuses names idle spares and the largest other pool, unless room is on its way", () => {
    const [small, large] = ["small", "large"].map((name) =>
      pool({ wantedAt: NOW }, { name, warmPods: name === "large" ? 3 : 1 })
    )
    const pods = [pod("a", { pool: "small", spare: true }), pod("b", { pool: "large" }), pod("c", { pool: "large" })]
    const relief = (more, freedAt) =>
      afterFailure(state([starved, small, large], [...pods, ...more], { freedAt }), "CreateSpare", full).pools[0].relief
    expect(relief([], NOW - 750)).toEqual({ spares: [pods[0]], shrink: { pool: large, cap: 1, hasGrown: false } })
    const growth = [pod("d", { pool: "small" }), pod("e", { pool: "large" })]
    expect(relief(growth, NOW - 750).shrink).toEqual({ pool: small, cap: 1, hasGrown: true })
    expect(relief([], NOW - 749)).toBeUndefined()
    expect(relief([pod("d", { graceSeconds: 1 })], NOW - 750)).toBeUndefined()
  })
})

it("reports a quota that refuses a pool its poolsize, but not one that only refuses its growth", () => {
  const grown = pool({ deployment: { applied: "a", replicas: 2, refusal: "exceeded quota" } })
  for (const at of [NOW - 1, NOW]) grown.demand.claimed(at, 9)
  grown.demand.settled(NOW)
  expect(tags(state([grown], [pod("a")]))).toEqual([])
  expect(tags(state([grown]))).toContain("ReportFault")
})

import { describe, expect, it } from "vitest"
import { fn, GRACE_MS, Rig, STREAM_DRAIN_MS } from "./rig.js"

describe("a delegated slot", () => {
  it("serves 10,000 warm calls with nothing but heartbeats, and the executor counts them all", () => {
    const rig = new Rig()
    const router = rig.router("a")
    router.use()
    router.sent.length = 0
    let warm = 0
    for (let count = 0; count < 10_000; count++) {
      const call = router.call()
      if (call.pod === "pod1") warm++
      rig.pass(1)
      call.end()
    }
    rig.pass(1000)
    expect(warm).toBe(10_000)
    expect(router.sent.length).toBeLessThanOrEqual(2 * 11)
    expect(rig.executor.ledger.pools.get(fn)).toMatchObject({ coldStarts: 1, warmHits: 10_000 })
  })

  it("moves between routers, so that calls in turn use one pod", () => {
    const rig = new Rig()
    const routers = [rig.router("a"), rig.router("b"), rig.router("c")]
    const pods = Array.from({ length: 30 }, (_, index) => routers[index % 3].use())
    expect(new Set(pods)).toEqual(new Set(["pod1"]))
    expect(rig.made).toBe(1)
  })

  it("is shared fairly at concurrency 1, however many callers each router has", () => {
    const rig = new Rig({ concurrency: 1 })
    const routers = [rig.router("a"), rig.router("b"), rig.router("c")]
    const callers = [0, 0, 0, 0, 0, 0, 0, 0, 1, 2].map((at) => ({ at, call: routers[at].call(), served: 0 }))
    rig.pass(200)
    for (let turn = 0; turn < 500; turn++) {
      const running = callers.filter(({ call }) => call.pod !== undefined)
      expect(running).toHaveLength(1)
      const [caller] = running
      caller.call.end()
      caller.served++
      caller.call = routers[caller.at].call()
      rig.pass(10)
    }
    for (const { served } of callers) expect(served).toBeGreaterThanOrEqual(25)
  })

  it("serves short calls in turns of 30 ms, and each router has one before any has two", () => {
    const rig = new Rig({ concurrency: 1 })
    const routers = [rig.router("a"), rig.router("b"), rig.router("c")]
    const callers = [0, 0, 0, 0, 0, 0, 1, 1, 2, 2].map((at) => ({ at, call: routers[at].call() }))
    rig.pass(200)
    let order = ""
    for (let count = 0; count < 600; count++) {
      const caller = callers.find(({ call }) => call.pod !== undefined)
      rig.pass(1)
      order += "abc"[caller.at]
      caller.call.end()
      caller.call = routers[caller.at].call()
      rig.pass(0)
    }
    expect(order.slice(100)).toMatch(/^\w{0,90}(a{30}b{30}c{30}){4}/)
  })

  it("moves with its function's other slots, though a long call has held it back", () => {
    const rig = new Rig({ concurrency: 2 })
    const routers = [rig.router("a"), rig.router("b"), rig.router("c")]
    const callers = [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2].map((at) => ({ at, call: routers[at].call() }))
    rig.pass(1000)
    const long = callers.find(({ call }) => call.pod !== undefined).call
    const holders = Array.from({ length: 400 }, (_, ms) => {
      const running = callers.filter(({ call }) => call.pod !== undefined)
      rig.pass(1)
      for (const caller of running) {
        if (caller.call === long && ms < 45) continue
        caller.call.end()
        caller.call = routers[caller.at].call()
      }
      rig.pass(0)
      return running.map(({ at }) => "abc"[at]).join("")
    })
    expect(holders.slice(0, 45)).toContain("ab")
    expect(new Set(holders.slice(200))).toEqual(new Set(["aa", "bb", "cc"]))
  })

  it("is waited for a second if it was last reported idle and its router is silent", () => {
    const rig = new Rig()
    const [a, b] = [rig.router("a"), rig.router("b")]
    a.use()
    rig.pass(2000)
    a.stalled = true
    const call = b.call()
    rig.pass(990)
    expect(rig.made).toBe(1)
    rig.pass(500)
    expect(call.pod).toBe("pod2")
  })

  it("is waited for again after an update cut an earlier round of probes short", () => {
    const rig = new Rig()
    const [a, b] = [rig.router("a"), rig.router("b")]
    const askWhileSilent = (holder, asker) => {
      rig.pass(3000)
      holder.stalled = true
      const call = asker.call()
      rig.pass(500)
      holder.stalled = false
      return call
    }
    a.use()
    const first = askWhileSilent(a, b)
    rig.executor.define("two")
    rig.pass(500)
    first.end()
    const second = askWhileSilent(b, a)
    rig.pass(500)
    expect([second.pod, rig.made]).toEqual(["pod2", 2])
  })

  it("is recalled when its pod idles out, and not while it is in use", () => {
    const rig = new Rig({ idleMs: 5000 })
    const router = rig.router("a")
    for (let count = 0; count < 5; count++) {
      expect(router.use()).toBe("pod1")
      rig.pass(4900)
    }
    rig.pass(1000)
    expect(rig.executor.ended).toEqual(["pod1: Idle"])
    expect(router.delegate.slots.size).toBe(0)
  })

  it("does not idle out early when the report of its last call was lost", () => {
    const rig = new Rig({ idleMs: 5000 })
    const router = rig.router("a")
    router.use()
    rig.pass(3000)
    router.lose.up = true
    router.use()
    rig.pass(1000)
    router.connect()
    rig.pass(3900)
    expect(rig.executor.ended).toEqual([])
  })

  it("is granted again if its grant was lost, and only once", () => {
    const rig = new Rig({ concurrency: 1 })
    const [a, b] = [rig.router("a"), rig.router("b")]
    a.lose.down = true
    const calls = [a.call(), b.call()]
    rig.pass(500)
    a.connect()
    rig.pass(10)
    expect(calls.map(({ pod }) => pod)).toEqual([undefined, "pod1"])
  })

  it("serves one call only on a onceOnly pod, even if its return was lost", () => {
    const rig = new Rig({ onceOnly: true })
    const router = rig.router("a")
    const call = router.begin()
    router.lose.up = true
    call.end()
    rig.pass(10)
    expect(router.connect().use()).toBe("pod2")
  })

  it("is not used again after a timeout, while a shared pod goes after three", () => {
    const sole = new Rig().router("a")
    expect([sole.use("timedOut"), sole.use()]).toEqual(["pod1", "pod2"])
    const shared = new Rig({ requestsPerPod: 2 }).router("a")
    const pods = ["timedOut", "timedOut", "answered", "timedOut", "timedOut", "timedOut", "answered"].map((outcome) =>
      shared.use(outcome)
    )
    expect(pods).toEqual([...Array(6).fill("pod1"), "pod2"])
  })
})

describe("a draining pod", () => {
  it("gets no new call once the router has the recall, and goes when the call on it ends", () => {
    const rig = new Rig({ requestsPerPod: 2 })
    const router = rig.router("a")
    const calls = [router.begin(), router.begin()]
    calls[0].end()
    rig.executor.define("two")
    rig.pass(0)
    expect(router.use()).toBe("pod2")
    expect(rig.executor.ended).toEqual([])
    calls[1].end()
    rig.pass(0)
    expect(rig.executor.ended).toEqual(["pod1: NewRevision"])
  })

  it("waits for a stream up to the ceiling, and no longer", () => {
    const rig = new Rig()
    rig.router("a").begin().ticket.use.markStream()
    rig.executor.define("two")
    rig.pass(STREAM_DRAIN_MS)
    expect(rig.executor.pods).toEqual(["pod1 draining"])
    rig.pass(GRACE_MS + 2000)
    expect(rig.executor.ended).toEqual(["pod2: Idle", "pod1: NewRevision"])
  })

  it("is not deleted under a router that never heard of the drain because the executor stalled", () => {
    const rig = new Rig({ timeoutMs: 2000 })
    const router = rig.router("a")
    router.use()
    router.lose.down = true
    rig.executor.define("two")
    rig.executor.stalled = true
    rig.pass(30_000)
    const call = router.begin()
    rig.executor.stalled = false
    rig.pass(100)
    router.connect()
    rig.pass(1000)
    expect([call.pod, ...rig.executor.ended]).toEqual(["pod1"])
    call.end()
    rig.pass(0)
    expect(rig.executor.ended).toEqual(["pod1: NewRevision"])
  })
})

describe("a router", () => {
  it("that is silent past the grace loses its pods, and its slots are never granted again", () => {
    const rig = new Rig({ concurrency: 1 })
    const [a, b] = [rig.router("a"), rig.router("b")]
    a.begin()
    a.stalled = true
    const call = b.call()
    rig.pass(GRACE_MS)
    expect([call.pod, ...rig.executor.ended]).toEqual([undefined])
    rig.pass(2000)
    expect([call.pod, ...rig.executor.ended]).toEqual(["pod2", "pod1: HolderVanished"])
  })

  it("that comes back after the grace opens no connection on its old slots, and gives them up", () => {
    const rig = new Rig()
    const router = rig.router("a")
    router.use()
    router.stalled = true
    rig.pass(GRACE_MS + 2000)
    const call = router.call()
    expect([call.pod, call.ticket.use.mayConnect()]).toEqual(["pod1", false])
    router.stalled = false
    router.connect()
    expect(call.ticket.use.mayConnect()).toBe(false)
    call.end("unvouched")
    expect(router.use()).toBe("pod2")
  })

  it("that says goodbye leaves its idle pods to the others, and condemns those with a call", () => {
    const rig = new Rig()
    const [a, b] = [rig.router("a"), rig.router("b")]
    const [, idle] = [a.begin(), a.begin()]
    idle.end()
    a.delegate.close()
    rig.pass(0)
    expect(rig.executor.routerEvents).toContain("a left")
    expect(rig.executor.ended).toEqual(["pod1: HolderVanished"])
    expect(b.use()).toBe("pod2")
  })

  it("costs no pod when its goodbye crosses a grant", () => {
    const rig = new Rig()
    const [a, b] = [rig.router("a"), rig.router("b")]
    a.lose.down = true
    const call = a.call()
    rig.pass(500)
    a.delegate.close()
    expect(call.ticket.error._tag).toBe("ExecutorUnavailable")
    expect(b.use()).toBe("pod1")
  })
})

describe("the learned idle policy, from what routers report", () => {
  it.each([
    [40_000, ["pod1", "pod2", "pod2", "pod2"], ["pod1: Idle"]],
    [300_000, ["pod1", "pod2", "pod3", "pod4"], ["pod1: Idle", "pod2: NoCallExpected", "pod3: NoCallExpected"]]
  ])("has a pod ready for calls that are %d ms apart", (gapMs, pods, ended) => {
    const rig = new Rig({ idlePolicy: "learned", idleMs: 10_000 })
    const router = rig.router("a")
    const used = pods.map((_, at) => (rig.pass(at && gapMs), router.use()))
    expect([used, rig.executor.ended]).toEqual([pods, ended])
    rig.pass(2000)
    expect(rig.executor.ledger.pools.get(fn).coldCalls).toBe(2)
  })

  it("lets an older pod idle out while a newer one has all the calls", () => {
    const rig = new Rig({ idlePolicy: "learned", idleMs: 10_000 })
    const [a, b] = [rig.router("a"), rig.router("b")]
    a.use()
    rig.pass(8000)
    const long = a.begin()
    expect(b.begin().pod).toBe("pod2")
    long.end()
    rig.pass(15_000)
    expect(rig.executor.ended).toEqual(["pod1: Idle"])
  })
})

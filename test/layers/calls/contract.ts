/** What every `CallQueue` must do. Each case has functions of its own, so that one queue serves them all. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import { expect, it } from "vitest"
import { newCallId } from "../../../src/domain/calls/call.js"
import type { CallQueue } from "../../../src/services/CallQueue.js"
import { until } from "../../support/until.js"
import { callTo, dead, failureOf, newFunction, response, run, succeeded } from "./support.js"

export const CONTRACT_SETTINGS = { EFFISSION_ASYNC_WAITING_MAX: "30", EFFISSION_ASYNC_KEEP_RESULTS: "2s" }

export const queueContract = (queueOf: (context) => CallQueue["Type"]) => {
  const test = (name: string, body) =>
    it(name, (context) => {
      const queue = queueOf(context)
      const fn = newFunction()
      const put = async (fields = {}, to = fn) => (await run(queue.enqueue(callTo(to, fields)))).id
      const get = async (id) => Option.getOrUndefined(await run(queue.get(id)))
      const take = async (from = fn) => (await run(queue.take(from, 1)))[0]
      const finish = async (settlement, from = fn) => run(queue.settle(await take(from), settlement))
      return body({ queue, fn, put, get, take, finish })
    })

  test("a call is given back whole, and goes from queued to its result", async ({ queue, fn, get, take }) => {
    const request = { method: "PUT", target: "/é", headers: ["A", "\xe9", "A", "'\"\\"], body: Buffer.from([0, 255]) }
    const call = callTo(fn, { request, source: { kind: "TimeTrigger", name: "t" }, depth: 2 })
    expect(await run(queue.enqueue(call))).toEqual({ id: call.id, duplicate: false })
    expect(await get(call.id)).toMatchObject({ function: fn, state: "queued", attempts: 0, source: call.source })
    expect(Math.abs((await get(call.id)).queuedAt - Date.now())).toBeLessThan(60_000)
    expect(await run(queue.requestOf(call.id))).toEqual(Option.some(request))

    const taken = await take()
    expect(taken).toMatchObject({ ...call, attempt: 1 })
    expect(await get(call.id)).toMatchObject({ state: "running", attempts: 1 })
    expect(await take()).toBeUndefined()

    expect(await run(queue.settle(taken, succeeded))).toBe(true)
    expect(await get(call.id)).toMatchObject({
      state: "succeeded",
      attempts: 1,
      response,
      settledAt: expect.any(Number)
    })
    expect(await run(queue.settle(taken, dead))).toBe(false)
    for (const id of [newCallId(), "no id", "'"]) expect(await get(id)).toBeUndefined()
  })

  test("the oldest are taken first, each once, and only the function's own", async ({ queue, fn, put }) => {
    await put({}, newFunction())
    const ids = []
    for (let count = 0; count < 12; count++) ids.push(await put())
    expect((await run(queue.take(fn, 3))).map(({ id }) => id).sort()).toEqual(ids.slice(0, 3).sort())
    const rest = await Promise.all([1, 2, 3, 4, 5].map(() => run(queue.take(fn, 2))))
    expect(rest.flatMap((calls) => calls.map(({ id }) => id)).sort()).toEqual(ids.slice(3).sort())
  })

  test("a key gives the unsettled call's id, also to callers at once", async ({ queue, fn, put, take }) => {
    const key = { dedupKey: "k".repeat(10_000) }
    const accepted = await Promise.all([1, 2, 3, 4, 5].map(() => run(queue.enqueue(callTo(fn, key)))))
    const [{ id }] = accepted
    expect(new Set(accepted.map((it) => it.id)).size).toBe(1)
    expect(accepted.filter((it) => !it.duplicate)).toHaveLength(1)
    expect(await put(key, newFunction())).not.toBe(id)
    const taken = await take()
    expect(await put(key)).toBe(id)
    await run(queue.settle(taken, succeeded))
    expect(await put(key)).not.toBe(id)
  })

  test("the same id is stored once, even after it has settled", async ({ queue, fn, finish, take }) => {
    const call = callTo(fn)
    await Promise.all([1, 2, 3].map(() => run(queue.enqueue(call))))
    await finish(succeeded)
    expect(await run(queue.enqueue(call))).toEqual({ id: call.id, duplicate: true })
    expect(await take()).toBeUndefined()
  })

  test("a retry waits its delay, and an attempt that was none is not counted", async ({
    queue,
    fn,
    put,
    get,
    take,
    finish
  }) => {
    const dueIn = async () => (await run(queue.due)).find((it) => it.function.name === fn.name)?.inMs
    const cause = { reason: "http_500", message: "a NUL \0 and half a pair \ud800" }
    const id = await put()
    expect(await dueIn()).toBe(0)
    await finish({ state: "queued", attempted: false })
    expect((await get(id)).attempts).toBe(0)
    await finish({ state: "queued", attempted: true, delayMs: 20, cause, response })
    const second = await until("it is due", () => take())
    expect(second).toMatchObject({ attempt: 2, cause: { reason: "http_500" } })
    expect(second.ageMs).toBeGreaterThanOrEqual(19)
    expect(await dueIn()).toBeUndefined()

    await run(queue.settle(second, { state: "queued", attempted: false }))
    expect(await get(id)).toMatchObject({ state: "queued", attempts: 1, response })
    await finish({ state: "queued", attempted: true, delayMs: 600_000 })
    expect(await get(id)).toMatchObject({ state: "queued", attempts: 2 })
    expect((await get(id)).response).toBeUndefined()
    expect(await take()).toBeUndefined()
    expect(await dueIn()).toBeGreaterThan(500_000)
  })

  test("a full queue refuses, but for a duplicate and a follow-up", async ({ queue, fn, put, get, finish }) => {
    const first = await put({ dedupKey: "first" })
    const flood = await Promise.allSettled(Array.from({ length: 40 }, () => put()))
    expect(flood.filter(({ status }) => status === "fulfilled")).toHaveLength(29)
    expect(await failureOf(queue.enqueue(callTo(fn)))).toMatchObject({ _tag: "QueueFull" })
    expect(await put({ dedupKey: "first" })).toBe(first)
    await finish(succeeded)
    await put()

    const [other, next] = [newFunction(), callTo(fn)]
    await put({}, other)
    await finish({ ...dead, next }, other)
    expect((await get(next.id)).state).toBe("queued")
    await run(queue.purge(fn))
    await put()
  })

  test("a follow-up is not stored for an attempt that is no longer the call's", async ({ queue, put, get, take }) => {
    await put()
    const first = await take()
    await run(queue.settle(first, { state: "queued", attempted: true }))
    await take()
    const next = callTo(newFunction())
    expect(await run(queue.settle(first, { ...succeeded, next }))).toBe(false)
    expect(await get(next.id)).toBeUndefined()
  })

  test("calls are listed, counted, retried and purged", async ({ queue, put, get, take, finish }) => {
    const [fn, other] = [newFunction("listed"), newFunction("listed")]
    const ids = [await put({ dedupKey: "k" }, fn)]
    for (let count = 0; count < 4; count++) ids.push(await put({}, fn))
    await put({}, other)
    await finish(dead, fn)
    await finish(dead, fn)
    await take(fn)
    const twin = await put({ dedupKey: "k" }, fn)

    const list = async (filter, limit = 100) => (await run(queue.list(filter, limit))).map(({ id }) => id)
    expect(await list(fn, 2)).toEqual([twin, ids[4]])
    expect(await list({ ...fn, state: "dead" })).toEqual([ids[1], ids[0]])
    expect(await list({ namespace: "listed" })).toHaveLength(7)
    expect(await list({ id: "no id" })).toEqual([])
    expect((await run(queue.counts)).find((it) => it.function.name === fn.name)).toEqual({
      function: fn,
      queued: 3,
      running: 1,
      dead: 2,
      oldestQueuedAt: (await get(ids[3])).queuedAt,
      causes: [{ state: "dead", ...dead.cause, count: 2 }]
    })

    expect(await run(queue.retry({ id: ids[3] }))).toBe(0)
    expect(await run(queue.retry({ id: ids[0] }))).toBe(1)
    expect(await get(ids[0])).toMatchObject({ state: "queued", attempts: 0 })
    expect((await get(ids[0])).cause).toBeUndefined()
    expect(await run(queue.purge({ ...fn, state: "dead" }))).toBe(1)
    expect(await run(queue.purge(fn))).toBe(4)
    expect(await list({ namespace: "listed", name: fn.name })).toEqual([ids[2]])
    expect(await list(other)).toHaveLength(1)
  })

  test("a result is kept for its time, and a dead call for longer", async ({ put, get, finish }) => {
    const [first, second] = [await put(), await put()]
    await finish(dead)
    await finish(succeeded)
    await until("the result is gone", async () => (await get(second)) === undefined)
    expect((await get(first)).state).toBe("dead")
  })

  test("a subscriber is told of each call that is stored or settled", async ({ queue, fn, put, finish }) => {
    const told = []
    const subscribed = queue.subscribe((it) => it.function.name === fn.name && told.push([it.id, it.settlement?.state]))
    await run(Effect.flatMap(Scope.make(), (scope) => Scope.extend(subscribed, scope)))
    const id = await put({ dedupKey: "k" })
    await put({ dedupKey: "k" })
    await finish(dead)
    await run(queue.retry(fn))
    expect(told).toEqual([undefined, "dead", undefined].map((state) => [id, state]))
  })

  test("of those who swap one record, one enqueues, in order", async ({ queue, fn, take }) => {
    const key = `timer/${fn.name}%`
    const swap = (expected, value, count) => {
      const calls = Array.from({ length: count }, () => callTo(fn))
      return queue.swapRecord({ key, expected, value, calls })
    }
    const tries = await Promise.all([1, 2, 3, 4].map(() => run(swap(undefined, "one", 6))))
    const won = tries.flatMap(Option.toArray)
    expect(won).toHaveLength(1)

    expect(await failureOf(swap("one", "two", 25))).toMatchObject({ _tag: "QueueFull" })
    expect(await run(queue.records(key))).toEqual(new Map([[key, "one"]]))
    expect(await run(queue.records("%"))).toEqual(new Map())
    for (const { id } of won[0]) expect((await take()).id).toBe(id)
    expect(await take()).toBeUndefined()

    expect(await run(swap("one", undefined, 0))).toEqual(Option.some([]))
    expect(await run(queue.records(key))).toEqual(new Map())
  })
}

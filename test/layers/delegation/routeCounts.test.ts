import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Queue } from "effect"
import { FunctionTraffic, Traffic } from "../../../src/domain/routing/Traffic.js"
import { DelegatedExecutor } from "../../../src/layers/delegation/DelegatedExecutor.js"
import { DelegatingCore } from "../../../src/layers/delegation/DelegatingCore.js"
import { DelegationServer } from "../../../src/services/DelegationServer.js"
import { ExecutorLink } from "../../../src/services/ExecutorLink.js"
import { RouteCounts } from "../../../src/services/RouteCounts.js"
import { RouterTraffic } from "../../../src/services/RouterTraffic.js"
import { fakeBackEnd, quietly, runToEnd, settle } from "../../support/core.js"

/** A router that has answered calls of `v2` on `/r` with these statuses. `hear` may change what reaches it. */
const router = (statuses, hear = (text) => text) =>
  Effect.gen(function* () {
    const server = yield* DelegationServer
    const [traffic, fn] = [new Traffic(), new FunctionTraffic("default", "v2")]
    for (const status of statuses) fn.count(traffic.begin("/r", "GET"), status, 0)
    fn.count(traffic.begin("/other", "GET"), 500, 0)
    const [up, down] = [yield* Queue.unbounded(), yield* Queue.unbounded()]
    const end = (from, to, change = (text) => text) => ({
      send: (text) => Queue.offer(to, text),
      listen: (receive) => Effect.forever(Effect.map(Queue.take(from), (text) => receive(change(text))))
    })
    yield* Effect.forkScoped(server.serve(end(up, down)))
    const given = Context.make(ExecutorLink, { connect: Effect.succeed(end(down, up, hear)) })
    yield* Layer.build(
      Layer.provide(Layer.fresh(DelegatedExecutor), Layer.succeedContext(Context.add(given, RouterTraffic, traffic)))
    )
    yield* settle
  })

it.scoped("the executor gets each router's counts, and goes on without one that does not know the question", () =>
  Effect.gen(function* () {
    yield* router([200, 404, 500, 499])
    yield* router([503])
    yield* router([500], (text) => text.replace('"Count"', '"FromALaterRelease"'))
    const tallies = yield* runToEnd((yield* RouteCounts).of({ namespace: "default", name: "v2" }, "/r"), 100)
    expect([...tallies.values()]).toMatchObject([
      { calls: 3, failures: 1, clientErrors: 1 },
      { calls: 1, failures: 1, clientErrors: 0 }
    ])
    expect((yield* DelegationServer).routers().map(({ connected }) => connected)).toEqual([true, true, true])
  }).pipe(
    Effect.scoped,
    Effect.provide(DelegatingCore.pipe(Layer.provideMerge(fakeBackEnd), Layer.provideMerge(quietly())))
  )
)

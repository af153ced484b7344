import { Context, Effect, Exit, Layer, Scope } from "effect"
import { conditionOf } from "../../../src/domain/objects/conditions.js"
import { resources } from "../../../src/domain/kubernetes/resources.js"
import { ConditionsLive } from "../../../src/layers/conditions/Conditions.js"
import { EmptyBuildStatus } from "../../../src/layers/conditions/EmptyBuildStatus.js"
import { CoreWithLedger } from "../../../src/layers/executor/core.js"
import { SoleLeader } from "../../../src/layers/executor/SoleLeader.js"
import { ExecutorCatalog } from "../../../src/layers/kubernetes/catalog/KubernetesCatalog.js"
import { KubernetesObjectWriter } from "../../../src/layers/kubernetes/status/KubernetesObjectWriter.js"
import { FakePods, FakePodsLive } from "../../../src/layers/memory/FakePods.js"
import { FakeWarmPoolsOnCluster } from "../../../src/layers/memory/FakeWarmPools.js"
import { Executor } from "../../../src/services/Executor.js"
import { Problems } from "../../../src/services/Problems.js"
import { WarmPools } from "../../../src/services/WarmPools.js"
import { pass, runToEnd } from "../../support/core.js"
import { fakeApiServer } from "../kubernetes/apiServer.js"

/** An API server and pods, and the means to run one executor after another on them. */
export const cluster = Effect.gen(function* () {
  const server = fakeApiServer()
  const podContext = yield* Layer.build(FakePodsLive)
  const find = (kind, name) => server.list(kind).find(({ metadata }) => metadata.name === name)
  const pools = { readyPods: 3 }
  const Pools = Layer.map(FakeWarmPoolsOnCluster, (context) => {
    const real = Context.get(context, WarmPools)
    const status = () => real.status().map((pool) => ({ ...pool, ready: Math.min(pool.desired, pools.readyPods) }))
    return Context.make(WarmPools, { ...real, status })
  })

  const start = (settings = {}) =>
    Effect.gen(function* () {
      const scope = yield* Effect.acquireRelease(Scope.make(), (it) => Scope.close(it, Exit.void))
      const layer = Layer.merge(ConditionsLive, EmptyBuildStatus).pipe(
        Layer.provideMerge(Layer.merge(CoreWithLedger, KubernetesObjectWriter)),
        Layer.provideMerge(Layer.mergeAll(ExecutorCatalog, Pools, SoleLeader)),
        Layer.provideMerge(Layer.succeedContext(podContext)),
        Layer.provideMerge(server.layer({ EFFISSION_CONDITIONS: "true", ...settings }))
      )
      const context = yield* Layer.buildWithScope(layer, scope)
      yield* wait(100)
      const call = (name, use = Effect.void) =>
        Context.get(context, Executor).withLease(find("Function", name).metadata, () => use)
      return {
        problems: Context.get(context, Problems),
        begin: (name) => Effect.fork(call(name)),
        call: (name, use = undefined) => Effect.zipLeft(runToEnd(Effect.either(call(name, use)), 100), wait(20)),
        stop: Scope.close(scope, Exit.void)
      }
    })

  const condition = (kind, name, type = "Ready") => conditionOf(find(kind, name), type)
  return {
    server,
    pools,
    start,
    find,
    condition,
    pods: Context.get(podContext, FakePods),
    /** As a client would: the status stays, and the generation rises. */
    apply: (...manifests) => {
      for (const { status: _, ...manifest } of manifests) {
        const { metadata, status } = find(manifest.kind, manifest.metadata.name) ?? {}
        const generation = (metadata?.generation ?? 0) + 1
        server.put({ ...manifest, status, metadata: { namespace: "default", ...manifest.metadata, generation } })
      }
    },
    state: (kind, name, type = "Ready") => {
      const found = condition(kind, name, type)
      return found && `${found.status} ${found.reason}`
    },
    events: () => server.list("Event").map(({ involvedObject: it, reason }) => `${it.kind} ${it.name} ${reason}`),
    patches: (kind) =>
      server.writes().filter((line) => line.startsWith("PATCH") && line.includes(resources[kind].plural))
  }
})

/** Work queues let the event loop turn, which TestClock does not. */
export const wait = (millis: number, steps = 10) =>
  Effect.zipRight(
    pass(millis / steps, millis / steps),
    Effect.promise(() => new Promise(setImmediate))
  ).pipe(Effect.repeatN(steps - 1))

/** The real core on functions' Deployments. The test plays the ReplicaSet, the kubelet and the HPA. */
import { Context, Effect, Exit, Layer, Option, Scope } from "effect"
import { CoreLive } from "../../../../src/layers/executor/core.js"
import { SoleLeader } from "../../../../src/layers/executor/SoleLeader.js"
import { KubernetesPods } from "../../../../src/layers/kubernetes/KubernetesPods.js"
import { MemoryCatalog } from "../../../../src/layers/memory/MemoryCatalog.js"
import { Catalog } from "../../../../src/services/Catalog.js"
import { CatalogEditor } from "../../../../src/services/CatalogEditor.js"
import { Executor } from "../../../../src/services/Executor.js"
import { PoolView } from "../../../../src/services/PoolView.js"
import { Problems } from "../../../../src/services/Problems.js"
import { pass, runToEnd } from "../../../support/core.js"
import { fissionFunction } from "../../../support/manifests.js"
import { fakeApiServer } from "../apiServer.js"

export const functionOf = (scale = {}, requestsPerPod = 0) =>
  fissionFunction(
    "f",
    {
      idletimeout: 10,
      podspec: { containers: [{ name: "f", image: "app", ports: [{ containerPort: 80 }] }] },
      InvokeStrategy: { ExecutionStrategy: { ExecutorType: "container", MaxScale: 4, ...scale } }
    },
    { uid: "f-uid", annotations: { "effission/requests-per-pod": String(requestsPerPod) } }
  )

export const running = (podIP, container = {}) => ({
  phase: "Running",
  podIP,
  conditions: [{ type: "Ready", status: "True" }],
  containerStatuses: [{ name: "f", image: "app", ready: true, restartCount: 0, ...container }]
})

export const start = (fn = functionOf(), server = fakeApiServer(), settings = { EFFISSION_CONTAINER: "true" }) =>
  Effect.gen(function* () {
    const objects = Layer.tap(MemoryCatalog, (context) => Context.get(context, CatalogEditor).apply(...[fn].flat()))
    const below = Layer.provideMerge(Layer.merge(objects, SoleLeader), server.layer(settings))
    const scope = yield* Scope.make()
    const stop = runToEnd(Scope.close(scope, Exit.void), 500)
    yield* Effect.addFinalizer(() => Effect.interruptible(stop))
    const layer = Layer.provideMerge(CoreLive, Layer.provideMerge(KubernetesPods, below))
    const context = yield* Layer.buildWithScope(layer, scope)
    const key = Option.getOrThrow(
      Context.get(context, Catalog).get("Function", { namespace: "default", name: "f" })
    ).metadata
    const events = []
    yield* Context.get(context, PoolView).subscribe(({ _tag, reason }) => events.push(`${_tag} ${reason._tag}`))
    yield* pass(100)
    const deployment = () => server.list("Deployment")[0]
    const cost = ({ metadata }) => Number(metadata.annotations["controller.kubernetes.io/pod-deletion-cost"] ?? 0)
    return {
      server,
      events,
      stop,
      deployment,
      editor: Context.get(context, CatalogEditor),
      problems: () => Context.get(context, Problems).list(),
      sizes: () => [deployment().spec.replicas, server.list("HorizontalPodAutoscaler")[0].spec.minReplicas],
      call: (millis = 0) =>
        Context.get(context, Executor)
          .withLease(key, ({ pod }) => Effect.as(Effect.sleep(millis), pod))
          .pipe(Effect.fork, Effect.zipLeft(pass(100))),
      /** Makes the pods as many as the Deployment says. */
      replicate: (status = undefined) =>
        Effect.suspend(() => {
          const { replicas, template } = deployment().spec
          const pods = server.list("Pod").toSorted((a, b) => cost(b) - cost(a))
          pods.slice(replicas).forEach(server.remove)
          for (let count = pods.length; count < replicas; count++) {
            const metadata = {
              ...template.metadata,
              namespace: "default",
              name: `pod-${server.requests.length}-${count}`
            }
            server.put({ kind: "Pod", metadata, status: status ?? running(`10.0.${server.requests.length}.${count}`) })
          }
          return pass(100)
        })
    }
  })

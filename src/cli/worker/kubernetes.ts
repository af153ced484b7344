import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SoleLeader } from "../../layers/executor/SoleLeader.js"
import { WorkerCatalog } from "../../layers/kubernetes/catalog/KubernetesCatalog.js"
import { SharedKubeApi } from "../../layers/kubernetes/client/SharedKubeApi.js"
import { KubernetesPodVerifier } from "../../layers/kubernetes/poolmgr/KubernetesPodVerifier.js"
import { KubernetesObjectWriter } from "../../layers/kubernetes/status/KubernetesObjectWriter.js"
import { serve } from "./serve.js"

/** Workers have no leader: each writes the conditions that it finds lacking. */
const Writer = Layer.provide(KubernetesObjectWriter, SoleLeader)

export const run = Effect.provide(
  serve,
  Layer.provideMerge(Layer.mergeAll(WorkerCatalog, KubernetesPodVerifier, Writer), SharedKubeApi)
)

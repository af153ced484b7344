import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { WorkerCatalog } from "../../layers/kubernetes/catalog/KubernetesCatalog.js"
import { SharedKubeApi } from "../../layers/kubernetes/client/SharedKubeApi.js"
import { KubernetesPodVerifier } from "../../layers/kubernetes/poolmgr/KubernetesPodVerifier.js"
import { serve } from "./serve.js"

export const run = Effect.provide(
  serve,
  Layer.provideMerge(Layer.merge(WorkerCatalog, KubernetesPodVerifier), SharedKubeApi)
)

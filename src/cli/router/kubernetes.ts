import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SharedKubeApi } from "../../layers/kubernetes/client/SharedKubeApi.js"
import { RouterCatalog } from "../../layers/kubernetes/routerLayers.js"
import { ExternalRoutes } from "../../layers/kubernetes/routes/ExternalRoutes.js"
import { serve } from "./serve.js"

export const run = Effect.provide(
  serve,
  ExternalRoutes.pipe(Layer.provide(SharedKubeApi), Layer.provideMerge(RouterCatalog))
)

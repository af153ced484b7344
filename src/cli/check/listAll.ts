import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Resource } from "../../domain/kubernetes/resources.js"
import { KubeApi, type Selection } from "../../layers/kubernetes/client/KubeApi.js"

export const listAll = <M>(resource: Resource<M>, selection: Selection) =>
  Effect.flatMap(KubeApi, (api) =>
    Effect.map(Stream.runCollect(Stream.mapConcat(api.list(resource, selection), ({ items }) => items)), (all) => [
      ...all
    ])
  )

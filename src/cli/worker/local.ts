import * as Effect from "effect/Effect"
import { SpecFolderCatalog } from "../../layers/local/SpecFolderCatalog.js"
import { serve } from "./serve.js"

export const run = (path: string) => Effect.provide(serve, SpecFolderCatalog(path, { routesOnly: true }))

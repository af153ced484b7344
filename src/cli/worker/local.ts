import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { FolderAndMemory } from "../../layers/local/FolderAndMemory.js"
import { SpecFolderCatalog } from "../../layers/local/SpecFolderCatalog.js"
import { memoryObjectWriter } from "../../layers/memory/MemoryObjectWriter.js"
import { serve } from "./serve.js"

export const run = (path: string) =>
  Effect.provide(
    serve,
    Layer.provideMerge(memoryObjectWriter(), FolderAndMemory(SpecFolderCatalog(path, { routesOnly: true })))
  )

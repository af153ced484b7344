import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Catalog } from "../../services/Catalog.js"
import type { Leadership } from "../../services/Leadership.js"
import type { Problems } from "../../services/Problems.js"
import type { Project } from "../../services/Project.js"
import { inspectSettings } from "../../services/settings/local.js"
import { read } from "../../services/settings/Setting.js"
import type { WarmPools } from "../../services/WarmPools.js"
import { SoleLeader } from "../executor/SoleLeader.js"
import { FolderAndMemory } from "./FolderAndMemory.js"
import { LocalWarmPools } from "./LocalWarmPools.js"
import { SpecFolderCatalog, type SpecsUnreadable } from "./SpecFolderCatalog.js"
import type { NoWorkFolder } from "./workFolder.js"

const Pools = Layer.merge(LocalWarmPools, SoleLeader)

const folderAt = (path: string) =>
  Layer.unwrapEffect(Effect.map(read(inspectSettings), (it) => SpecFolderCatalog(path, it)))

/** All that the core needs to serve a spec folder, its parent or one function file, on child processes. */
export const LocalBackend = (
  path: string
): Layer.Layer<Catalog | Project | WarmPools | Leadership, ConfigError | SpecsUnreadable | NoWorkFolder, Problems> =>
  Layer.provideMerge(Pools, folderAt(path))

/** The same, with objects that canaries and conditions may change in memory. */
export const EditableLocalBackend = (path: string) => Layer.provideMerge(Pools, FolderAndMemory(folderAt(path)))

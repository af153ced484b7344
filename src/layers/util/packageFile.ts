import { existsSync } from "node:fs"
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"

/** Both the npm package and the image have it. */
const LANDMARK = "dist/bin/effission.js"

/** This module runs from the source, from the compiled library and from the bundle, each at another depth. */
const packageRoot = (): string => {
  for (let folder = dirname(fileURLToPath(import.meta.url)); folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, LANDMARK))) return folder
  }
  // A host program has bundled the library.
  return dirname(createRequire(import.meta.url).resolve("effission/package.json"))
}

let root: string | undefined

/** The path of a file that is shipped with us. */
export const packageFile = (file: string): string => join((root ??= packageRoot()), file)

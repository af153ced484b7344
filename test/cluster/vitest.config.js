import { defineConfig } from "vitest/config"
import { BaseSequencer } from "vitest/node"

/** By name, but the file that restarts the API server comes last. */
class FixedOrder extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => `${Number(moduleId.endsWith("steady.test.ts"))}${moduleId}`
    return files.toSorted((a, b) => rank(a).localeCompare(rank(b)))
  }
}

export default defineConfig({
  test: {
    include: ["test/cluster/**/*.test.ts"],
    // The files share one small node.
    fileParallelism: false,
    sequence: { sequencer: FixedOrder },
    reporters: "verbose",
    testTimeout: 240_000,
    hookTimeout: 240_000
  }
})

import { defineConfig } from "vitest/config"
import { BaseSequencer } from "vitest/node"

class ByName extends BaseSequencer {
  async sort(files) {
    return files.toSorted((a, b) => a.moduleId.localeCompare(b.moduleId))
  }
}

// They count the API server's watches, run Fission, or restart the API server, which `steady` does last of all.
const alone = ["fission", "fissionBuilder", "fissionStore", "fissionTakeover", "namespaces", "routing", "steady"].map(
  (name) => `test/cluster/${name}.test.ts`
)
const project = (name, groupOrder, test) => ({
  test: { name, sequence: { groupOrder }, testTimeout: 240_000, hookTimeout: 240_000, ...test }
})

export default defineConfig({
  test: {
    globalSetup: "test/cluster/support/crds.ts",
    // The files share one small node, and spend half their time waiting for it.
    maxWorkers: 2,
    sequence: { sequencer: ByName },
    reporters: "verbose",
    projects: [
      project("together", 0, { include: ["test/cluster/*.test.ts"], exclude: alone }),
      project("alone", 1, { include: alone, poolOptions: { forks: { singleFork: true } } })
    ]
  }
})

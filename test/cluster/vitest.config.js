import { defineConfig } from "vitest/config"

export default defineConfig({
  test: {
    include: ["test/cluster/**/*.test.ts"],
    // The files share one small node, and some restart its API server.
    fileParallelism: false,
    reporters: "verbose",
    testTimeout: 240_000,
    hookTimeout: 240_000
  }
})

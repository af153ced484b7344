// Bundles the programs: one file loads several times faster than the modules it came from.
import { rmSync } from "node:fs"
import { build } from "esbuild"
import { writeNotices } from "./notices.js"
import { copyPgliteFiles } from "./pglite.js"

const common = {
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node20",
  logLevel: "warning",
  // The Kubernetes client's dependencies ask for Node's own, which prints a deprecation warning from Node.js 21 on.
  alias: { punycode: "punycode/punycode.js" },
  // Bundled CommonJS packages still call require for Node's own modules.
  banner: {
    js: 'import { createRequire as __require_from } from "node:module"; const require = __require_from(import.meta.url);'
  }
}

const programs = [
  // The command, split so that a subcommand loads only what it uses.
  {
    entryPoints: { effission: "src/cli/main.ts" },
    outdir: "dist/bin",
    // It finds its compiled program from its own place on disk.
    external: ["esbuild"],
    splitting: true,
    // Names stay, for the sake of stack traces.
    minifyWhitespace: true,
    minifySyntax: true
  },

  // The admin port's live page.
  {
    entryPoints: ["src/http/admin/page/main.ts", "src/http/admin/page/main.css"],
    outdir: "dist/page",
    platform: "browser",
    target: "es2022",
    minify: true,
    banner: {}
  },

  // The Node.js runtime.
  { entryPoints: ["runtimes/node/main.ts"], outfile: "dist/runtimes/node.mjs" },

  // The queue of asynchronous calls, which the command and the library load only when one opens.
  {
    entryPoints: ["engine", "pglite"].map((name) => `src/layers/calls/pgBoss/bundles/${name}.ts`),
    outdir: "dist/queue",
    outExtension: { ".js": ".mjs" },
    external: ["pg-native"],
    minifyWhitespace: true,
    minifySyntax: true
  },

  // A builder pod's fetcher.
  { entryPoints: ["src/cli/buildFetcher/main.ts"], outfile: "dist/build-fetcher.mjs", minify: true },

  // The fetcher, alone, since it is in every pod. It is split so that only a pod with a proxy loads the proxy agents.
  {
    entryPoints: { fetcher: "src/cli/fetcher/main.ts" },
    outdir: "dist",
    outExtension: { ".js": ".mjs" },
    chunkNames: "bin/fetcher-[hash]",
    splitting: true,
    minify: true
  }
]

// Chunks are named after their content, so old ones would pile up and be published.
rmSync("dist/bin", { recursive: true, force: true })
const results = await Promise.all(programs.map((program) => build({ ...common, ...program, metafile: true })))
await copyPgliteFiles("dist/queue")
writeNotices(
  "dist/THIRD-PARTY-NOTICES.txt",
  results.flatMap(({ metafile }) => Object.keys(metafile.inputs))
)

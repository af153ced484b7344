// npm run bench -- [NAME...] [FLAGS]. See docs/performance.md.
import { execFileSync, spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { availableParallelism } from "node:os"
import { resolve } from "node:path"
import { fileURLToPath } from "node:url"
import { parseArgs } from "node:util"
import { build } from "esbuild"

/**
 * `cluster` is what the test cluster must have. One on `virtual` time needs no tool. A `script` runs as it is,
 * and the rest are in scenarios/.
 */
const scenarios = {
  trace: { about: "idle policies on a trace of calls", virtual: true },
  proxy: { about: "CPU per warm request, on loopback" },
  routes: { about: "10,000 routes against 10" },
  functions: { about: "500 busy functions against 5, and the executor's part" },
  routers: { about: "one function of two pods through four routers against one" },
  change: { about: "one route changed among 10,000, under traffic" },
  ledger: { about: "acquire and release with 10,000 pods and waiters against 10" },
  dev: { about: "cold starts in dev" },
  save: { about: "a save of one TypeScript function among 50" },
  soak: { about: "a million calls with churn" },
  async: { about: "asynchronous calls on PostgreSQL, beside pg-boss alone" },
  streaming: { about: "1 GiB each way through a slow reader", script: true },
  store: { about: "the store's memory with archives of 25 and 250 MiB" },
  idle: { about: "a router's start and idle memory", cluster: "full" },
  warm: { about: "warm calls beside Fission", cluster: "full" },
  cold: { about: "cold starts beside Fission", cluster: "full" },
  large: { about: "cold starts with a package of 20 MiB and 5,000 files", cluster: "full" },
  burst: { about: "200 calls at once beside Fission", cluster: "full" },
  waves: { about: "waves of ten cold functions on a pool of three, beside Fission", cluster: "full" },
  deploy: { about: "a one-line change, from deploy to the new answer", cluster: "full" },
  deployed: { about: "newdeploy and container beside Fission 1.27", cluster: "full" },
  failover: { about: "cold starts after the leading executor is lost", cluster: "full" },
  faults: { about: "ten minutes of work while processes and the API server are killed", cluster: "full" },
  scale: { about: "1,000 namespaces and 10,000 Functions; only by name", cluster: "control", script: true }
}

const fail = (message) => {
  console.error(message)
  process.exit(1)
}

const usage = [
  "Usage: npm run bench -- [NAME...] [--quick] [--save] [--profile] [--minutes N] [--trace FILE] [--json]",
  ...Object.entries(scenarios).map(([name, { about }]) => `  ${name.padEnd(10)} ${about}`)
].join("\n")

const parse = () => {
  const options = {
    quick: { type: "boolean" },
    save: { type: "boolean" },
    profile: { type: "boolean" },
    minutes: { type: "string" },
    trace: { type: "string" },
    json: { type: "boolean" }
  }
  try {
    return parseArgs({ options, allowPositionals: true })
  } catch ({ message }) {
    return fail(`${message}\n${usage}`)
  }
}

const { values: flags, positionals } = parse()
const unknown = positionals.find((name) => !Object.hasOwn(scenarios, name))
if (unknown !== undefined) fail(`There is no scenario "${unknown}".\n${usage}`)
if (flags.save && (flags.quick || flags.profile)) fail("--save records figures, and --quick and --profile spoil them.")
if (flags.minutes !== undefined && !(Number(flags.minutes) > 0 && positionals.includes("faults"))) {
  fail("--minutes takes a number above 0, and goes with the scenario faults.")
}
const chosen = Object.keys(scenarios).filter((name) =>
  positionals.length ? positionals.includes(name) : name !== "scale"
)
if ((flags.json || flags.trace !== undefined) && String(chosen) !== "trace") {
  fail("--trace and --json go with the scenario trace alone.")
}
const needsTools = chosen.some((name) => !scenarios[name].virtual)
if (needsTools) {
  if (process.platform !== "linux" || availableParallelism() < 2) fail("The benchmark needs Linux and two cores.")
  const missing = ["wrk", "nginx", "go", "taskset"].filter((tool) => spawnSync(tool, ["-v"]).error)
  if (missing.length > 0) fail(`The benchmark needs ${missing.join(", ")} on PATH.`)
}

const builds = (process.env.FISSION_BIN ?? "").split(",").filter(Boolean)
const FISSION_BIN = builds.map((folder) => resolve(process.env.INIT_CWD ?? "", folder)).join(",")
const BENCH_TRACE = flags.trace === undefined ? "" : resolve(process.env.INIT_CWD ?? "", flags.trace)
process.chdir(fileURLToPath(new URL("..", import.meta.url)))

let interrupted = false
// The terminal sends it to the scenario too, which cleans up first.
process.on("SIGINT", () => (interrupted = true))

const succeeds = async (program, ...args) => (await once(spawn(program, args, { stdio: "inherit" }), "exit"))[0] === 0
const script = (name) => `test/cluster/scripts/${name}.sh`

/** Scenarios use the tests' helpers and the sources, which are TypeScript. */
const bundle = async (name) => {
  const contents = `import scenario from "./scenarios/${name}.js"; import { perform } from "./support/perform.js"; await perform(scenario)`
  const outfile = `bench/out/${name}.js`
  const options = { bundle: true, packages: "external", platform: "node", format: "esm", logLevel: "warning" }
  await build({ ...options, stdin: { contents, resolveDir: "bench" }, outfile })
  return outfile
}

const failures = []

const run = async (name) => {
  if (interrupted) return
  const { about, cluster, script: isScript } = scenarios[name]
  const began = Date.now()
  console.log(`\n## ${name}: ${about}\n`)
  const variables = Object.entries({
    FISSION_BIN,
    BENCH_TRACE,
    BENCH_JSON: flags.json ? "1" : "",
    BENCH_QUICK: flags.quick ? "1" : "",
    BENCH_MINUTES: flags.minutes ?? "",
    BENCH_PROFILE: flags.profile ? "1" : "",
    BENCH_OUT: flags.save ? `bench/results/${BENCH_TRACE ? "traceFile" : name}.json` : ""
  }).map((pair) => pair.join("="))
  const command = ["env", ...variables, process.execPath, isScript ? `bench/${name}.js` : await bundle(name)]
  if (!(await succeeds(...(cluster ? [script("in")] : []), ...command))) failures.push(name)
  if (!flags.json) console.log(`(${Math.round((Date.now() - began) / 1000)} s)`)
}

/** A cluster that is already up is used as it is, and left up. */
const onCluster = async (kind) => {
  const names = chosen.filter((name) => scenarios[name].cluster === kind)
  if (names.length === 0 || interrupted) return
  const ours = spawnSync(script("in"), ["true"]).status !== 0
  if (!ours && kind === "control") fail(`${names} needs a cluster of its own: end this one with ${script("down")}`)
  const crds = ["in", "kubectl", "create", "-f", "deploy/chart/crds"]
  const established = ["in", "kubectl", "wait", "--for=condition=Established", "crd", "--all"]
  const steps = [
    ["setup"],
    ["images"],
    ["down"],
    ["up", kind],
    ...(kind === "full" ? [["load-images"], crds, established] : [])
  ]
  try {
    for (const [step, ...args] of ours ? steps : []) {
      if (interrupted || !(await succeeds(script(step), ...args))) return void failures.push(...names)
    }
    for (const name of names) await run(name)
  } finally {
    if (ours) await succeeds(script("down"))
  }
}

if (needsTools) {
  execFileSync(process.execPath, ["scripts/build.js"], { stdio: "inherit" })
  execFileSync("go", ["build", "-C", "bench/go", "-buildvcs=false", "-o", "../out/go"], {
    env: { ...process.env, CGO_ENABLED: "0" },
    stdio: "inherit"
  })
}
for (const name of chosen.filter((name) => !scenarios[name].cluster)) await run(name)
await onCluster("full")
await onCluster("control")
if (flags.save && !interrupted) await import("./publish.js")
if (interrupted || failures.length > 0) fail(interrupted ? "Interrupted." : `Did not finish: ${failures.join(", ")}`)

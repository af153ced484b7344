// Each contender is { name, url, pids }. Those that stand in front of a given pod are here, and effission on a laptop.
import { renameSync, writeFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { environment, fissionFunction, literalPackage, trigger } from "../../test/support/manifests.js"
import { freePort } from "../../test/support/ports.js"
import { answers, call } from "./load.js"
import { CORE, GO, pin, start, tempFolder } from "./processes.js"

export const HELLO = 'module.exports = async () => ({ status: 200, body: "Hello, world\\n" })'

/** One pod takes all the load, so that no cold start falls into a measurement. */
export const ONE_POD = { requestsPerPod: 1000, concurrency: 1, idletimeout: 3600 }

export const onOneCore = (contender) => {
  for (const pid of contender.pids) pin(pid, CORE.contender)
  return contender
}

const nginxConfig = (folder, port, pod) => `
  daemon off; master_process off; pid ${folder}/pid; events {}
  http {
    ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${folder};`).join(" ")}
    access_log off; keepalive_requests 1000000;
    upstream pod { server ${pod}; keepalive 256; keepalive_requests 1000000; }
    server {
      listen 127.0.0.1:${port};
      location / { proxy_pass http://pod; proxy_http_version 1.1; proxy_set_header Connection ""; }
    }
  }`

const plain = async (name, launch) => {
  const port = await freePort()
  const contender = { name, url: `http://127.0.0.1:${port}/`, pids: [launch(port).pid] }
  await answers(contender.url)
  return onOneCore(contender)
}

export const NO_PROXY = "no proxy"
export const GO_PROXY = "Go ReverseProxy"

/** No proxy, nginx and the bare Go proxy, for the pod at `host:port`. */
export const baselines = async (pod) => [
  { name: NO_PROXY, url: `http://${pod}/`, pids: [] },
  await plain("nginx", (port) => {
    const folder = tempFolder()
    writeFileSync(join(folder, "nginx.conf"), nginxConfig(folder, port, pod))
    return start("nginx", ["-p", folder, "-e", "stderr", "-c", "nginx.conf"])
  }),
  await plain(GO_PROXY, (port) => start(GO, ["proxy", `127.0.0.1:${port}`, pod], { env: { GOMAXPROCS: "1" } }))
]

/** Starts one command of the bundle on free ports, and does not wait for it. `node` holds flags for Node.js. */
export const effission = async (args, { node = [], bin = "dist/bin/effission.js", port: given, ...options } = {}) => {
  const [port, adminPort] = [given ?? (await freePort()), await freePort()]
  const profile = process.env.BENCH_PROFILE ? ["--cpu-prof", "--cpu-prof-dir", resolve("bench/out/profiles")] : []
  const flags = ["--host", "127.0.0.1", "--port", port, "--admin-port", adminPort]
  const admin = `http://127.0.0.1:${adminPort}`
  const program = start(process.execPath, [...node, ...profile, bin, ...args, ...flags], options)
  return {
    ...program,
    origin: `http://127.0.0.1:${port}`,
    admin,
    status: async () => JSON.parse((await call(`${admin}/status`)).body),
    ready: () => answers(`${admin}/readyz`).catch((cause) => Promise.reject(new Error(program.output(), { cause })))
  }
}

export const dev = async (folder, options) => {
  const both = await effission(["dev", folder], options)
  await both.ready()
  return { ...both, pids: [both.pid] }
}

/** A router and an executor apart. `where` holds the flags that say where the objects are. */
export const split = async (where, options, routerFlags = []) => {
  const executor = await effission(["executor", ...where], options)
  const router = await effission(["router", ...where, "--executor-url", executor.origin, ...routerFlags], options)
  await Promise.all([executor.ready(), router.ready()])
  return { origin: router.origin, pids: [router.pid, executor.pid], status: executor.status, router, executor }
}

/** An Environment whose pods are the Go pod, on the load's core. */
export const fastEnvironment = (metadata = {}) => {
  const annotations = { "effission/command": `exec taskset -c ${CORE.load} '${GO}' pod 127.0.0.1:$PORT` }
  return environment("node", { poolsize: 1 }, { annotations, ...metadata })
}

/** A Package, a Function and the route `/<name>`. */
export const served = (name, spec = {}, metadata = {}, code = HELLO) => [
  literalPackage(name, code, metadata, spec.environment?.name),
  fissionFunction(name, spec, metadata),
  trigger(name, {}, metadata)
]

/** Writes a spec file in one step, so that no reader finds half of it. */
export const writeSpecs = (folder, name, manifests) => {
  writeFileSync(join(folder, `${name}.new`), manifests.map((manifest) => JSON.stringify(manifest)).join("\n---\n"))
  renameSync(join(folder, `${name}.new`), join(folder, `${name}.yaml`))
  return folder
}

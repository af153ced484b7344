// What runs on the cluster during `faults`, and the server to which it reports each asynchronous run.
import { once } from "node:events"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { images } from "../../../test/cluster/support/kubectl.js"
import { trigger } from "../../../test/support/manifests.js"
import { atEnd } from "../processes.js"

/** The node's address in the test cluster's own network. */
export const NODE = "10.244.0.1"

/** By function: the calls that a pod may run at once, its most pods, and those that it keeps with no calls. */
export const LIMITS = {
  poolmgr: { atOnce: 2, pods: 2, kept: 0 },
  newdeploy: { atOnce: 3, pods: 2, kept: 1 },
  container: { atOnce: 3, pods: 2, kept: 1 },
  timer: { atOnce: 1, pods: 1, kept: 0 }
}

export const startWitness = async () => {
  const runs = []
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) =>
    json(request).then(
      (run) => (runs.push(run), response.end()),
      () => response.destroy()
    )
  )
  await once(server.listen(0, NODE), "listening")
  atEnd(() => server.close().closeAllConnections())
  return { runs, url: `http://${NODE}:${server.address().port}` }
}

const serving = (name, witness) => `
let running = 0
const serve = async (headers) => {
  const run = { name: "${name}", atOnce: ++running, id: headers["x-fission-invocation-id"], tick: headers["x-fission-timer-scheduled-time"] }
  try {
    if (run.id) await (await fetch("${witness}", { method: "POST", body: JSON.stringify(run) })).text()
    await new Promise((resolve) => setTimeout(resolve, 20))
    return JSON.stringify(run)
  } finally {
    running--
  }
}
`
const HANDLER = "module.exports = async ({ request }) => ({ status: 200, body: await serve(request.headers) })"
// A server that is slow to run, and closes idle connections, may close one on which a call has just come.
const SERVER = `require("http").createServer({ keepAliveTimeout: 0 }, (request, response) => serve(request.headers).then((body) => response.end(body), () => response.destroy())).listen(8888)`

const COMMON = { idletimeout: 10, functionTimeout: 60 }

export const objectsOf = (team, witness) => {
  const pooled = (name) => {
    const { atOnce, pods } = LIMITS[name]
    return team.fn(name, serving(name, witness) + HANDLER, { ...COMMON, requestsPerPod: atOnce, concurrency: pods })
  }
  const deployed = (name, spec) => {
    const { atOnce, pods, kept } = LIMITS[name]
    const ExecutionStrategy = { ExecutorType: name, MinScale: kept, MaxScale: pods }
    const InvokeStrategy = { StrategyType: "execution", ExecutionStrategy }
    const objects = team.fn(name, serving(name, witness) + HANDLER, { ...COMMON, InvokeStrategy, ...spec })
    objects[1].metadata.annotations = { "effission/requests-per-pod": `${atOnce}` }
    return objects
  }
  const container = {
    name: "container",
    image: images.node,
    command: ["node", "-e", serving("container", witness) + SERVER],
    resources: { requests: { cpu: "10m" } },
    ports: [{ containerPort: 8888 }]
  }
  // The same functions as the other calls, so that both kinds contend for their slots.
  const later = (name) =>
    trigger(`${name}-later`, {
      relativeurl: `/${team.name}/${name}-later`,
      functionref: { type: "name", name },
      invocationMode: "async"
    })
  return [
    team.environment("node", { poolsize: 2 }),
    pooled("poolmgr"),
    pooled("timer"),
    deployed("newdeploy"),
    deployed("container", { podspec: { containers: [container] } }),
    ["poolmgr", "newdeploy", "container"].map(later),
    {
      apiVersion: "fission.io/v1",
      kind: "TimeTrigger",
      metadata: { name: "timer" },
      spec: { cron: "*/2 * * * * *", functionref: { type: "name", name: "timer" } }
    }
  ]
}

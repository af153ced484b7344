// Contenders on the test cluster. Routers and executors are processes in its network, each with a namespace of pods.
import { copyFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import {
  fissionBuilds,
  keepPackagesStatus,
  runFissionPod,
  startFissionExecutor,
  startFissionRouter
} from "../../test/cluster/support/fission.js"
import {
  apply,
  createNamespace,
  deleteNamespace,
  eventually,
  get,
  images,
  isReady,
  run,
  unique
} from "../../test/cluster/support/kubectl.js"
import { environment } from "../../test/support/manifests.js"
import { freePort } from "../../test/support/ports.js"
import { split } from "./contenders.js"
import { atEnd, CORE, GO, tempFolder } from "./processes.js"

export const OURS = "effission"
export const SECRET = "bench"

/** The sampler of Fission's chart. Without it Fission would record a span for every call. */
const CHART = {
  OTEL_TRACES_SAMPLER: "parentbased_traceidratio",
  OTEL_TRACES_SAMPLER_ARG: "0.1",
  OTEL_PROPAGATORS: "tracecontext,baggage"
}

export const newNamespace = async () => {
  const namespace = unique("bench")
  atEnd(() => deleteNamespace(namespace))
  await createNamespace(namespace, { "bench/installation": namespace })
  return namespace
}

/** Builds an image of the Go pod. */
export const fastImage = async () => {
  const [folder, image] = [tempFolder(), "localhost/bench-pod:dev"]
  const command = JSON.stringify(["taskset", "-c", CORE.load, "/go", "pod", ":8888"])
  copyFileSync(GO, join(folder, "go"))
  writeFileSync(join(folder, "Dockerfile"), `ARG BASE\nFROM $BASE\nCOPY go /go\nUSER 10001\nCMD ${command}\n`)
  await run("test/cluster/scripts/build.sh", [image, "node", join(folder, "Dockerfile"), folder])
  return image
}

const site = (namespace) => {
  const pods = (selector) => get("pods", "-n", namespace, "-l", selector)
  return {
    namespace,
    pods,
    apply: (...manifests) => apply(manifests.flat(), "-n", namespace),
    environment: (image, poolsize) =>
      environment("node", { poolsize, runtime: { image }, terminationGracePeriod: 1 }, { namespace }),
    warm: (count) =>
      eventually(
        `${namespace} is warm`,
        async () => (await pods("managed=true,!functionUid")).filter(isReady).length >= count
      )
  }
}

export const ourSettings = (namespace) => ({
  EFFISSION_INSTALLATION: namespace,
  EFFISSION_SCOPE: "cluster",
  EFFISSION_NAMESPACE_SELECTOR: `bench/installation=${namespace}`,
  EFFISSION_FETCHER_IMAGE: images.effission,
  FISSION_DEFAULT_NAMESPACE: `${namespace}-unused`,
  FISSION_INTERNAL_AUTH_SECRET: SECRET,
  FETCHER_MINCPU: "1m",
  POD_NAMESPACE: "default"
})

export const ours = async (env = {}) => {
  const namespace = await newNamespace()
  const both = await split([], { env: { ...ourSettings(namespace), ...env } }, ["--internal-port", await freePort()])
  return { name: OURS, ...site(namespace), ...both }
}

export const nameOf = (build) => `Fission ${build.name}`

/** `env` lies over the chart's settings. `another` starts a second router for the same executor, and `inPod` any service. */
export const fission = async (build, env = {}, { builds = false } = {}) => {
  const namespace = await newNamespace()
  const options = (more) => ({ namespace, secret: build.signs ? SECRET : "", env: { ...CHART, ...env, ...more } })
  if (!builds) atEnd(await keepPackagesStatus())
  const executor = await startFissionExecutor(build, options())
  atEnd(executor.stop)
  const another = async (name, more) => {
    const router = await startFissionRouter(build, executor.url, options(more))
    atEnd(router.stop)
    return { name, build, ...site(namespace), origin: router.url, pids: [router.pid, executor.pid], router, executor }
  }
  // Only a pod can look up a Service's name.
  const rules = [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }]
  const inPod = (name, args, more) =>
    runFissionPod(build, name, args, { ...options({ POD_NAMESPACE: namespace, DEBUG_ENV: "false", ...more }), rules })
  return { ...(await another(nameOf(build))), another, inPod }
}

/** Ours first, then one for each build in FISSION_BIN. */
export const everyone = async (env) => {
  const all = [await ours()]
  for (const build of fissionBuilds) all.push(await fission(build, env))
  return all
}

import {
  createNamespace,
  deleteNamespace,
  eventually,
  get,
  images,
  isReady,
  kubectl,
  ownCluster,
  run,
  unique
} from "./kubectl.js"
import { call } from "./network.js"
import { provideVolume } from "./volumes.js"

const baseValues = (name) => {
  const [repository, tag] = images.effission.split(":")
  // Small requests, since several installations share the node.
  const small = { resources: { requests: { cpu: "10m" } } }
  return {
    image: { repository, tag },
    scope: "cluster",
    namespaces: [],
    namespaceSelector: `fission.io/enabled=true,e2e/installation=${name}`,
    router: { ...small, replicas: 1, stopDelaySeconds: 3 },
    executor: { ...small, replicas: 1 },
    fetcher: { resources: { requests: { cpu: "1m" } } },
    // Elsewhere policies may be enforced, and the tests' calls come from the relay's namespace.
    networkPolicy: { enabled: ownCluster }
  }
}

/** The chart in a namespace of its own, which admits only `restricted` pods. `values` lie over the test defaults. */
export const installation = (stem: string, values = {}, chart = "deploy/chart") => {
  const name = unique(`e2e-${stem}`)
  const inNamespace = ["-n", name]

  const helm = (...args) => {
    const layers = [baseValues(name), { fullnameOverride: name }, values, args.pop()]
    const settings = layers.flatMap((layer) => ["--set-json", JSON.stringify(layer)])
    return run("helm", [...args, name, chart, ...inNamespace, "--wait", "--timeout=150s", ...settings])
  }

  const self = {
    /** Of the release, its namespace and the installation. */
    name,
    /** The Services' addresses, once installed. */
    urls: { router: "", internal: "", routerAdmin: "", executor: "", admin: "" },

    async install() {
      await createNamespace(name, { "pod-security.kubernetes.io/enforce": "restricted" })
      if (values.store?.enabled ?? values.standalone) await provideVolume(name, `${name}-store`)
      const worker = { enabled: values.standalone, ...values.worker }
      if (worker.enabled && !worker.postgres) await provideVolume(name, `${name}-worker`)
      // Helm 4 applies crds/ over those that are there, and fails if they are someone else's.
      const hasCrds = (await kubectl("get", "crd", "functions.fission.io", "--ignore-not-found", "-o", "name")) !== ""
      await helm("install", `--skip-crds=${hasCrds}`, {})
      const services = await get("services", ...inNamespace)
      const at = (suffix, port) => {
        const service = services.find(({ metadata }) => metadata.name === `${name}-${suffix}`)
        return service ? `http://${service.spec.clusterIP}:${port}` : ""
      }
      self.urls = {
        router: at("router", 80),
        internal: at("router-internal", 8889),
        routerAdmin: at("router-internal", 8080),
        executor: at("executor", 80),
        admin: at("executor", 8080)
      }
      // A Service that kube-proxy has not yet seen swallows packets, so each try is short.
      for (const url of [self.urls.routerAdmin, self.urls.admin].filter(Boolean)) {
        const ready = () => call(`${url}/readyz`, { signal: AbortSignal.timeout(1000), reset: true })
        await eventually(`${url} answers`, async () => (await ready()).status === 200)
      }
    },

    upgrade: (more = {}) => helm("upgrade", more),

    async uninstall() {
      await run("helm", ["uninstall", name, ...inNamespace, "--ignore-not-found"])
      await deleteNamespace(name)
    },

    /** Through the router's Service. */
    call: (path: string, options = {}) => call(`${self.urls.router}${path}`, options),

    /** The leading executor's `/status`. */
    status: async () =>
      JSON.parse((await call(`${self.urls.admin}/status`, { reset: true, signal: AbortSignal.timeout(5000) })).body),

    pods: (component: "router" | "executor" | "store" | "worker") =>
      get("pods", ...inNamespace, "-l", `app.kubernetes.io/component=${component}`),

    /** Waits until one executor's pod leads, and gives its name. */
    leader: () =>
      eventually("an executor leads", async () => {
        const pods = await self.pods("executor")
        const leading = pods.filter((pod) => pod.metadata.labels["effission/leader"] && isReady(pod))
        return leading.length === 1 && leading[0].metadata.name
      }),

    logs: (tail = -1) =>
      kubectl("logs", ...inNamespace, "-l", "app.kubernetes.io/name=effission", "--prefix", `--tail=${tail}`)
  }
  return self
}

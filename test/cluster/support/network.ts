import { spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { request } from "undici"
import {
  apply,
  createNamespace,
  deleteNamespace,
  eventually,
  get,
  images,
  isReady,
  kubeconfig,
  ownCluster,
  unique
} from "./kubectl.js"

const startRelay = async () => {
  const namespace = unique("e2e-relay")
  await createNamespace(namespace)
  const command = ["node", "-e", readFileSync(new URL("relay.cjs", import.meta.url), "utf8")]
  const container = {
    name: "relay",
    image: images.node,
    command,
    readinessProbe: { tcpSocket: { port: 8000 }, periodSeconds: 1 }
  }
  const manifest = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "relay", namespace },
    spec: { containers: [container] }
  }
  await eventually("the relay's pod is admitted", () => apply([manifest]))
  const pod = await eventually("the relay is ready", async () => (await get("pods", "-n", namespace)).find(isReady))
  const inside = `http://${pod.status.podIP}:8000`
  if (ownCluster) return { inside, outside: inside, stop: () => deleteNamespace(namespace) }

  const forward = spawn("kubectl", ["--kubeconfig", kubeconfig, "-n", namespace, "port-forward", "relay", ":8000"])
  const [line] = await once(forward.stdout, "data")
  const stop = () => (forward.kill(), deleteNamespace(namespace))
  return { inside, outside: `http://${/127\.0\.0\.1:\d+/.exec(line)[0]}`, stop }
}

let started
const relay = () => (started ??= startRelay())

export const stopRelay = async () => {
  await (await started)?.stop()
  started = undefined
}

/** One request to an address inside the cluster, with undici's options. `reset: true` closes the connection after it. */
export const call = async (url: string, options = {}) => {
  const { origin, pathname, search } = new URL(url)
  const response = ownCluster
    ? await request(url, options)
    : await request(`${(await relay()).outside}${pathname}${search}`, {
        ...options,
        headers: { ...options.headers, "x-relay-to": origin }
      })
  return { status: response.statusCode, headers: response.headers, body: await response.body.text() }
}

/** A place for archives: `url` is where fetchers find what `put` stored. */
export const archiveStore = async () => {
  const { inside, outside } = await relay()
  const put = async (name: string, body: Buffer) =>
    (await request(`${outside}/${name}`, { method: "PUT", body })).body.dump()
  return { url: inside, put }
}

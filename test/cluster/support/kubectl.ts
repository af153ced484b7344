import { execFile } from "node:child_process"
import { randomBytes } from "node:crypto"
import { hostname } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { until } from "../../support/until.js"

/** True inside the throwaway cluster, where pod and Service addresses can be reached and the node can be commanded. */
export const ownCluster = !process.env.E2E_KUBECONFIG

if (ownCluster && !(process.env.E2E_HOME && hostname() === "e2e")) {
  throw new Error("Run these tests with `npm run test:cluster`, or through test/cluster/scripts/in.sh")
}

/** Never the ambient one. */
export const kubeconfig = process.env.E2E_KUBECONFIG || join(process.env.E2E_HOME, "state/admin.conf")

/** Gives the program's output, or rejects with what it complained of. */
export const run = (program: string, args: ReadonlyArray<string>, input = ""): Promise<string> =>
  new Promise((resolve, reject) => {
    const options = { env: { ...process.env, KUBECONFIG: kubeconfig }, maxBuffer: 2 ** 28 }
    const child = execFile(program, args, options, (error, stdout) => (error ? reject(error) : resolve(stdout)))
    child.stdin.on("error", () => {}).end(input)
  })

export const kubectl = (...args: ReadonlyArray<string>) => run("kubectl", args)

/** One object, or the items of a list. */
export const get = async (...args: ReadonlyArray<string>) => {
  const found = JSON.parse(await kubectl("get", "-o", "json", ...args))
  return found.items ?? found
}

export const apply = (items: ReadonlyArray<object>, ...args: ReadonlyArray<string>) =>
  run("kubectl", ["apply", "-f", "-", ...args], JSON.stringify({ apiVersion: "v1", kind: "List", items }))

/** A name that no other run on this cluster has. */
export const unique = (stem: string) => `${stem}-${randomBytes(2).toString("hex")}`

export const createNamespace = (name: string, labels = {}) =>
  apply([{ apiVersion: "v1", kind: "Namespace", metadata: { name, labels } }])

/** Does not wait, but ends the pods at once, so that they do not slow the next test. */
export const deleteNamespace = async (name: string) => {
  await kubectl("delete", "namespace", name, "--wait=false", "--ignore-not-found")
  await kubectl("-n", name, "delete", "pods", "--all", "--grace-period=1", "--wait=false")
}

/** `until`, at a pace and with a patience that suit a cluster. */
export const eventually = <A>(what: string, check: () => A | Promise<A>, limitMs = 90_000) => {
  let asked = false
  const paced = async () => {
    if (asked) await sleep(250)
    asked = true
    return check()
  }
  return until(what, paced, limitMs)
}

export const isReady = (pod) =>
  !pod.metadata.deletionTimestamp &&
  pod.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True")

export const namesOf = (objects) => objects.map(({ metadata }) => metadata.name).sort()

export const images = {
  effission: "localhost/effission:dev",
  node: "localhost/effission-node:dev",
  python: "localhost/effission-python:dev",
  php: "localhost/effission-php:dev"
}

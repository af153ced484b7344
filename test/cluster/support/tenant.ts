import { environment, fissionFunction, literalPackage, trigger } from "../../support/manifests.js"
import {
  apply,
  createNamespace,
  deleteNamespace,
  eventually,
  get,
  images,
  isReady,
  kubectl,
  namesOf
} from "./kubectl.js"

/** A namespace of functions for the installation `site`. Routes lie under `/<namespace>/`. */
export const tenant = (site, namespace: string) => {
  const metadata = { namespace }
  const pods = (selector) => get("pods", "-n", namespace, "-l", `effission/installation=${site.name},${selector}`)

  const self = {
    name: namespace,
    kubectl: (...args) => kubectl("-n", namespace, ...args),
    get: (...args) => get("-n", namespace, ...args),
    apply: (...manifests) => apply(manifests.flat(), "-n", namespace),

    create: () => createNamespace(namespace, { "e2e/installation": site.name }),
    enable: () => kubectl("label", "namespace", namespace, "fission.io/enabled=true"),
    disable: () => kubectl("label", "namespace", namespace, "fission.io/enabled-"),
    remove: () => deleteNamespace(namespace),

    /** Named after its language unless `name` is given, with one warm pod. */
    environment: (language = "node", spec = {}, name = language) =>
      environment(name, { poolsize: 1, runtime: { image: images[language] }, ...spec }, metadata),

    /** A Package, a Function and a route, all of one name. */
    fn: (name: string, code: string, spec = {}, environmentName = "node") => [
      literalPackage(name, code, metadata, environmentName),
      fissionFunction(name, { environment: { name: environmentName, namespace }, ...spec }, metadata),
      trigger(name, { relativeurl: `/${namespace}/${name}` }, metadata)
    ],

    call: (name: string, options = {}) => site.call(`/${namespace}/${name}`, options),

    /** The names of a function's pods, terminating ones too, as the API server has them. */
    specialized: async (name: string) => namesOf(await pods(`functionName=${name}`)),

    /** Waits until this many generic pods are ready. */
    warm: (count = 1) =>
      eventually(
        `${namespace} has ${count} warm pods`,
        async () => (await pods("managed=true,!functionUid")).filter(isReady).length >= count
      ),

    problems: async () => (await site.status()).problems.filter((problem) => problem.namespace === namespace),

    status: async (name: string) =>
      (await site.status()).functions.find((fn) => fn.namespace === namespace && fn.name === name)
  }
  return self
}

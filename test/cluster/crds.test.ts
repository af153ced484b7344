/** Our CRDs' rules, and our HTTPRoutes under the Gateway API's. No pod runs. */
import { readFileSync } from "node:fs"
import * as Layer from "effect/Layer"
import { expect, it, onTestFinished } from "vitest"
import { parse } from "yaml"
import { RouterCatalog } from "../../src/layers/kubernetes/catalog/KubernetesCatalog.js"
import { ExternalRoutes } from "../../src/layers/kubernetes/routes/ExternalRoutes.js"
import { Problems } from "../../src/services/Problems.js"
import { fissionFunction, ociPackage, trigger } from "../support/manifests.js"
import { startLayers, useNamespace } from "./support/inProcess.js"
import { apply, eventually, get, kubectl, ownCluster } from "./support/kubectl.js"

const contradictions = (metadata) => {
  const { spec, ...pkg } = ociPackage("p", { image: "registry.example/code" }, metadata)
  return [
    [{ ...pkg, spec: { ...spec, deployment: { ...spec.deployment, url: "http://a" } } }, "at most one of literal"],
    [trigger("t", { corsConfig: { allowOrigins: ["*"], allowCredentials: true } }, metadata), "allowCredentials"],
    [fissionFunction("f", { secrets: [{ name: "a" }, { name: "a" }] }, metadata), "Duplicate value"]
  ]
}

const withoutRules = (key, value) => (/^x-kubernetes-(validations|list-)/.test(key) ? undefined : value)

it("refuses contradictions, while those that were stored before the rules can be edited", async () => {
  const namespace = await useNamespace()
  // Copies in a group of their own, so that other tests keep their rules.
  const inCopy = (object, replacer?) =>
    JSON.parse(JSON.stringify(object, replacer).replaceAll("fission.io", `${namespace}.example`))
  const crds = ["packages", "httptriggers", "functions"].map((name) => {
    const crd = parse(readFileSync(`deploy/chart/crds/${name}.yaml`, "utf8"))
    const { kind, plural } = crd.spec.names
    const names = { kind, plural: `old${plural}`, singular: `old${kind.toLowerCase()}` }
    return { ...crd, metadata: { name: `${names.plural}.fission.io` }, spec: { ...crd.spec, names } }
  })
  const names = crds.map((crd) => inCopy(crd).metadata.name)
  onTestFinished(() => kubectl("delete", "crd", "--wait=false", ...names))
  await apply(inCopy(crds, withoutRules))
  await kubectl("wait", "--for=condition=Established", "crd", ...names)
  const stored = contradictions({ namespace }).map(([object]) => inCopy(object))
  await apply(stored)

  await apply(inCopy(crds))
  for (const [object, cause] of contradictions({ namespace, name: "new" })) {
    await expect(apply([object])).rejects.toThrow(cause)
    await eventually("the copy has the rule", () =>
      apply([inCopy(object)], "--dry-run=server").then(() => false, Boolean)
    )
  }
  await apply(stored.map((object) => ({ ...object, spec: { ...object.spec, edited: true } })))
  expect((await get(names.join(), "-n", namespace)).map(({ spec }) => spec.edited)).toEqual([true, true, true])
})

it("lets two managers each apply their own Secrets and ConfigMaps to a Function", async () => {
  const namespace = await useNamespace()
  const applyAs = (name, own) =>
    apply(
      [fissionFunction("f", { secrets: own, configmaps: own }, { namespace })],
      "--server-side",
      `--field-manager=${name}`
    )
  await applyAs("one", [{ name: "a" }, { name: "b" }])
  await applyAs("two", [{ name: "c" }])
  await applyAs("one", [{ name: "a" }])
  const left = [{ name: "a" }, { name: "c" }]
  expect((await get("function", "f", "-n", namespace)).spec).toMatchObject({ secrets: left, configmaps: left })
})

it.runIf(ownCluster)("keeps HTTPRoutes that the Gateway API accepts, and names the one that it refuses", async () => {
  await kubectl("apply", "--server-side", "-f", `${process.env.E2E_HOME}/httproutes.yaml`)
  await kubectl("wait", "--for=condition=Established", "crd", "httproutes.gateway.networking.k8s.io")
  const [own, namespace] = [await useNamespace(), await useNamespace()]
  const settings = { POD_NAMESPACE: own, FISSION_RESOURCE_NAMESPACES: namespace, GATEWAY_API_ENABLED: "true" }
  const problems = await startLayers(Layer.provide(ExternalRoutes, RouterCatalog), settings).runPromise(Problems)
  const gateway = { parentRefs: [{ name: "public", namespace: "infra", sectionName: "https", port: 443 }] }
  const exposed = (name, spec, config = {}) =>
    trigger(name, { ...spec, routeConfig: { provider: "gateway", gateway, ...config } }, { namespace })
  const untilPaths = (...paths) =>
    eventually(`the paths are ${paths}`, async () => {
      const routes = await get("httproutes", "-n", own)
      expect(routes.map(({ spec }) => spec.rules[0].matches[0].path.value).sort()).toEqual(paths)
      return true
    })

  await apply([
    exposed("exact", { relativeurl: "/é", corsConfig: { allowOrigins: ["*"] } }, { hostnames: ["*.a.example"] }),
    exposed("moved", { prefix: "/api" }, { path: "/v2" }),
    exposed("pattern", { relativeurl: "/u/{id}" }),
    exposed("bad", {}, { hostnames: ["Not A Host"] })
  ])
  await untilPaths("/%C3%A9", "/v2", "^/u/(?:[^/]+)$")
  await eventually("the bad one is named", () => problems.list().length > 0)
  expect(problems.list()).toMatchObject([{ name: "bad", message: expect.stringContaining("spec.hostnames[0]") }])
  await apply([exposed("moved", { relativeurl: "/one" }, { path: "/v3" })])
  await kubectl("delete", "httptrigger", "-n", namespace, "exact", "pattern")
  await untilPaths("/v3")
})

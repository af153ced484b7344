import { expect, it, onTestFinished } from "vitest"
import { startDev } from "../../support/dev.js"
import { environment, fissionFunction, ociPackage, trigger } from "../../support/manifests.js"
import { hasRegistry, LOGIN, pullSecret, startRegistry } from "../../support/registry.js"
import { until } from "../../support/until.js"

it.runIf(hasRegistry)("runs an OCI package, follows its digest, and warns of a bare tag", async () => {
  const registry = await startRegistry()
  onTestFinished(registry.stop)
  const push = (word) => registry.push("code:1", { "app/index.js": `module.exports = () => ({ body: "${word}" })` })
  const oci = { image: `${registry.host}/code:1`, subPath: "app", imagePullSecrets: [{ name: "pull" }] }
  const { digest } = await push("one")
  await push("two")
  const dev = await startDev({
    "specs/all.yaml": [
      environment("node", { poolsize: 1 }),
      pullSecret("pull", { [registry.host]: LOGIN }),
      fissionFunction("f", { package: { packageref: { name: "f" }, functionName: "index" } }),
      trigger("f")
    ],
    "specs/code.yaml": [ociPackage("f", { ...oci, digest })]
  })
  expect([(await dev.call("/f")).body, (await dev.status()).problems]).toEqual(["one", []])
  dev.write({ "specs/code.yaml": [ociPackage("f", oci)] })
  await until("the tag's image is served", async () => (await dev.call("/f")).body === "two")
  expect((await dev.status()).problems).toMatchObject([
    { severity: "warning", message: expect.stringContaining("has no digest") }
  ])
  expect(JSON.stringify(await dev.stop())).not.toContain(LOGIN.password)
})

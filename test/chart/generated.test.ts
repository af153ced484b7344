/** Parts of deploy/ that repeat the code, and must follow it. */
import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { parse } from "yaml"
import { PERMISSIONS } from "../../src/domain/kubernetes/permissions.js"
import { tempFolder } from "../support/folder.js"

const read = (...path) => readFileSync(join(...path), "utf8")
const contents = (folder) => Object.fromEntries(readdirSync(folder).map((name) => [name, read(folder, name)]))

it("has the CRDs that `npm run crds` writes", () => {
  const folder = tempFolder()
  execFileSync(process.execPath, ["scripts/crds.js", folder])
  expect(Object.keys(contents(join(folder, "chart/crds")))).toHaveLength(8)
  expect(contents("deploy/chart/crds")).toEqual(contents(join(folder, "chart/crds")))
  expect(read("deploy/packages-crd-fission-1.22.yaml")).toBe(read(folder, "packages-crd-fission-1.22.yaml"))
})

it("has the package's version", () => {
  const { version } = JSON.parse(read("package.json"))
  expect(parse(read("deploy/chart/Chart.yaml"))).toMatchObject({ version, appVersion: version })
})

it("offers the permissions that the executor knows", () => {
  const { pods } = JSON.parse(read("deploy/chart/values.schema.json")).properties
  expect(pods.properties.allow.items.enum).toEqual(PERMISSIONS)
})

it("sets only variables that are settings", async () => {
  const files = readdirSync("src/services/settings")
  const modules = await Promise.all(files.map((file) => import(`../../src/services/settings/${file.slice(0, -3)}.ts`)))
  const known = modules
    .flatMap(Object.values)
    .flatMap((group) => Object.values(group).map((setting) => setting?.variable))
  const set = ["_env", "_triggers"].flatMap((it) => read(`deploy/chart/templates/${it}.tpl`).match(/^[A-Z\d_]+(?=:)/gm))
  expect(set).toContain("EFFISSION_REVISION_KEY")
  // The AWS SDK reads these two itself.
  expect(set.filter((variable) => !known.includes(variable))).toEqual(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
})

it("repeats in defaults.yaml the defaults of values.yaml", () => {
  const [values, defaults] = ["values", "defaults"].map((name) => parse(read(`deploy/chart/${name}.yaml`)))
  expect(defaults).toEqual(Object.fromEntries(Object.keys(defaults).map((part) => [part, values[part]])))
})

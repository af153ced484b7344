import { beforeAll, describe, expect, it } from "vitest"
import { tempFolder, writeFiles } from "../support/folder.js"
import { zipOf } from "../support/zip.js"
import { fissionBuilds, fissionCli, imageOf, keepPackagesStatus, whyNoFission } from "./support/fission.js"
import { useInstallation, useTenant } from "./support/hooks.js"
import { eventually, images } from "./support/kubectl.js"

const codeOf = (text: string) => `module.exports = async () => ({ status: 200, body: "${text}" })`

/** Fills stderr, on which Fission's own builds hang, and leaves files that only root can read. */
const BUILD = `#!/bin/sh
set -e
seq 50000 >&2
echo "$GREETING as $(id -u)"
[ ! -e broken ]
cp -r "$SRC_PKG" "$DEPLOY_PKG"
chmod -R go= "$DEPLOY_PKG"
`

if (whyNoFission) it.skip(whyNoFission)

describe.each(fissionBuilds)("Fission's /builder and CLI, of $name", (build) => {
  const site = useInstallation("its-builder", { standalone: true, worker: { enabled: false } })
  if (!build.signs) beforeAll(keepPackagesStatus)

  it("build, update, rebuild and apply specs", async () => {
    const team = await useTenant(site, "its-builder")
    const folder = tempFolder()
    const pack = (text: string, more = {}) =>
      writeFiles(folder, { "src.zip": zipOf({ "main.js": codeOf(text), "build.sh": BUILD, ...more }) })
    const cli = fissionCli(build, site.name, folder)
    const fission = (line: string) => cli(...line.split(" "), "--namespace", team.name)
    const answers = (name: string, text: string) =>
      eventually(`${name} answers ${text}`, async () => (await team.call(name)).body === text, 60_000)
    const failures = (count: number) =>
      eventually(`${count} builds have failed`, async () => {
        return (
          (await team.get("events", "--field-selector=reason=BuildFailed,involvedObject.kind=Package")).length === count
        )
      })

    const builder = `--builder ${await imageOf(build, "builder")} --builder-env GREETING=hello`
    await fission(`env create --name node --image ${images.node} --poolsize 1 --version 3 ${builder}`)
    pack("one")
    await fission("package create --name app --env node --src src.zip --buildcmd ./build.sh")
    await fission("function create --name app --pkg app --entrypoint main")
    await fission(`route create --name app --function app --url /${team.name}/app`)
    await answers("app", "one")
    expect(await fission("package info --name app")).toMatch(/succeeded[^]*\n50000\nhello as 0\n/)

    if (build.signs) {
      const ip = await eventually("a builder is warm", async () => {
        const [{ status }] = await team.get("pods", "-l", "effission/build=warm")
        return (await fetch(`http://${status.podIP}:8001/healthz`)).ok && status.podIP
      })
      expect((await fetch(`http://${ip}:8001/`, { method: "POST", body: "{}" })).status).toBe(401)
    }

    pack("two", { broken: "" })
    await fission("package update --name app --src src.zip")
    await failures(1)
    await fission("package rebuild --name app")
    await failures(2)
    await answers("app", "one")
    pack("three")
    await fission("package update --name app --src src.zip")
    await answers("app", "three")

    await cli("spec", "init")
    await fission(`env create --spec --name second --image ${images.node} --poolsize 1 --version 3 ${builder}`)
    await fission(
      "function create --spec --name applied --env second --src src.zip --buildcmd ./build.sh --entrypoint main"
    )
    await fission(`route create --spec --name applied --function applied --url /${team.name}/applied`)
    for (const text of ["four", "five"]) {
      pack(text)
      await fission("spec apply --wait")
      await answers("applied", text)
    }
  })
})

import { beforeAll, describe, expect, it } from "vitest"
import { fissionFunction, sourcePackage, trigger } from "../support/manifests.js"
import { zipOf } from "../support/zip.js"
import { builderOf, loadBuilders } from "./support/builders.js"
import { useInstallation, useTenant } from "./support/hooks.js"
import { eventually, isReady, kubectl } from "./support/kubectl.js"
import { servePackages } from "./support/packageServer.js"

const languages = ["node", "python", "php"]
const site = useInstallation("builds", { standalone: true, worker: { enabled: false } })
beforeAll(() => loadBuilders(...languages))

const built = (team, name: string, environmentName: string, functionName: string, files, spec = {}) => {
  const metadata = { namespace: team.name }
  const environment = { name: environmentName, ...metadata }
  return [
    sourcePackage(name, zipOf(files), { environment, ...spec }, metadata),
    fissionFunction(name, { environment, package: { packageref: { name, ...metadata }, functionName } }, metadata),
    trigger(name, { relativeurl: `/${team.name}/${name}` }, metadata)
  ]
}

const logged = (team, name: string, text: string) =>
  eventually(`the log of ${name} has "${text}"`, async () => {
    const { status } = await team.get("package", name)
    return (status?.buildlog?.includes(text) || status?.buildstatus === "failed") && status
  })

const answers = (team, name: string, text: string) =>
  eventually(`${name} answers "${text}"`, async () => (await team.call(name)).body === text, 30_000)

describe("builds", () => {
  it("installs an npm, a pip and a Composer dependency, each by its lock file", async () => {
    const team = await useTenant(site, "installs")
    await team.apply(languages.map((language) => team.environment(language, builderOf(language))))
    const sources = await servePackages(team.name)
    await team.apply(languages.flatMap((it) => built(team, it, it, sources[it].functionName, sources[it].files)))
    for (const [language, tool] of Object.entries({ node: "npm", python: "pip", php: "Composer" })) {
      const { buildstatus, buildlog } = await logged(team, language, '"succeeded"')
      expect(buildstatus, buildlog).toBe("succeeded")
      await answers(team, language, `hello from ${tool}`)
    }

    // What Fission's tools wait for. The used pod has gone.
    await eventually("one warm builder is left", async () => {
      const pods = await team.get("pods", "-l", "envName=node,owner=buildermgr")
      return pods.length === 1 && isReady(pods[0]) && pods[0].metadata.labels["effission/build"] === "warm"
    })
    await eventually("its Service has a ready endpoint", async () =>
      (await team.get("endpointslices")).some(
        ({ metadata, endpoints }) => metadata.name.startsWith("node-") && endpoints?.some((it) => it.conditions.ready)
      )
    )
  })

  it("shows the log while it runs, survives the executor, and serves the last good code after a failure", async () => {
    const team = await useTenant(site, "rebuilds")
    const version = (text: string, script: string) => {
      const files = {
        "main.js": `module.exports = async () => ({ status: 200, body: "${text}" })`,
        "build.sh": `#!/bin/sh\n${script}\ncp -r "$SRC_PKG" "$DEPLOY_PKG"\n`
      }
      return built(team, "app", "node", "main", files, { buildcmd: "./build.sh" })
    }
    const restartExecutor = async () => kubectl("-n", site.name, "delete", "pod", await site.leader())

    const look = 'env; ls /var/run/secrets /tmp; touch /tmp/left-behind; echo "looked around"'
    await team.apply(team.environment("node", builderOf("node")), version("one", look))
    const first = await logged(team, "app", '"succeeded"')
    expect(first.buildlog).toMatch(/secrets: No such file[^]*looked around/)
    expect(first.buildlog).not.toMatch(/FISSION_\w*(KEY|SECRET)/)
    await answers(team, "app", "one")

    await team.apply(version("two", 'ls /tmp; echo "half way"; sleep 6; echo "no such library" >&2; exit 3'))
    const running = await logged(team, "app", "half way")
    expect(running.buildstatus).toBe("running")
    expect(running.buildlog).not.toContain("left-behind")
    await restartExecutor()
    const failed = await logged(team, "app", '"failed"')
    expect(failed.buildlog).toMatch(/no such library\n\.\/build\.sh exited with status 3\n$/)
    const podOf = ({ buildlog }) => /building in pod (\S+)/.exec(buildlog)[1]
    expect(podOf(failed)).not.toBe(podOf(running))

    // A cold start, by an executor that has only ever seen the build running or failed.
    await team.kubectl("delete", "pods", "-l", "functionName=app", "--grace-period=1")
    await answers(team, "app", "one")
    expect(await team.kubectl("get", "events", "--field-selector=reason=BuildFailed")).toContain("exited with status 3")
    await eventually(
      "no used builder is left",
      async () => (await team.get("pods", "-l", "effission/build,effission/build!=warm")).length === 0
    )
  })
})

/** From the chart and image of release 0.1, which scripts/release.sh builds. */
import { existsSync } from "node:fs"
import { join } from "node:path"
import { beforeAll, describe, expect, it } from "vitest"
import { hostnameIn, secret, witness } from "./support/functions.js"
import { useInstallation, useTenant } from "./support/hooks.js"
import { eventually, get, images, namesOf, ownCluster, run } from "./support/kubectl.js"
import { steadyCalls } from "./support/steady.js"

const release = join(process.env.E2E_HOME ?? "", "release-0.1")

describe.runIf(ownCluster && existsSync(release))("an installation of release 0.1", () => {
  const [repository, tag] = images.effission.split(":")
  beforeAll(() =>
    run("test/cluster/scripts/build.sh", [`${repository}:0.1`, "node", join(release, "deploy/Dockerfile"), release])
  )
  const values = { image: { tag: "0.1" }, router: { replicas: 2 }, executor: { replicas: 2 } }
  const site = useInstallation("upgrade", values, join(release, "deploy/chart"))

  it("is upgraded with unchanged values, fails no call, keeps its pod and gains no part", async () => {
    const team = await useTenant(site, "upgraded")
    const secrets = [{ namespace: team.name, name: "db" }]
    // Else a slot that is slow to leave an old router may rightly get the function a second pod.
    const steady = team.fn("steady", witness("one"), { secrets, concurrency: 1 })
    await team.apply(team.environment(), secret("old"), steady)
    await team.warm()
    const calls = await steadyCalls(team, "steady")
    const pods = async () => namesOf([...(await site.pods("router")), ...(await site.pods("executor"))])
    const before = await pods()

    const upgrade = [
      "upgrade",
      site.name,
      "deploy/chart",
      "-n",
      site.name,
      "--reuse-values",
      "--set",
      `image.tag=${tag}`
    ]
    await run("helm", [...upgrade, "--wait", "--timeout=150s"])
    await eventually("the old pods are gone", async () => (await pods()).every((name) => !before.includes(name)))
    await team.apply(team.fn("later", hostnameIn.node))
    await eventually("a cold start works", async () => (await team.call("later")).status === 200)

    const { failures, mostRunning, history } = await calls.stop()
    expect(failures).toEqual([])
    expect(mostRunning).toBe(1)
    expect(history("pod")).toHaveLength(1)
    expect(await team.specialized("steady")).toEqual(history("pod"))
    expect(namesOf(await get("deployments,pvc", "-n", site.name))).toEqual([
      `${site.name}-executor`,
      `${site.name}-router`
    ])
  })
})

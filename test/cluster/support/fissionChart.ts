/** Fission as its users have it: from its own chart and CRDs, in the namespace `fission`. */
import { join } from "node:path"
import { type Build, fissionBuilds, imageOf, whyNoFission } from "./fission.js"
import { createNamespace, deleteNamespace, kubectl, run } from "./kubectl.js"
import { provideVolume } from "./volumes.js"

const source = process.env.FISSION_SOURCE

/** The build that goes with the chart is the last that is named. */
export const chartBuild: Build = fissionBuilds.at(-1)

export const whyNoChart = whyNoFission ?? (source ? undefined : "FISSION_SOURCE names no checkout of Fission")

const imageValues = async (program: "fetcher" | "fission-bundle") => {
  const [repository, image, imageTag] = (await imageOf(chartBuild, program)).split(/[/:]/)
  return { repository, image, imageTag }
}

const useCrds = async (...from: ReadonlyArray<string>) => {
  await kubectl("apply", "--server-side", "--force-conflicts", ...from)
  await kubectl("replace", ...from)
}

export const installFission = async (defaultNamespace: string) => {
  const values = {
    ...(await imageValues("fission-bundle")),
    fetcher: await imageValues("fetcher"),
    analytics: false,
    gaTrackingID: "",
    // Its image is not among the build's programs.
    preUpgradeChecks: { enabled: false },
    routerServiceType: "ClusterIP",
    defaultNamespace
  }
  await useCrds("-k", join(source, "crds/v1"))
  await createNamespace("fission")
  await provideVolume("fission", "fission-storage-pvc")
  // This cluster checks who may set an owner, as few do, and the chart lacks that right.
  const inNamespace = ["fission-owners", "-n", defaultNamespace]
  const owners = "--resource=functions.fission.io/finalizers,environments.fission.io/finalizers"
  await kubectl("create", "role", ...inNamespace, "--verb=update", owners)
  await kubectl(
    "create",
    "rolebinding",
    ...inNamespace,
    "--role=fission-owners",
    "--group=system:serviceaccounts:fission"
  )
  const chart = join(source, "charts/fission-all")
  await run("helm", ["install", "fission", chart, "-n", "fission", "--wait", "--set-json", JSON.stringify(values)])
}

/** Its webhooks and CRDs would affect the other tests. */
export const uninstallFission = async () => {
  await run("helm", ["uninstall", "fission", "effission", "-n", "fission", "--ignore-not-found"])
  await deleteNamespace("fission")
  await useCrds("-f", "deploy/chart/crds")
}

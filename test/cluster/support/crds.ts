import { installation } from "./installation.js"
import { kubectl } from "./kubectl.js"
import { stopRelay } from "./network.js"

/** Runs before all files, so that none depends on another. The kinds come with the chart, and outlive its release. */
export const setup = async () => {
  const first = installation("first")
  try {
    await first.install()
  } finally {
    await Promise.all([first.uninstall(), stopRelay()])
  }
  await kubectl("wait", "--for=condition=Established", "crd", "functions.fission.io")
}

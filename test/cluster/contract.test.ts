import { beforeEach, describe } from "vitest"
import { contractSuite } from "../contract/suite.js"
import { inProcess } from "./support/inProcess.js"
import { ownCluster } from "./support/kubectl.js"

describe.runIf(ownCluster)("the contract", () => {
  let backend
  beforeEach(() => void (backend = inProcess()))
  contractSuite("Kubernetes", () => backend)
})

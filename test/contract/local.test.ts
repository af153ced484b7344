import { LocalWarmPools } from "../../src/layers/local/LocalWarmPools.js"
import { accepts } from "../../src/layers/local/pods/ports.js"
import { useInMemory } from "./inMemory.js"
import { contractSuite } from "./suite.js"

const objects = useInMemory(LocalWarmPools)

contractSuite("child processes", () => ({
  ...objects(),
  ask: async ({ address }) => (await fetch(`http://${address}/`)).text(),
  crash: ({ address }) => fetch(`http://${address}/?exit=1`).catch(() => {}),
  exists: ({ address }) => accepts(Number(address.split(":")[1]))
}))

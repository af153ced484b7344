import { NODE_IP } from "../../test/cluster/support/fission.js"
import { coldStarts } from "../support/coldStarts.js"
import { served } from "../support/contenders.js"
import { serveLargePackage } from "../support/largePackage.js"
import { atMost, size } from "../support/results.js"

export default async () => {
  const deployment = await serveLargePackage(NODE_IP)
  const { rows, share, memory, others } = await coldStarts(size(10, 3), (name, namespace) => {
    const code = { package: { packageref: { name, namespace }, functionName: "main" } }
    const [pkg, ...rest] = served(name, code, { namespace })
    return [{ ...pkg, spec: { ...pkg.spec, deployment } }, ...rest]
  })
  return { rows, targets: [...others.map((name) => atMost(`p50, ours ÷ ${name}`, share(name, 50), 0.5)), memory] }
}

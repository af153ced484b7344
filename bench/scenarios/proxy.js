import {
  baselines,
  dev,
  fastEnvironment,
  GO_PROXY,
  ONE_POD,
  onOneCore,
  served,
  split,
  writeSpecs
} from "../support/contenders.js"
import { answers, CONNECTIONS, saturate, warmUp } from "../support/load.js"
import { tempFolder } from "../support/processes.js"
import { atMost, inRounds, ratio, size } from "../support/results.js"

/** The default of one request a pod, so that slots really are scarce. */
const podEach = () =>
  served("hello", { concurrency: CONNECTIONS }, { annotations: { "effission/min-pods": `${CONNECTIONS}` } })

export default async () => {
  const folder = (manifests) => writeSpecs(tempFolder(), "specs", [fastEnvironment(), ...manifests])
  const options = { env: { FISSION_INTERNAL_AUTH_SECRET: "bench" } }
  const forms = {
    "effission, one process": await dev(folder(served("hello", ONE_POD))),
    "effission, split": await split(["--local", folder(served("hello", ONE_POD))], options),
    [`effission, split, ${CONNECTIONS} pods`]: await split(["--local", folder(podEach())], options)
  }
  const ours = Object.entries(forms).map(([name, form]) => onOneCore({ ...form, name, url: `${form.origin}/hello` }))
  for (const { url } of ours) await answers(url)
  const [{ address }] = (await ours[0].status()).functions[0].pods
  const contenders = [...(await baselines(address)), ...ours]

  for (const contender of contenders) await warmUp(contender)
  const rows = await inRounds(contenders, size(5, 1), (contender) => saturate(contender, size(3, 2)))
  const against = ({ name }) => atMost(`CPU, ${name} ÷ Go`, ratio(rows, "CPU µs/request", name, GO_PROXY), 1)
  return { rows, targets: ours.map(against) }
}

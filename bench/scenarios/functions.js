// What the executor pays for a router's reports: many functions, each with a pod and each called all the time.
import { fastEnvironment, ONE_POD, onOneCore, served, split, writeSpecs } from "../support/contenders.js"
import { answers, scriptFor, saturate, warmUp } from "../support/load.js"
import { tempFolder } from "../support/processes.js"
import { inRounds, size } from "../support/results.js"

const withFunctions = async (count) => {
  const names = Array.from({ length: count }, (_, index) => `f${index}`)
  const specs = [fastEnvironment(), ...names.flatMap((name) => served(name, ONE_POD))]
  const both = await split(["--local", writeSpecs(tempFolder(), "specs", specs)])
  await Promise.all(names.map((name) => answers(`${both.origin}/${name}`)))
  const script = scriptFor(names.map((name) => `/${name}`))
  return onOneCore({ ...both, name: `${count} functions`, url: both.origin, script })
}

export default async () => {
  const contenders = [await withFunctions(5), await withFunctions(size(500, 50))]
  for (const contender of contenders) for (let turn = 0; turn < 2; turn++) await warmUp(contender)
  const rows = await inRounds(contenders, size(3, 1), async (contender) => {
    const figures = await saturate(contender, 4)
    return { ...figures, "executor, % of a core": (figures["executor's part"] * figures["requests/s"]) / 10_000 }
  })
  return { rows, targets: [] }
}

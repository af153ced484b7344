import { trigger } from "../../test/support/manifests.js"
import { dev, fastEnvironment, ONE_POD, onOneCore, served, writeSpecs } from "../support/contenders.js"
import { answers, saturate, scriptFor, warmUp } from "../support/load.js"
import { tempFolder } from "../support/processes.js"
import { atMost, inRounds, ratio, size } from "../support/results.js"

const FILE_ROUTES = 100

/** Every second route is a template. All paths have one length, so that only their number differs. */
export const routeAt = (index) => {
  const [group, name] = [index % 100, index].map((number) => String(number).padStart(4, "0"))
  const stem = `/api/g${group}/r${name}`
  const relativeurl = index % 2 ? `${stem}/{id}` : `${stem}/all`
  return { path: `${stem}/all`, manifest: trigger(`r${name}`, { relativeurl, functionref: { name: "hello" } }) }
}

/** `dev` with this many routes to one function, and a load that takes them all in turn. */
export const withRoutes = async (count) => {
  const folder = writeSpecs(tempFolder(), "hello", [fastEnvironment(), ...served("hello", ONE_POD).slice(0, 2)])
  const routes = Array.from({ length: count }, (_, index) => routeAt(index))
  for (let from = 0; from < count; from += FILE_ROUTES) {
    const manifests = routes.slice(from, from + FILE_ROUTES).map(({ manifest }) => manifest)
    writeSpecs(folder, `routes-${from}`, manifests)
  }
  const router = await dev(folder)
  const url = router.origin + routes.at(-1).path
  await answers(url)
  // A stride that shares no factor with the count, so that neighbours in memory are not called together.
  const script = scriptFor(routes.map((_, index) => routes[(index * 7919) % count].path))
  return onOneCore({ ...router, name: `${count.toLocaleString("en-US")} routes`, folder, url, script })
}

export default async () => {
  const contenders = [await withRoutes(10), await withRoutes(10_000)]
  for (const contender of contenders) await warmUp(contender)
  const rows = await inRounds(contenders, size(7, 2), (contender) => saturate(contender, 3))
  return {
    rows,
    targets: [atMost("CPU, 10,000 ÷ 10", ratio(rows, "CPU µs/request", "10,000 routes", "10 routes"), 1.15)]
  }
}

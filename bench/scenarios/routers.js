// More routers than slots: each has callers, and at most two can serve them at a time.
import { effission, fastEnvironment, onOneCore, served, split, writeSpecs } from "../support/contenders.js"
import { answers, CONNECTIONS, warmUp, wrk } from "../support/load.js"
import { tempFolder } from "../support/processes.js"
import { atLeast, inRounds, ratio, size } from "../support/results.js"

const PODS = 2
const RATE = "requests/s"

const withRouters = async (name, count) => {
  const hello = served("hello", { concurrency: PODS }, { annotations: { "effission/min-pods": `${PODS}` } })
  const where = ["--local", writeSpecs(tempFolder(), "specs", [fastEnvironment(), ...hello])]
  const { executor, router } = await split(where)
  const routers = [router]
  while (routers.length < count) routers.push(await effission(["router", ...where, "--executor-url", executor.origin]))
  const urls = routers.map(({ origin }) => `${origin}/hello`)
  for (const url of urls) await answers(url)
  return onOneCore({ name, urls, pids: [executor, ...routers].map(({ pid }) => pid) })
}

const measure = async ({ urls }, seconds) => {
  const each = await Promise.all(urls.map((url) => wrk({ url, connections: CONNECTIONS / urls.length }, seconds)))
  const total = (key) => each.reduce((sum, figures) => sum + figures[key], 0)
  return {
    [RATE]: total("rate"),
    "least served router, requests/s": Math.min(...each.map(({ rate }) => rate)),
    failed: total("failed")
  }
}

export default async () => {
  const contenders = [await withRouters("1 router", 1), await withRouters("4 routers", 4)]
  // Each router has its own code to optimise.
  for (const contender of contenders) {
    for (const url of contender.urls) await warmUp({ url })
    await measure(contender, size(4, 1) * contender.urls.length)
  }
  const rows = await inRounds(contenders, size(5, 2), (contender) => measure(contender, 3))
  return { rows, targets: [atLeast("requests/s, 4 routers ÷ 1", ratio(rows, RATE, "4 routers", "1 router"), 0.8)] }
}

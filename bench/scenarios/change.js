// The router on real sockets, its Catalog edited in this process: no API server's and no file watch's delay counts.
import { setTimeout as sleep } from "node:timers/promises"
import { Effect, Layer, ManagedRuntime } from "effect"
import { tuneForCalls } from "../../src/cli/tuneForCalls.js"
import { serveRouter } from "../../src/http/router/serve.js"
import { CoreLive } from "../../src/layers/executor/core.js"
import { LocalWarmPools } from "../../src/layers/local/LocalWarmPools.js"
import { MemoryCatalog } from "../../src/layers/memory/MemoryCatalog.js"
import { MetricsLive } from "../../src/layers/observe/metrics/Metrics.js"
import { PodClientLive } from "../../src/layers/router/podClient/PodClient.js"
import { ProblemsLive } from "../../src/layers/observe/Problems.js"
import { RouterLive } from "../../src/layers/router/Router.js"
import { SoleLeader } from "../../src/layers/executor/SoleLeader.js"
import { CatalogEditor } from "../../src/services/CatalogEditor.js"
import { quietly } from "../../test/support/core.js"
import { trigger } from "../../test/support/manifests.js"
import { fastEnvironment, ONE_POD, served } from "../support/contenders.js"
import { answers, atFixedRate, call, timed, warmUp } from "../support/load.js"
import { atEnd, CORE, pin } from "../support/processes.js"
import { atMost, inRounds, percentile, show, size } from "../support/results.js"
import { routeAt } from "./routes.js"

const SECONDS = 2
const CHANGES_EACH_ROUND = 20

const everything = MetricsLive.pipe(
  Layer.provideMerge(RouterLive),
  Layer.provideMerge(Layer.merge(CoreLive, PodClientLive)),
  Layer.provideMerge(LocalWarmPools),
  Layer.provideMerge(Layer.mergeAll(MemoryCatalog, ProblemsLive, SoleLeader, Layer.scope)),
  Layer.provideMerge(quietly())
)

export default async () => {
  Effect.runSync(tuneForCalls)
  const runtime = ManagedRuntime.make(everything)
  atEnd(() => runtime.dispose())
  const apply = (...manifests) => runtime.runPromise(Effect.flatMap(CatalogEditor, ({ apply }) => apply(...manifests)))
  const routes = Array.from({ length: 10_000 }, (_, index) => routeAt(index).manifest)
  await apply(fastEnvironment(), ...served("hello", ONE_POD), ...routes)
  const origin = `http://127.0.0.1:${(await runtime.runPromise(serveRouter({ host: "127.0.0.1", port: 0 }))).port}`
  const url = `${origin}/hello`
  await answers(url)
  pin(process.pid, CORE.contender)
  await warmUp({ url })

  const all = []
  let changes = 0
  /** Moves one route, and gives the ms until a call to its new path has been answered. */
  const change = async () => {
    const old = routeAt((++changes * 7919) % routes.length)
    const relativeurl = `/moved/${changes}/{id}`
    const began = performance.now()
    await apply(trigger(old.manifest.metadata.name, { relativeurl, functionref: { name: "hello" } }))
    await timed(`${origin}/moved/${changes}/7`)
    const took = performance.now() - began
    if ((await call(origin + old.path)).status !== 404) throw new Error(`${old.path} is still served`)
    all.push(took)
    return took
  }

  const phases = [
    { name: "no change", count: 0 },
    { name: "ten changes a second", count: CHANGES_EACH_ROUND }
  ]
  const rows = await inRounds(phases, size(5, 1), async ({ count }) => {
    const traffic = atFixedRate(url, 1000, SECONDS)
    const times = []
    while (times.length < count) times.push(await sleep((SECONDS * 900) / count).then(change))
    const { latencies, failed } = await traffic
    return {
      ...(count > 0 && { "live, p50 ms": percentile(times, 50), "live, slowest ms": Math.max(...times) }),
      "traffic p99 ms": percentile(latencies, 99),
      "slowest call ms": Math.max(...latencies),
      failed
    }
  })
  const row = rows[phases[1].name]
  const [first, ...later] = all
  const targets = [
    atMost("slowest change after the first, ms", Math.max(...later), 50),
    atMost("calls that failed meanwhile", Math.max(...row.failed), 0)
  ]
  const note = `The first change took ${show(first)} ms.`
  return { rows, targets, note }
}

import { setTimeout as sleep } from "node:timers/promises"
import { environment } from "../../test/support/manifests.js"
import { isInstalled } from "../../test/support/interpreters.js"
import { until } from "../../test/support/until.js"
import { dev, HELLO, served, writeSpecs } from "../support/contenders.js"
import { call, timed } from "../support/load.js"
import { tempFolder } from "../support/processes.js"
import { atMost, inRounds, median, size } from "../support/results.js"

const ROUNDS = size(20, 3)

const code = {
  node: HELLO,
  python: 'def main():\n    return "Hello, world\\n"\n',
  php: '<?php function handler($context) { $context["response"]->getBody()->write("Hello, world\\n"); }'
}

/** Each sample is the first call of a new function, made when every pool is full. */
export default async () => {
  const languages = Object.keys(code).filter(isInstalled)
  const specs = languages.flatMap((name) => [
    environment(name),
    ...Array.from({ length: ROUNDS }, (_, round) =>
      served(`${name}-${round}`, { environment: { name } }, {}, code[name])
    ).flat()
  ])
  const { origin, admin } = await dev(writeSpecs(tempFolder(), "specs", specs))
  const full = async () =>
    (await call(`${admin}/metrics`)).body.match(/^effission_pool_ready_pods.* 3$/gm)?.length === languages.length

  const runtimes = languages.map((name) => ({ name }))
  const rows = await inRounds(runtimes, ROUNDS, async ({ name }, round) => {
    await until("every pool is full", full)
    await sleep(50)
    return { "cold start ms": await timed(`${origin}/${name}-${round}`) }
  })
  return { rows, targets: languages.map((name) => atMost(`p50, ${name}, ms`, median(rows[name]["cold start ms"]), 30)) }
}

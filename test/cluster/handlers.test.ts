import { expect, it } from "vitest"
import { runCommand } from "../support/command.js"
import { tempFolder } from "../support/folder.js"
import { fromSecret, secretOf, wordIn } from "../support/variables.js"
import { useInstallation, useTenant } from "./support/hooks.js"
import { eventually, run } from "./support/kubectl.js"

const site = useInstallation("handlers")

it("gives a rendered function its variables in each language, and follows their Secret", async () => {
  const team = await useTenant(site, "variables")
  const languages = Object.keys(wordIn)
  const env = [fromSecret("WORD", "db", "password")]
  const specs = [
    ...languages.flatMap((name) => [team.environment(name), ...team.fn(name, wordIn[name], { env }, name)]),
    ...team.fn("other", wordIn.node),
    ...team.fn("sly", wordIn.node, { env: [fromSecret("WORD", `${site.name}-keys`, "fetcherKey", true)] }),
    secretOf("db", { password: "first-hunter2" }, { namespace: team.name })
  ]
  const rendered = await runCommand(["render", tempFolder({ "specs/all.yaml": specs })])
  await run("kubectl", ["apply", "-f", "-"], rendered.stdout)
  await team.warm(3)
  const words = (...names) => Promise.all(names.map(async (name) => (await team.call(name)).body))
  expect(await words(...languages, "other", "sly")).toEqual([...languages.map(() => "first-hunter2"), "none", "none"])
  const others = await team.specialized("other")

  const [pod] = await team.specialized("node")
  expect(await team.kubectl("exec", pod, "-c", "node", "--", "ls", "-A", "/userfunc", "/secrets")).not.toMatch(
    /state|db/
  )
  const seen = [await team.get("pods"), await site.status(), await team.kubectl("logs", pod, "--all-containers")]
  expect(JSON.stringify(seen)).not.toContain("hunter2")

  await team.apply(secretOf("db", { password: "second" }))
  await eventually("the new value is served", async () => (await words(...languages)).every((it) => it === "second"))
  expect(await team.specialized("other")).toEqual(others)
})

it("keeps a pod for its work after a response, through an update and the function's deletion", async () => {
  const team = await useTenant(site, "work")
  const code = (version) => `module.exports = async ({ waitUntil }) => {
    const fs = require("node:fs"), { setTimeout: sleep } = require("node:timers/promises")
    waitUntil((async () => { while (!fs.existsSync("/userfunc/go")) await sleep(50) })())
    return { status: 202, body: { version: ${version}, pod: require("node:os").hostname() } }
  }`
  await team.apply(team.environment(), team.fn("job", code(1)))
  await team.warm()
  const { pod: first } = JSON.parse((await team.call("job")).body)
  // The first pod's fetcher has to start again to be asked, and the second's is still there.
  const inFetcher = () => team.kubectl("exec", first, "-c", "fetcher", "--", "ps", "-o", "comm")
  expect(await inFetcher()).toContain("node")
  await eventually("its fetcher has exited", async () => !(await inFetcher()).includes("node"))
  await team.apply(team.fn("job", code(2)))
  const second = await eventually("the new code serves", async () => {
    const body = JSON.parse((await team.call("job")).body)
    return body.version === 2 && body.pod
  })
  await team.kubectl("delete", "function", "job")
  // Longer than a drained pod's grace and a round of its preStop hook.
  await new Promise((resolve) => setTimeout(resolve, 8000))
  for (const pod of [first, second]) await team.kubectl("exec", pod, "-c", "node", "--", "touch", "/userfunc/go")
  await eventually("both pods are gone", async () => (await team.specialized("job")).length === 0, 20_000)
})

import { expect, it } from "vitest"
import { hostnameIn, quota } from "./support/functions.js"
import { useInstallation, useTenant } from "./support/hooks.js"
import { eventually } from "./support/kubectl.js"

const site = useInstallation("incident", { router: { replicas: 2 } })
const languages = Object.keys(hostnameIn)

const limit = async (team, pods) => {
  await team.apply(quota(pods))
  await eventually("the quota is in force", async () => (await team.get("quota", "tight")).status.used)
}

it.each([
  ["with no quota", undefined],
  ["under a quota with no room for a second pod of any", languages.length]
])("ten calls in each language use one pod, in a namespace labelled after the install, %s", async (_, pods) => {
  const team = await useTenant(site, "incident")
  if (pods !== undefined) await limit(team, pods)
  await team.apply(...languages.flatMap((it) => [team.environment(it), team.fn(it, hostnameIn[it], {}, it)]))
  await team.warm(languages.length)

  for (const language of languages) {
    const answers = []
    // A new connection each time, so that both routers get calls.
    for (let i = 0; i < 10; i++) answers.push(await team.call(language, { reset: true }))
    const specialized = await team.specialized(language)
    expect(specialized).toHaveLength(1)
    expect(answers.map(({ status, body }) => [status, body])).toEqual(Array(10).fill([200, specialized[0]]))
    await eventually("the slot is seen to be free", async () => (await team.status(language)).activeRequests === 0)
    expect(await team.status(language)).toMatchObject({ coldStarts: 1, waiting: 0 })
  }
})

it("names a full quota, and gives up an idle pod for a call that waits", async () => {
  const team = await useTenant(site, "quota")
  await limit(team, 1)
  await team.apply(team.environment(), team.fn("first", hostnameIn.node), team.fn("second", hostnameIn.node))
  await team.warm()
  expect((await team.call("first")).status).toBe(200)
  await eventually("the quota is reported", async () =>
    (await team.problems()).some(({ message }) => /tight/.test(message))
  )
  await eventually("there is an Event", async () =>
    (await team.get("events")).some(
      ({ involvedObject, message }) => involvedObject.kind === "Environment" && /tight/.test(message)
    )
  )

  for (const [name, other] of [
    ["second", "first"],
    ["first", "second"]
  ]) {
    const { status, body } = await team.call(name)
    expect([status, await team.specialized(name), await team.specialized(other)]).toEqual([200, [body], []])
  }
})

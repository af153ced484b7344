/** Changes and faults under steady calls, with two routers and two executors. */
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { hostnameIn, secret, witness } from "./support/functions.js"
import { useInstallation } from "./support/hooks.js"
import { eventually, images, isReady, kubectl, namesOf, ownCluster, unique } from "./support/kubectl.js"
import { call } from "./support/network.js"
import { apiServer, signalContainer } from "./support/node.js"
import { steadyCalls } from "./support/steady.js"
import { tenant } from "./support/tenant.js"

const site = useInstallation("steady", { router: { replicas: 2 }, executor: { replicas: 2 } })
const team = tenant(site, unique("e2e-steady-team"))

const environment = (value) =>
  team.environment("node", { runtime: { image: images.node, container: { env: [{ name: "FLAVOUR", value }] } } })
const fn = (name, version) => team.fn(name, witness(version), { secrets: [{ namespace: team.name, name: "db" }] })

beforeAll(async () => {
  await team.create()
  await team.enable()
  await team.apply(environment("old"), secret("old"))
  await team.warm()
})
afterAll(() => team.remove())

/** Runs the action under steady calls, and expects at most `failuresMax` of them to fail and none to overlap. */
const during = async (action, failuresMax = 0) => {
  const name = unique("steady")
  await team.apply(fn(name, "old"))
  onTestFinished(() => team.kubectl("delete", "httptrigger,function,package", name))
  await eventually("both routers have the route", async () => {
    const routers = (await site.pods("router")).map(({ status }) =>
      call(`http://${status.podIP}:8888/${team.name}/${name}`, { method: "PUT" })
    )
    return (await Promise.all(routers)).every(({ status }) => status === 405)
  })
  const calls = await steadyCalls(team, name)
  await action(calls, name)
  const seen = await calls.stop()
  expect(seen.failures.length > failuresMax ? seen.failures : []).toEqual([])
  expect(seen.mostRunning).toBe(1)
  const left = await eventually("the executor and the API server agree on the pods", async () => {
    const names = await team.specialized(name)
    const { pods } = await team.status(name)
    expect(pods.map((pod) => [pod.name, pod.state]).sort()).toEqual(names.map((pod) => [pod, "ready"]))
    return names
  })
  return { ...seen, pods: left }
}

const expectSamePod = ({ history, pods }) => expect([history("pod").length, pods]).toEqual([1, history("pod")])
const expectOneReplacement = ({ history, pods }) =>
  expect([history("pod").length, pods]).toEqual([2, history("pod").slice(1)])
/** A new leader withholds the slots of a router that it has not heard from, so it may start a pod besides. */
const expectPodKept = ({ history, pods }) => expect(pods).toContain(history("pod")[0])

/** Only a leading executor that is in touch with the API server can serve a function that did not exist before. */
const coldStartWorks = async () => {
  const name = unique("probe")
  await team.apply(team.fn(name, hostnameIn.node))
  await eventually("a new function is served", async () => (await team.call(name)).status === 200)
  await team.kubectl("delete", "httptrigger,function,package", name)
}

it("starts no pod for an edit of labels or annotations", async () => {
  const seen = await during(async (_, name) => {
    for (const object of [`function/${name}`, `package/${name}`, "environment/node", "secret/db"]) {
      await team.kubectl("annotate", object, "note=edited")
      await team.kubectl("label", object, "owner=someone")
    }
    await coldStartWorks()
  })
  expectSamePod(seen)
})

it.each([
  ["the Package", "version", (name) => fn(name, "new")],
  ["a Secret", "secret", () => secret("new")],
  ["the Environment", "flavour", () => environment("new")]
])("moves to the new revision after an update of %s, and never back", async (_, field, update) => {
  const seen = await during(async (calls, name) => {
    await team.apply(update(name))
    await calls.settled((answer) => answer[field] === "new")
  })
  expect(seen.history(field)).toEqual(["old", "new"])
  expectOneReplacement(seen)
})

it("keeps the same pods when every executor is restarted", async () => {
  const seen = await during(async () => {
    await kubectl("-n", site.name, "delete", "pods", "-l", "app.kubernetes.io/component=executor")
    await coldStartWorks()
  })
  expectSamePod(seen)
})

it("serves a warm function through both routers with no executor, and while helm takes it away and back", async () => {
  onTestFinished(() => site.upgrade())
  const seen = await during(async (_, name) => {
    await site.upgrade({ executor: { replicas: 0 } })
    await eventually("no executor is left", async () => (await site.pods("executor")).length === 0)
    // Past the grace, after which only the API server vouches for the pod.
    for (const end = Date.now() + 12_000; Date.now() < end;) {
      const options = { method: "POST", body: "x", reset: true, signal: AbortSignal.timeout(10_000) }
      expect((await team.call(name, options)).status).toBe(200)
    }
    await site.upgrade()
    await coldStartWorks()
  })
  expectPodKept(seen)
})

it("has the process's metrics on the standby too", async () => {
  const leader = await site.leader()
  const standby = namesOf(await site.pods("executor")).find((name) => name !== leader)
  const scrape = await kubectl("get", "--raw", `/api/v1/namespaces/${site.name}/pods/${standby}:8080/proxy/metrics`)
  expect(scrape).toMatch(/^process_resident_memory_bytes \d+$/m)
})

it.runIf(ownCluster)("fails over when the leader freezes, and the old leader steps down", async () => {
  const seen = await during(async () => {
    const frozen = await site.leader()
    await signalContainer(site.name, frozen, "executor", "STOP")
    try {
      await coldStartWorks()
    } finally {
      await signalContainer(site.name, frozen, "executor", "CONT")
    }
    await eventually("both are ready again", async () => {
      const pods = await site.pods("executor")
      const old = pods.find(({ metadata }) => metadata.name === frozen)
      return old.status.containerStatuses[0].restartCount > 0 && pods.every(isReady)
    })
    expect(await site.leader()).not.toBe(frozen)
  })
  expectPodKept(seen)
})

it.runIf(ownCluster)("resumes cold starts after the leader is killed", async () => {
  const seen = await during(async () => {
    await signalContainer(site.name, await site.leader(), "executor")
    await coldStartWorks()
  })
  expectPodKept(seen)
})

it("rolls the routers and the executors with helm upgrade, and keeps the generated secrets", async () => {
  const secrets = () => kubectl("-n", site.name, "get", "secret", `${site.name}-internal`, "-o", "jsonpath={.data}")
  const pods = async () => namesOf([...(await site.pods("router")), ...(await site.pods("executor"))])
  const [secretsBefore, podsBefore] = [await secrets(), await pods()]
  const seen = await during(async () => {
    const changed = { podAnnotations: { rolled: "yes" } }
    await site.upgrade({ router: changed, executor: changed })
    await eventually("the old pods are gone", async () => (await pods()).every((name) => !podsBefore.includes(name)))
    await coldStartWorks()
  })
  expectPodKept(seen)
  expect(await secrets()).toBe(secretsBefore)
})

it.runIf(ownCluster)("replaces a pod whose runtime container is killed, losing at most the call in it", async () => {
  const seen = await during(async (calls) => {
    const killed = calls.pod()
    await signalContainer(team.name, killed, "node")
    await calls.settled(({ pod }) => pod !== killed)
  }, 1)
  expectOneReplacement(seen)
  expect(seen.failures.filter(({ status }) => status !== 502)).toEqual([])
})

it("replaces a pod that is force-deleted, losing at most the call in it", async () => {
  const seen = await during(async (calls) => {
    const deleted = calls.pod()
    await team.kubectl("delete", "pod", deleted, "--force", "--grace-period=0")
    await calls.settled(({ pod }) => pod !== deleted)
  }, 1)
  expectOneReplacement(seen)
  expect(seen.failures.filter(({ status }) => status !== 502)).toEqual([])
})

// Last of all: Kubernetes' own parts, kube-proxy and DNS among them, may lag for half a minute afterwards.
it.runIf(ownCluster)("serves while the API server is down, and sees changes after it is back", async () => {
  onTestFinished(() => apiServer("start"))
  const seen = await during(async (calls) => {
    await apiServer("stop")
    // Longer than the Lease lasts, so the leader must carry on without it.
    const back = Date.now() + 16_000
    while (Date.now() < back) await calls.settled()
    await apiServer("start")
    await coldStartWorks()
  })
  expectSamePod(seen)
})

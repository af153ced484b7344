import { once } from "node:events"
import { connect } from "node:net"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { describe, expect, it, onTestFinished } from "vitest"
import { podViewOf } from "../../src/domain/kubernetes/podView.js"
import { ExternalRoutes } from "../../src/layers/kubernetes/routes/ExternalRoutes.js"
import { KubeApi } from "../../src/layers/kubernetes/client/KubeApi.js"
import { RouterCatalog } from "../../src/layers/kubernetes/catalog/KubernetesCatalog.js"
import { KubernetesPodVerifier } from "../../src/layers/kubernetes/poolmgr/KubernetesPodVerifier.js"
import { LeaseLeadership, Tenure } from "../../src/layers/kubernetes/leader/LeaseLeadership.js"
import { writeClaim } from "../../src/layers/kubernetes/poolmgr/claimWrites.js"
import { Executor } from "../../src/services/Executor.js"
import { Leadership } from "../../src/services/Leadership.js"
import { Namespaces } from "../../src/services/Namespaces.js"
import { PodVerifier } from "../../src/services/PodVerifier.js"
import { PoolView } from "../../src/services/PoolView.js"
import { Problems } from "../../src/services/Problems.js"
import { environment, trigger } from "../support/manifests.js"
import { quota } from "./support/functions.js"
import { inProcess, startLayers, useNamespace } from "./support/inProcess.js"
import { apply, eventually, get, images, isReady, kubectl, namesOf, ownCluster } from "./support/kubectl.js"
import { call } from "./support/network.js"
import { code, stage } from "./support/stage.js"

const podsOf = (namespace: string, selector = "executorType=poolmgr") => get("pods", "-n", namespace, "-l", selector)

/** Other tests' namespaces are problems too, since this executor does not serve them. */
const problemsIn = (problems, team) => problems.list().filter(({ namespace }) => namespace === team.namespace)

describe.runIf(ownCluster)("pools", () => {
  it("adopts a specialized pod after a restart, deletes a half-specialized one, and rolls nothing", async () => {
    const backend = inProcess()
    const team = await stage(backend)
    const { pod } = await team.call()
    const progress = { timed: () => {}, blocked: () => {}, makeRoom: () => false }
    const half = await team.run(team.pools.claim(team.blueprint(), progress))
    await eventually("both are claimed", async () => (await podsOf(team.namespace, "managed=false")).length === 2)
    await eventually("the pool is full", () => team.pool().ready === 1)
    const [{ metadata }] = await get("deployments", "-n", team.namespace)
    await backend.runtime.dispose()

    backend.start()
    const [namespaces, view] = await team.run(Effect.all([Namespaces, PoolView]))
    await team.run(namespaces.synced)
    expect(view.functions()).toMatchObject([{ name: "f", pods: [{ name: pod.name, state: "ready" }] }])
    expect(await backend.ask(pod)).toBe("one")
    await team.untilGone(half)
    expect((await get("deployments", "-n", team.namespace))[0].metadata.generation).toBe(metadata.generation)
    const [kept] = await podsOf(team.namespace, "functionName=f").then((pods) => pods.filter(isReady))
    expect(kept.metadata.ownerReferences).toMatchObject([{ kind: "Function", name: "f" }])
  })

  it("goes on draining a pod after a restart", async () => {
    const backend = inProcess()
    const team = await stage(backend, { spec: { requestsPerPod: 2 } })
    const running = Effect.flatMap(Executor, ({ acquire }) => acquire(team.blueprint().fn.metadata))
    const { pod } = await team.run(Effect.flatMap(Scope.make(), (never) => Scope.extend(running, never)))
    await team.run(team.withLease((lease) => Effect.sync(() => lease.report("vanished"))))
    await eventually("it is recorded", async () =>
      (await podsOf(team.namespace)).some(({ metadata }) => metadata.annotations?.["effission/draining"])
    )
    await backend.runtime.dispose()

    backend.start()
    const [namespaces, view] = await team.run(Effect.all([Namespaces, PoolView]))
    await team.run(namespaces.synced)
    expect(view.functions()).toMatchObject([{ pods: [{ name: pod.name, state: "draining" }] }])
    await team.untilGone(pod)
  })

  it("serves from a pod that runs as root, and names the policy that denies a claim", async () => {
    const backend = inProcess()
    const team = await stage(backend, { poolsize: 0 })
    const { namespace } = team
    const runtime = { image: images.node, podspec: { securityContext: { runAsUser: 0 } } }
    await team.apply(environment("node", { poolsize: 1, runtime }, { namespace }))
    const { pod, said } = await team.call()
    expect(said).toBe("one")

    const common = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name: namespace } }
    const matchConstraints = {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
      resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["UPDATE"], resources: ["pods"] }]
    }
    const validations = [
      { expression: "object.metadata.labels == oldObject.metadata.labels", message: "labels are fixed" }
    ]
    const policy = [
      { ...common, kind: "ValidatingAdmissionPolicy", spec: { matchConstraints, validations } },
      {
        ...common,
        kind: "ValidatingAdmissionPolicyBinding",
        spec: { policyName: namespace, validationActions: ["Deny"] }
      }
    ]
    await apply(policy)
    onTestFinished(() => backend.remove(policy))
    await eventually("the policy is in force", () =>
      kubectl("label", "pod", "-n", namespace, pod.name, "a=b", "--dry-run=server").then(
        () => false,
        () => true
      )
    )
    await team.apply(team.manifests.package(code.saying("two")))
    await expect(team.call()).rejects.toThrow(/cannot be claimed: .*labels are fixed/)
  })

  it("reports a runtime that keeps crashing as one problem, with its exit code and log", async () => {
    const team = await stage(inProcess(), { poolsize: 0 })
    const crash = 'console.error("no such module at", Date.now()); process.exit(3)'
    await team.apply(team.manifests.environment(1, { name: "node", command: ["node", "-e", crash] }))
    const problems = await team.run(Problems)
    const first = await eventually("it is a problem", () => problemsIn(problems, team)[0])
    expect(first.message).toMatch(/exited with code 3. Its log ends:\nno such module at \d+$/)
    const seen = new Set()
    await eventually("it has restarted twice", async () => {
      seen.add(problemsIn(problems, team)[0]?.message)
      const [{ status }] = await podsOf(team.namespace)
      return status.containerStatuses.some(({ restartCount }) => restartCount >= 2)
    })
    expect([
      [...seen],
      await get("events", "-n", team.namespace, "--field-selector", "reason=PoolFailed")
    ]).toMatchObject([[first.message], [{}]])
  })

  it("lets only one of two executors claim a pod, and verifies it until it is deleted", async () => {
    const backend = inProcess()
    const team = await stage(backend)
    const view = podViewOf(await eventually("a pod", async () => (await podsOf(team.namespace)).find(isReady)))
    await backend.runtime.dispose()

    const runtime = startLayers(KubernetesPodVerifier, {})
    const [api, verifier] = await runtime.runPromise(Effect.all([KubeApi, PodVerifier]))
    const claimFor = (name) => writeClaim(api, view, { metadata: { name, namespace: team.namespace, uid: name } })
    const outcomes = await runtime.runPromise(Effect.forEach(["a", "b"], claimFor, { concurrency: 2 }))
    expect(outcomes.sort()).toEqual([false, true])

    const pod = { ...view, address: `${view.ip}:8888` }
    const check = (changes = {}) => runtime.runPromise(verifier.check({ ...pod, ...changes }))
    expect([await check(), await check({ uid: "another" }), await check({ address: "10.0.0.0:8888" })]).toEqual([
      "alive",
      "gone",
      "gone"
    ])
    await kubectl("delete", "pod", "-n", team.namespace, view.name, "--wait=false")
    expect(await check()).toBe("gone")
  })

  it("shrinks another pool for a call when generic pods fill the quota, and restores it", async () => {
    const backend = inProcess()
    const team = await stage(backend, { poolsize: 0 })
    const { namespace } = team
    await team.apply(environment("other", { poolsize: 2, runtime: { image: images.node } }, { namespace }))
    await eventually("the pool is full", async () => (await podsOf(namespace)).filter(isReady).length === 2)
    await apply([quota(2)], "-n", namespace)
    await eventually(
      "the quota counts",
      async () => (await get("quota", "-n", namespace))[0].status?.used?.pods === "2"
    )

    expect((await team.call()).said).toBe("one")
    const problems = await team.run(Problems)
    await eventually("the other pool says why it is short", () =>
      problems.list().some(({ name, message }) => name === "other" && message.includes("exceeded quota: tight"))
    )
    await backend.remove([team.manifests.fn()])
    await eventually("it refills", async () => (await podsOf(namespace, "environmentName=other")).length === 2)
    await eventually("the problem is withdrawn", () => problemsIn(problems, team).length === 0)
  })

  it("lets a busy pod outlive a deletion from outside, and ends it as soon as it has drained", async () => {
    const backend = inProcess()
    const source = `module.exports = async ({ request }) => {
      await new Promise((resolve) => setTimeout(resolve, Number(request.query.ms ?? 0)))
      return { status: 200, body: "done" }
    }`
    const team = await stage(backend, { source })
    let idle
    const survive = async (pod) => {
      const [host, port] = pod.address.split(":")
      idle = connect(Number(port), host).on("error", () => {})
      onTestFinished(() => void idle.destroy())
      idle.write("GET / HTTP/1.1\r\nHost: pod\r\n\r\n")
      await once(idle, "data")
      const slow = call(`http://${pod.address}/?ms=9000`)
      await kubectl("delete", "pod", "-n", pod.namespace, pod.name, "--wait=false")
      expect((await team.call()).pod.uid).not.toBe(pod.uid)
      expect([(await slow).body, idle.closed]).toEqual(["done", false])
      return pod
    }
    const { name } = await team.run(team.withLease(({ pod }) => Effect.promise(() => survive(pod))))
    await eventually("it is gone", async () => !namesOf(await podsOf(team.namespace)).includes(name), 40_000)
    await eventually("its runtime has ended, though a connection idles", () => idle.closed, 20_000)
  })

  it("rolls away generic pods whose runtime ignores SIGTERM", async () => {
    const backend = inProcess()
    const team = await stage(backend)
    const listen = 'process.on("SIGTERM", () => {}); require("node:http").createServer().listen(8888)'
    await team.apply(team.manifests.environment(1, { name: "node", command: ["node", "-e", listen] }))
    await eventually("it is ready", () => team.pool().ready === 1)
    const before = namesOf(await podsOf(team.namespace))
    // Only a kubelet that is done with starting the pod acts on the first deletion before it hears of ours.
    await eventually("it has settled", async () =>
      (await podsOf(team.namespace)).some(
        (pod) => isReady(pod) && Date.now() - Date.parse(pod.status.startTime) > 6_000
      )
    )
    await team.apply(team.manifests.environment(0))
    const gone = async () => !namesOf(await podsOf(team.namespace)).some((name) => before.includes(name))
    await eventually("it is gone", gone, 40_000)
  })
})

it("passes the Lease on, with rising epochs, and ends a leader that finds it taken", async () => {
  const namespace = await useNamespace()
  const start = () => startLayers(LeaseLeadership, { POD_NAMESPACE: namespace, EFFISSION_LEASE_DURATION: "6s" })
  const [first, second] = [start(), start()]
  const one = await first.runPromise(Leadership)
  const standing = second.runPromise(Leadership)
  await first.dispose()
  const two = await standing
  expect(two.epoch).toBeGreaterThan(one.epoch)

  const lease = ["-n", namespace, "lease", "effission-executor"]
  await kubectl("delete", ...lease)
  const restored = await eventually("the leader restores its Lease", () => get(...lease))
  expect(restored.metadata.annotations["effission/epoch"]).toBe(String(two.epoch))

  await kubectl("patch", ...lease, "-p", JSON.stringify({ spec: { holderIdentity: "rival" } }))
  const { lost } = await second.runPromise(Tenure)
  expect((await second.runPromise(Effect.flip(lost))).message).toContain("rival")
})

it("keeps an Ingress for each trigger that asks, and removes one whose trigger went while it was down", async () => {
  const [own, a, b] = [await useNamespace(), await useNamespace(), await useNamespace()]
  const start = async () => {
    const settings = { POD_NAMESPACE: own, FISSION_RESOURCE_NAMESPACES: `${a},${b}` }
    const runtime = startLayers(Layer.provide(ExternalRoutes, RouterCatalog), settings)
    return { runtime, problems: await runtime.runPromise(Problems) }
  }
  const asking = (namespace, ingressconfig, name = "web") =>
    trigger(name, { createingress: true, ingressconfig }, { namespace })
  const untilHosts = (...hosts) =>
    eventually(`the hosts are ${hosts}`, async () => {
      expect((await get("ingresses", "-n", own)).map(({ spec }) => spec.rules[0].host).sort()).toEqual(hosts)
      return true
    })

  const { runtime, problems } = await start()
  await apply([
    asking(a, { host: "a.example", path: "/a", tls: "cert" }),
    asking(b, { host: "b.example", path: "/b" }),
    asking(b, { host: "Not A Host", path: "/" }, "bad"),
    trigger("plain", {}, { namespace: a })
  ])
  await untilHosts("a.example", "b.example")
  await eventually("the bad one is named", () => problems.list().some(({ name }) => name === "bad"))
  await apply([asking(b, { host: "c.example", path: "/b" })])
  await untilHosts("a.example", "c.example")
  await kubectl("delete", "ingresses", "-n", own, "--all")
  await untilHosts("a.example", "c.example")

  await runtime.dispose()
  await kubectl("delete", "httptrigger", "-n", a, "web")
  await start()
  await untilHosts("c.example")
})

/** These objects are on clusters. Never edit them: a new format gets a new fixture beside this one. */
import { Either, Option } from "effect"
import { expect, it } from "vitest"
import { decodeObject } from "../../src/domain/objects/decode.js"
import { deploymentViewOf } from "../../src/domain/kubernetes/deploymentView.js"
import * as stored from "../../src/domain/kubernetes/labels.js"
import { podViewOf } from "../../src/domain/kubernetes/podView.js"
import { planPool } from "../../src/domain/kubernetes/poolManifests.js"
import { environment } from "../support/manifests.js"

const selector = { "effission/installation": "effission", "effission/pool": "effission-node-f2472b10", managed: "true" }

const pod = {
  metadata: {
    namespace: "team",
    name: "effission-node-f2472b10-76b5bb8588-bwrhb",
    uid: "pod-uid",
    resourceVersion: "7",
    labels: {
      "effission/installation": "effission",
      "effission/format": "1",
      "effission/pool": "effission-node-f2472b10",
      executorType: "poolmgr",
      environmentName: "node",
      environmentNamespace: "team",
      managed: "false",
      functionName: "hello",
      functionNamespace: "team",
      functionUid: "function-uid"
    },
    annotations: {
      "effission/specialized": '{"function":"hello","revision":"r1","parts":{"Package team/hello":"p1"},"restarts":2}'
    }
  }
}

const fn = { namespace: "team", name: "hello", uid: "function-uid" }
const revision = { id: "r1", parts: { "Package team/hello": "p1" } }

it("reads a pod of format 1", () => {
  expect(podViewOf(pod)).toMatchObject({
    pool: "effission-node-f2472b10",
    generic: false,
    specialized: Option.some({ fn, revision, restarts: 2 })
  })
})

const pool = {
  metadata: {
    name: "effission-node-f2472b10",
    labels: {
      ...selector,
      "effission/format": "1",
      executorType: "poolmgr",
      environmentName: "node",
      environmentNamespace: "team"
    },
    annotations: { "effission/applied": "d822a34e4576db12436b" }
  },
  spec: { replicas: 3, selector: { matchLabels: selector } }
}

it("reads a pool of format 1", () => {
  expect(deploymentViewOf(pool)).toMatchObject({
    installation: "effission",
    applied: "d822a34e4576db12436b",
    replicas: 3
  })
})

// A Deployment's selector cannot change, and another name would leave the old pool running.
it("updates a pool of format 1 in place", () => {
  const manifest = environment("node", {}, { namespace: "team", uid: "environment-uid" })
  const fetcher = { image: "fetcher", pullPolicy: "Never", resources: {}, isOurs: true, hasKeys: true }
  const options = { installation: "effission", permissions: [], fetcher, podSpecPatch: {}, keysDigest: "" }
  const { object } = Either.getOrThrow(decodeObject("Environment", manifest))
  const { name, labels } = pool.metadata
  expect(Either.getOrThrow(planPool(object, options)).deployment(3)).toMatchObject({
    metadata: { name, labels },
    spec: pool.spec
  })
})

it("writes format 1", () => {
  const labels = {
    ...stored.poolLabels("effission", { namespace: "team", name: "node" }),
    ...stored.functionLabels(fn),
    [stored.Label.managed]: "false"
  }
  expect([labels, stored.specializedAnnotations(fn, revision, 2)]).toEqual([
    pod.metadata.labels,
    pod.metadata.annotations
  ])
  expect(stored.poolSelector("effission", "node")).toEqual(selector)
  expect([stored.fetcherName, stored.keysName, stored.leaseName].map((nameOf) => nameOf("effission"))).toEqual([
    "effission-fetcher",
    "effission-keys",
    "effission-executor"
  ])
  expect(stored.ingressName("effission", fn)).toBe("effission-hello-c7d6cb31")
  expect([stored.Label.template, stored.Label.spare, stored.Annotation.applied, stored.Annotation.epoch]).toEqual([
    "effission/template",
    "effission/spare",
    "effission/applied",
    "effission/epoch"
  ])
})

it.each([
  ["a later format", { "effission/format": "2" }, pod.metadata.annotations],
  ["no record", {}, {}],
  ["a damaged record", {}, { "effission/specialized": '{"function":' }]
])("does not adopt a pod with %s", (_name, labels, annotations) => {
  expect(stored.specializedOf("team", { ...pod.metadata.labels, ...labels }, annotations)).toEqual(Option.none())
})

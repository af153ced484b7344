import { Either } from "effect"
import fc from "fast-check"
import { describe, expect, it } from "vitest"
import { decodeObject } from "../../../src/domain/objects/decode.js"
import { ingressSpec } from "../../../src/domain/ingress/ingress.js"
import { PERMISSIONS } from "../../../src/domain/kubernetes/permissions.js"
import { labelValue, poolName } from "../../../src/domain/kubernetes/labels.js"
import { droppedFields } from "../../../src/domain/kubernetes/merge.js"
import { poolPodSpec } from "../../../src/domain/kubernetes/podSpec.js"
import { planPool } from "../../../src/domain/kubernetes/poolManifests.js"
import { environment, trigger } from "../../support/manifests.js"

const options = {
  installation: "effission",
  permissions: [],
  runtimePullPolicy: "IfNotPresent",
  fetcher: { image: "fetcher", pullPolicy: "Never", resources: {}, isOurs: true, hasKeys: true },
  podSpecPatch: {},
  ownerless: false,
  keysDigest: ""
}
const decoded = (manifest) => Either.getOrThrow(decodeObject(manifest.kind, manifest)).object
const environmentWith = (runtime = {}, spec = {}, metadata = {}, name = "node") =>
  decoded(environment(name, { runtime: { image: "node:22", ...runtime }, ...spec }, { uid: "u1", ...metadata }))
const specOf = (runtime, more = {}, spec = {}) =>
  Either.merge(poolPodSpec(environmentWith(runtime, spec), { ...options, ...more }))

describe("the pod", () => {
  it("takes a proxy for the fetcher from the operator", () => {
    const proxy = { name: "HTTPS_PROXY", value: "http://proxy.example" }
    const { containers } = specOf({}, { podSpecPatch: { containers: [{ name: "fetcher", env: [proxy] }] } })
    expect(containers[1]).toMatchObject({ image: "fetcher", env: expect.arrayContaining([proxy]) })
  })

  it("gives the token and the keys to the fetcher alone", () => {
    const { containers, automountServiceAccountToken } = specOf({})
    expect([containers.map(({ name }) => name), automountServiceAccountToken]).toEqual([["node", "fetcher"], false])
    const secrets = containers.map((container) => JSON.stringify(container).match(/effission-(token|keys)/g)?.length)
    expect(secrets).toEqual([undefined, 4])
  })

  it("gives another's fetcher the namespace's key as its master secret, which Fission 1.23 to 1.26 check", () => {
    const [, { env, lifecycle }] = specOf({}, { fetcher: { ...options.fetcher, isOurs: false } }).containers
    expect(env.map(({ name, valueFrom }) => [name, valueFrom.secretKeyRef.key])).toEqual([
      ["FISSION_INTERNAL_AUTH_SECRET", "fetcherKey"],
      ["FISSION_INTERNAL_AUTH_SECRET_OLD", "fetcherKeyOld"],
      ["FISSION_STORAGE_KEY", "storageKey"]
    ])
    expect(lifecycle).toBeUndefined()
  })

  const runAs = (runAsUser) => ({ securityContext: { runAsUser } })
  it.each([
    [runAs(0), {}, 10001],
    [{}, runAs(0), 10001],
    [runAs(0), { containers: [{ name: "fetcher", ...runAs(7) }] }, 7],
    [runAs(1000), {}, undefined]
  ])("with %j over the operator's %j, names the fetcher's user as %s", (podspec, podSpecPatch, user) => {
    const { containers } = specOf({ podspec }, { podSpecPatch })
    expect(containers.map(({ securityContext }) => securityContext?.runAsUser)).toEqual([undefined, user])
  })

  it("lists once a pull secret that several name", () => {
    const imagePullSecrets = [{ name: "registry" }]
    const spec = specOf(
      { podspec: { imagePullSecrets } },
      { podSpecPatch: { imagePullSecrets } },
      { imagepullsecret: "registry" }
    )
    expect(spec.imagePullSecrets).toEqual(imagePullSecrets)
  })

  it("is unchanged by the empty container and pod spec that Fission's CLI writes", () => {
    const container = { name: "node", image: "", resources: {}, env: null }
    expect(specOf({ container, podspec: { containers: [container], nodeName: "" } })).toEqual(specOf({}))
  })

  it.each([
    [undefined, 360],
    [5, 5]
  ])("has for a terminationGracePeriod of %s a grace of %i", (terminationGracePeriod, seconds) => {
    expect(specOf({}, {}, { terminationGracePeriod }).terminationGracePeriodSeconds).toBe(seconds)
  })

  it.each(["fetcher", "node.js", "n".repeat(64)])("has a valid container for the Environment %s", (name) => {
    expect(Either.getOrThrow(poolPodSpec(environmentWith({}, {}, {}, name), options)).containers[0].name).toBe(
      "runtime"
    )
  })
})

describe("merging", () => {
  it("appends lists, merges maps and overrides values, in the order container, operator, pod spec", () => {
    const layer = (word, limits) => ({ name: "node", args: [word], workingDir: `/${word}`, resources: { limits } })
    const spec = specOf(
      {
        container: layer("container", { cpu: "1" }),
        podspec: {
          containers: [{ name: "sidecar", image: "proxy" }, layer("podspec", { cpu: "3" })],
          tolerations: [{ key: "b" }],
          nodeSelector: { pool: "mine", zone: "z" },
          securityContext: { runAsUser: 7 },
          imagePullSecrets: [{ name: "extra" }]
        }
      },
      {
        podSpecPatch: {
          containers: [layer("operator", { memory: "1Gi" })],
          tolerations: [{ key: "a" }],
          nodeSelector: { pool: "functions" },
          securityContext: { fsGroup: 1 },
          imagePullSecrets: [{ name: "operators" }]
        }
      },
      { imagepullsecret: "own" }
    )
    expect(spec).toMatchObject({
      containers: [
        {
          args: ["container", "operator", "podspec"],
          workingDir: "/podspec",
          resources: { limits: { cpu: "3", memory: "1Gi" } }
        },
        { name: "fetcher" },
        { name: "sidecar" }
      ],
      tolerations: [{ key: "a" }, { key: "b" }],
      nodeSelector: { pool: "functions", zone: "z" },
      imagePullSecrets: [{ name: "operators" }, { name: "own" }, { name: "extra" }]
    })
    expect(spec.securityContext).toEqual({ runAsUser: 7 })
  })

  it("lets the container be renamed, and a preStop hook be replaced whole", () => {
    const lifecycle = { preStop: { sleep: { seconds: 5 } } }
    const { containers } = specOf({ container: { name: "app" }, podspec: { containers: [{ name: "app", lifecycle }] } })
    expect([containers.length, containers[0].image, containers[0].lifecycle]).toEqual([2, "node:22", lifecycle])
  })

  it("drops the fields that Fission drops, and can name them", () => {
    const podspec = { ephemeralContainers: [{ name: "debug" }], hostname: "h" }
    expect([specOf({ podspec }).ephemeralContainers, droppedFields(podspec)]).toEqual([
      undefined,
      ["ephemeralContainers"]
    ])
  })

  it.each([
    [{ podspec: { volumes: [{ name: "userfunc" }] } }, "the pod would have two volumes named userfunc"],
    [{ container: { ports: [{ name: "http-env" }] } }, "container node would have two ports named http-env"],
    [{ container: { env: [{ name: "A" }, { name: "A" }] } }, "container node would have two variables named A"],
    [{ container: { volumeMounts: [{ mountPath: "/secrets" }] } }, "container node would have two mounts at /secrets"],
    [{ podspec: { containers: [{ name: "nod" }] } }, "container nod has no image"]
  ])("refuses %j", (runtime, fault) => expect(specOf(runtime)).toEqual([fault]))
})

describe("the tenant rules", () => {
  const inContainer = (fields) => [
    { container: fields },
    { podspec: { containers: [{ name: "side", image: "x", ...fields }] } },
    { podspec: { initContainers: [{ name: "init", image: "x", ...fields }] } }
  ]
  const inPod = (podspec) => [{ podspec }]
  const volume = (source) => inPod({ volumes: [{ name: "v", ...source }] })
  const context = (securityContext) => inContainer({ securityContext })

  it.each(
    [
      inContainer({ name: "fetcher" }),
      inContainer({ volumeMounts: [{ name: "effission-token", mountPath: "/t" }] }),
      inContainer({ env: [{ name: "K", valueFrom: { secretKeyRef: { name: "effission-keys", key: "fetcherKey" } } }] }),
      inContainer({ envFrom: [{ secretRef: { name: "effission-keys" } }] }),
      inContainer({ envFrom: [{ secretRef: { name: "fission-internal-auth" } }] }),
      volume({ name: "effission-token", emptyDir: {} }),
      volume({ secret: { secretName: "effission-keys" } }),
      volume({ projected: { sources: [{ secret: { name: "effission-keys" } }] } }),
      volume({ csi: { driver: "d", nodePublishSecretRef: { name: "effission-keys" } } }),
      inPod({ imagePullSecrets: [{ name: "effission-keys" }] })
    ].flat()
  )("refuse, whatever the permission, %j", (runtime) => {
    expect(specOf(runtime, { permissions: PERMISSIONS })).toEqual([
      expect.stringContaining("is reserved for the fetcher")
    ])
  })

  const byPermission = {
    "host-namespaces": [
      ...["hostNetwork", "hostPID", "hostIPC"].map((key) => inPod({ [key]: true })),
      inContainer({ ports: [{ containerPort: 1, hostPort: 1 }] }),
      inContainer({ lifecycle: { postStart: { httpGet: { host: "node.example", port: 1 } } } })
    ],
    "host-paths": [volume({ hostPath: { path: "/" } })],
    privileges: [
      context({ privileged: true }),
      context({ allowPrivilegeEscalation: true }),
      context({ capabilities: { add: ["SYS_PTRACE"] } }),
      context({ procMount: "Unmasked" }),
      context({ seLinuxOptions: { type: "spc_t" } }),
      inPod({ securityContext: { seccompProfile: { type: "Unconfined" } } }),
      inPod({ securityContext: { sysctls: [{ name: "kernel.msgmax", value: "1" }] } }),
      inPod({ priorityClassName: "system-node-critical" })
    ],
    "shared-processes": [inPod({ shareProcessNamespace: true })],
    tokens: [
      inPod({ automountServiceAccountToken: true }),
      volume({ projected: { sources: [{ serviceAccountToken: { path: "t" } }] } })
    ],
    "service-accounts": [inPod({ serviceAccountName: "admin" }), inPod({ serviceAccount: "admin" })]
  }
  it.each(PERMISSIONS.flatMap((permission) => byPermission[permission].flat().map((runtime) => [permission, runtime])))(
    "need the permission %s, and no other will do, for %j",
    (permission, runtime) => {
      const others = PERMISSIONS.filter((each) => each !== permission)
      expect(specOf(runtime, { permissions: others })).toEqual([
        expect.stringContaining(`EFFISSION_ALLOW=${permission}`)
      ])
      expect(specOf(runtime, { permissions: [permission] })).toHaveProperty("containers")
    }
  )

  it.each(
    [
      context({ privileged: false, runAsUser: 0, capabilities: { add: ["NET_BIND_SERVICE"], drop: ["ALL"] } }),
      inContainer({ envFrom: [{ secretRef: { name: "db" } }], args: ["effission-keys"] }),
      inPod({ hostNetwork: false, automountServiceAccountToken: false, serviceAccountName: "effission-fetcher" })
    ].flat()
  )("allow %j", (runtime) => expect(specOf(runtime)).toHaveProperty("containers"))

  it("do not bind the operator", () => {
    expect(specOf({}, { podSpecPatch: { hostNetwork: true } }).hostNetwork).toBe(true)
  })
})

describe("a pool", () => {
  const plan = (...args) => Either.getOrThrow(planPool(environmentWith(...args), options))

  it("keeps its name and selector through every edit, and its template through those of labels and size", () => {
    const [before, relabelled, changed] = [
      plan(),
      plan({}, { poolsize: 9 }, { labels: { a: "b" } }),
      plan({ image: "x" })
    ]
    const identity = ({ deployment }) => [deployment(1).metadata.name, deployment(1).spec.selector]
    expect([identity(relabelled), identity(changed)]).toEqual([identity(before), identity(before)])
    expect([relabelled, changed].map(({ template }) => template === before.template)).toEqual([true, false])
    expect(new Set([before, relabelled, changed].map(({ applied }) => applied)).size).toBe(3)
  })

  it("passes on the Environment's labels, but none that would disguise its pods", () => {
    const disguises = {
      managed: "false",
      environmentUid: "u1",
      "effission/leader": "true",
      application: "fission-router"
    }
    const labelsOf = (labels) => plan({}, {}, { labels }).sparePod().metadata.labels
    expect(labelsOf({ team: "a", ...disguises })).toEqual({ team: "a", ...labelsOf({}) })
  })

  it("has a valid name of its own for any Environment", () => {
    const name = fc.stringMatching(/^[a-z0-9]([a-z0-9]|[-.][a-z0-9]){0,120}$/, { size: "max" })
    const distinct = (stem) => {
      for (const nameOf of [(it) => poolName("i".repeat(40), it), labelValue]) {
        expect(nameOf(`${stem}a`)).not.toBe(nameOf(`${stem}b`))
        expect(nameOf(stem)).toMatch(/^[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?$/)
      }
    }
    fc.assert(fc.property(name, distinct), { seed: 1 })
  })
})

it.each([
  [{}, { host: undefined, path: "/web" }],
  [
    { host: "a.example", prefix: "api" },
    { host: "a.example", path: "/api" }
  ],
  [
    { host: "a.example", ingressconfig: { host: "*", path: "/x" } },
    { host: undefined, path: "/x" }
  ],
  [{ ingressconfig: { host: "b.example" } }, { host: undefined, path: "/web" }]
])("the Ingress of %j has the rule %j", (spec, rule) => {
  const [{ host, http }] = ingressSpec(decoded(trigger("web", spec)), undefined, "router").rules
  expect({ host, path: http.paths[0].path }).toEqual(rule)
})

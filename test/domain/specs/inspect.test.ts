import { describe, expect, it } from "vitest"
import { inspect } from "../../../src/domain/specs/inspect.js"
import { addObject, noSpecs, originOf } from "../../../src/domain/specs/specFile.js"
import { environment, fissionFunction, literalPackage, ociPackage, trigger } from "../../support/manifests.js"
import { fromSecret, secretOf } from "../../support/variables.js"

/** Each problem as `severity field: cause`, for objects beside a sound Environment `node` and Package `f`. */
const problemsOf = (objects, options = {}) => {
  const specs = noSpecs()
  for (const raw of [environment(), literalPackage("f", "code"), ...objects]) {
    addObject(specs, raw.kind, { ...originOf(raw.kind, raw), lineOf: (path) => path.join(".") }, raw)
  }
  const tenancy = { installation: "effission", ownNamespace: "effission", permissions: [], onCluster: false }
  return inspect(specs.objects, { ...tenancy, known: specs.problems, ...options }).map(
    ({ severity = "error", line, message }) => `${severity} ${line}: ${message}`
  )
}
const f = (spec = {}, metadata = {}) => fissionFunction("f", spec, metadata)
const using = (spec) => [environment("e", spec), f({ environment: { name: "e" } })]

describe("inspection", () => {
  it("finds nothing in sound objects", () => expect(problemsOf([f(), trigger("f")])).toEqual([]))

  const functionref = { name: "f" }
  it.each([
    ["TimeTrigger", { cron: "@daily", functionref }],
    ["TimeTrigger", { cron: "0 3 * *", functionref }, /^error spec.cron: spec.cron must have five fields/],
    ["TimeTrigger", { cron: "@daily", functionref: { name: "ff" } }, /^error spec.functionref.name: .*did you mean f/],
    ["TimeTrigger", { cron: "@daily", functionref, subpath: "/../x" }, /^error spec.subpath: /],
    ["TimeTrigger", { cron: "@daily", functionref, method: "SEND" }, /^error spec.method: /],
    ["KubernetesWatchTrigger", { type: "JOB", functionref }],
    ["KubernetesWatchTrigger", { type: "pod" }, /^error spec.functionref: /],
    ["MessageQueueTrigger", { topic: "t", functionref }, /^warning : effission reads no message queue/],
    ["CanaryConfig", { trigger: "f", newfunction: "g", oldfunction: "f" }, /^error spec.trigger: .*function-weights/]
  ])("judges the %s %j", (kind, spec, ...expected) => {
    const others = [f(), trigger("f"), fissionFunction("g", { package: { packageref: { name: "f" } } })]
    expect(problemsOf([...others, { kind, metadata: { name: "t" }, spec }])).toEqual(
      expected.map((it) => expect.stringMatching(it))
    )
  })

  it("warns of a tool, which only Fission serves", () =>
    expect(problemsOf([f({ tool: { description: "adds" } })])).toEqual([
      expect.stringMatching(/^warning spec.tool: .*MCP/)
    ]))

  it.each([
    [{ env: [fromSecret("A", "absent", "a", true)], envFrom: [{ secretRef: { name: "db" }, prefix: "X" }] }],
    [{ env: [fromSecret("A", "db", "b")] }, "error spec.env.0.valueFrom: Secret db has no key b"],
    [
      { env: [fromSecret("A", "absent", "a")] },
      "warning spec.env.0.valueFrom: Secret default/absent is not in the specs"
    ],
    [{ envFrom: [{ secretRef: { name: "db" } }] }, "warning spec.envFrom: envFrom leaves out NO_PROXY"],
    [
      { configmaps: [{ name: "variables-need-newer-effission" }] },
      "error spec.configmaps: its env and envFrom were dropped"
    ]
  ])("judges the variables of %j", (spec, ...expected) =>
    expect(problemsOf([f(spec), secretOf("db", { NO_PROXY: "a" })])).toEqual(
      expected.map((it) => expect.stringContaining(it))
    )
  )

  it.each([
    [ociPackage("p", { image: `a.example/b@sha256:${"0".repeat(64)}` })],
    [ociPackage("p", { image: "a.example/b:1" }), "warning spec.deployment.oci: the image has no digest"],
    [ociPackage("p", { image: "a.example/B" }), 'error spec.deployment.oci: oci.image "a.example/B" is not like'],
    [
      ociPackage("p", { image: "b", digest: `sha256:${"0".repeat(64)}`, imagePullSecrets: [{ name: "pull" }] }),
      "warning spec.deployment.oci.imagePullSecrets: Secret default/pull is not in the specs"
    ],
    [trigger("f", { routeConfig: { provider: "gateway", gateway: { parentRefs: [{ name: "a" }] } } })],
    [trigger("f", { routeConfig: { provider: "gateway" } })],
    [
      trigger("f", { relativeurl: "/u/{id}", routeConfig: { provider: "gateway", path: "/v2" } }),
      "warning spec.routeConfig: it can have no HTTPRoute: routeConfig.path /v2 cannot stand for /u/{id}"
    ],
    [
      { ...ociPackage("p", {}), spec: { deployment: { url: "http://a.example/b", oci: { image: "b" } } } },
      "warning spec.deployment.oci: oci has no effect beside a url, and a cluster refuses the two"
    ],
    [trigger("f", { routeConfig: { provider: "istio" } }), "routeConfig.provider must be ingress or gateway"],
    [trigger("f", { routeConfig: { provider: "ingress", host: "a" } }), "routeConfig.host is unexpected"],
    [trigger("f", { routeConfig: { provider: "ingress", path: "a" } }), "routeConfig.path must start with /"],
    [trigger("f", { routeConfig: { provider: "gateway", tls: "a" } }), "TLS is set on its listener"]
  ])("judges an image or a routeConfig: %#", (object, ...expected) =>
    expect(problemsOf([f(), object])).toEqual(expected.map((it) => expect.stringContaining(it)))
  )

  it("finds a pull Secret that a cluster lacks", () => {
    const pulling = ociPackage("p", { image: `b@sha256:${"0".repeat(64)}`, imagePullSecrets: [{ name: "pull" }] })
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "pull" } }
    expect([[pulling], [pulling, secret]].map((objects) => problemsOf(objects, { onCluster: true }))).toEqual([
      ["error spec.deployment.oci.imagePullSecrets: Secret default/pull does not exist"],
      []
    ])
  })

  it.each([
    ["/u/:id", [expect.stringMatching(/^warning .*a variable is written {id}$/)]],
    ["/u?id={id}", [expect.stringMatching(/^warning .*has no query/)]],
    ["/u/{id:(?:a/:b)?}/items:batch", []]
  ])("warns of the route %s if it is in another syntax", (relativeurl, expected) =>
    expect(problemsOf([f(), trigger("f", { relativeurl })])).toEqual(expected)
  )

  it.each([
    [{ host: "https://api.example.com" }, /^warning spec.host: .*no scheme and no path/],
    [{ host: "api.example.com/v1" }, /no scheme and no path/],
    [{ host: "*.example.com" }, /{name}.example.com matches/],
    [{ host: "a.example.com, b.example.com" }, /one name or address/],
    [{ host: ".example.com" }, /one name or address/],
    [{ host: "bücher.example" }, /xn--/],
    [{ relativeurl: "/api/*" }, /^warning spec.relativeurl: \* in .*prefix takes every path/],
    [{ relativeurl: "/{a}/*/{b}" }, /is matched as plain text/],
    [{ relativeurl: "", prefix: "/api/**" }, /^warning spec.prefix: /],
    [{ relativeurl: "/u/<int:id>" }, /a variable is written {id}/],
    [{ relativeurl: "/u/[...rest]" }, /a variable is written {rest}/],
    [{ relativeurl: "/u/[0-9]+$" }, /a pattern is written/],
    [{ relativeurl: "/u " }, /ends in white space/],
    [{ methods: ["ANY"] }, /no request has the method ANY/],
    [{ methods: ["*"] }, /no request has the method \*/]
  ])("warns that %j cannot mean what it says", (spec, cause) =>
    expect(problemsOf([f(), trigger("f", spec)])).toEqual([expect.stringMatching(cause)])
  )

  it.each([
    ...["*", "API.example.com:8443", "{team}.example.com", "{h:.*}", "[::1]:80", "my_host"].map((host) => ({ host })),
    ...["/a/{rest:.*}", "/v1/$metadata", "/c++", "/a.b(1)"].map((relativeurl) => ({ relativeurl }))
  ])("takes %j as written", (spec) => expect(problemsOf([f(), trigger("f", spec)])).toEqual([]))

  it.each([
    [
      [f({ environment: { name: "nodes" } })],
      "error spec.environment.name: Environment default/nodes does not exist; did you mean node?"
    ],
    [[f({ package: {} })], "error spec.package.packageref.name: the Function names no Package"],
    [
      [f({ secrets: [{ name: "s", namespace: "other" }] })],
      "error spec.secrets.0: Secret other/s is in another namespace"
    ],
    [[f({ configmaps: [{ name: "c" }] })], "warning spec.configmaps.0: ConfigMap default/c is not in the specs"],
    [
      [f({ requestsPerPod: 2, InvokeStrategy: { ExecutionStrategy: { ExecutorType: "newdeploy" } } })],
      "warning spec.requestsPerPod: spec.requestsPerPod has no effect with newdeploy: set the annotation"
    ],
    [
      [
        f(
          { InvokeStrategy: { ExecutionStrategy: { ExecutorType: "container" } } },
          { annotations: { "effission/command": "./a" } }
        )
      ],
      "warning spec.podspec: on a cluster, spec.podspec must have a container with an image"
    ],
    [
      [
        f({
          InvokeStrategy: { ExecutionStrategy: { ExecutorType: "container" } },
          podspec: { containers: [{ name: "f", image: "a", ports: [{ containerPort: 80 }] }] }
        })
      ],
      "warning metadata.annotations: only a cluster runs an image"
    ],
    [
      using({ allowedFunctionsPerContainer: "infinite" }),
      "error spec.environment: an Environment with allowedFunctionsPerContainer"
    ],
    [using({ runtime: { image: "node", podspec: { hostNetwork: true } } }), "warning spec.runtime: on a cluster, "],
    [
      using({ runtime: { image: "node", podspec: { readinessGates: {} } } }),
      "warning spec.runtime.podspec.readinessGates: "
    ],
    [using({ runtime: {} }), "error spec.runtime: "],
    [
      using({ builder: { image: "b", podspec: { hostPID: true } } }),
      "warning spec.builder: its builder cannot run: hostPID"
    ],
    [
      using({ builder: { image: "b", podspec: { readinessGates: {} } } }),
      "warning spec.builder.podspec.readinessGates: "
    ],
    [using({ version: 1, builder: { image: "b" } }), "warning spec.builder: spec.builder has no effect"],
    [[literalPackage("g", ""), fissionFunction("g")], "error spec.package: Package default/g has neither"],
    [[f({}, { annotations: { "effission/min-pods": "two" } })], "is no whole number"],
    [[f(), trigger("f", { relativeurl: "/{a" })], "error spec.relativeurl: unclosed { in relativeurl"],
    [
      [f(), trigger("ff")],
      "error spec.functionref.name: Function default/ff does not exist, so the route is not served; did you mean f?"
    ],
    [[f(), trigger("f", {}, { namespace: "team" })], "the namespace default has one"],
    [
      [f(), trigger("f"), trigger("f", {}, { name: "twin" })],
      "warning spec.relativeurl: GET /f is shadowed by HTTPTrigger default/f"
    ],
    [[f({}, { labels: { "a.io/ok": "", team: "two words" } })], "warning metadata.labels.team: "],
    [[environment("node.22")], "warning metadata.name: Fission refuses"]
  ])("finds fault %#", (objects, text) => expect(problemsOf(objects)).toEqual([expect.stringContaining(text)]))

  it("blames nothing for referring to an object that has its own error", () => {
    expect(problemsOf([...using({ version: 9 }), fissionFunction("g", { concurrency: "x" }), trigger("g")])).toEqual([])
  })

  it("takes a cluster for all there is, and heeds what the operator allows", () => {
    const objects = [
      environment("e", { runtime: { image: "node", podspec: { hostPID: true } } }),
      f({ secrets: [{ name: "s" }] })
    ]
    const secretMissing = "error spec.secrets.0: Secret default/s does not exist"
    expect(problemsOf(objects, { onCluster: true })).toEqual([
      expect.stringMatching(/^error .*allowed by the operator/),
      secretMissing
    ])
    expect(problemsOf(objects, { onCluster: true, permissions: ["host-namespaces"] })).toEqual([secretMissing])
    expect(problemsOf([f()], { onCluster: true, ownNamespace: "default" })).toEqual([
      expect.stringContaining("own namespace")
    ])
  })
})

import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { takeoverProblems } from "../../../src/cli/check/takeover.js"
import { describeProblem } from "../../../src/domain/observe/status.js"
import { addObject, noSpecs, originOf } from "../../../src/domain/specs/specFile.js"
import { fakeApiServer, refuse } from "../../layers/kubernetes/apiServer.js"
import { fissionsDeployment } from "../../support/fissionObjects.js"
import { environment, fissionFunction, literalPackage } from "../../support/manifests.js"

const workload = (name, labels, container, variables, { volumes = [], kind = "Deployment", replicas = 1 }) => {
  const env = Object.entries(variables).map(([name, value]) =>
    /SECRET$|KEY$/.test(name) ? { name, valueFrom: { secretKeyRef: { name: value } } } : { name, value }
  )
  const template = { spec: { containers: [{ name: container, env }], volumes } }
  return { kind, metadata: { namespace: "fission", name, labels }, spec: { replicas, template } }
}
const signed = { FISSION_INTERNAL_AUTH_SECRET: "fission-internal-auth" }
const fissions = (svc, variables = {}, { release = "1.27.0", ...more } = {}) =>
  workload(svc, { svc, chart: `fission-all-${release}` }, svc, { ...signed, ...variables }, more)
const ours = (role, variables = {}, more = {}) =>
  workload(`effission-${role}`, { "app.kubernetes.io/name": "effission" }, role, { ...signed, ...variables }, more)
const onClaim = (claimName) => ({ volumes: [{ persistentVolumeClaim: { claimName } }] })
const patched = { volumes: [{ configMap: { name: "runtime-podspec-patch" } }] }
const stopped = { replicas: 0 }

const deployed = (spec = {}, metadata = {}) =>
  fissionFunction(
    "f",
    { InvokeStrategy: { ExecutionStrategy: { ExecutorType: "newdeploy" } }, ...spec },
    { uid: "u", namespace: "default", ...metadata }
  )
const held = deployed({}, { finalizers: ["fission.io/function-cleanup"] })
const storedAt = (host) => ({
  ...literalPackage("f", ""),
  spec: { deployment: { url: `http://${host}/v1/archive?id=%2Ffission%2Fsha256-${"0".repeat(64)}` } }
})
const named = (kind, name, metadata = {}) => ({ kind, metadata: { name, ...metadata } })

const check = (objects, server = fakeApiServer()) => {
  const specs = noSpecs()
  for (const it of objects) {
    if (it.apiVersion === "fission.io/v1") addObject(specs, it.kind, originOf(it.kind, it), it)
    else server.put(it)
  }
  return Effect.map(Effect.provide(takeoverProblems(specs.objects), server.layer()), (problems) =>
    problems.map((problem) => `${problem.severity ?? "error"}: ${describeProblem(problem)}`)
  )
}

const atDefaults = [
  ...["executor", "router", "buildermgr", "timer"].map((svc) => fissions(svc)),
  fissions("storagesvc", {}, onClaim("fission-storage-pvc"))
]
const beside = [
  ours("executor", { EFFISSION_TAKEOVER: "beside", EFFISSION_NEWDEPLOY: "true" }),
  ours("store", {}, onClaim("fission-storage-pvc"))
]

it.effect.each([
  ["Fission at its defaults", [...atDefaults, environment(), held, fissionsDeployment(held)]],
  ["the first step", [...atDefaults, ...beside]],
  [
    "a setting that is matched",
    [fissions("executor", {}, patched), ours("executor", { EFFISSION_RUNTIME_PODSPEC: '{"a":1}' })]
  ],
  [
    "a part of Fission's that has stopped",
    [fissions("buildermgr", {}, stopped), ours("executor", { EFFISSION_BUILDS: "true" })]
  ],
  [
    "parts that serve other namespaces",
    [fissions("buildermgr"), ours("executor", { EFFISSION_BUILDS: "true", FISSION_RESOURCE_NAMESPACES: "b" })]
  ],
  ["a finalizer that we will remove", [held, ours("executor", { EFFISSION_TAKEOVER: "alone" })]],
  ["an archive outside the cluster", [storedAt("example.com"), named("Namespace", "fission")]],
  [
    "an archive whose Service is there",
    [
      storedAt("storagesvc.fission"),
      named("Namespace", "fission"),
      named("Service", "storagesvc", { namespace: "fission" })
    ]
  ]
])("says nothing of %s", ([_name, objects]) => Effect.map(check(objects), (lines) => expect(lines).toEqual([])))

it.effect.each([
  [/^error: Deployment fission.executor: .*Istio/, [fissions("executor", { ENABLE_ISTIO: "true" })]],
  [/^warning: .* Fission 1.22.0/, [fissions("executor", {}, { release: "1.22.0" })]],
  [/^warning: .*internalAuth.enabled=false/, [fissions("executor", { FISSION_INTERNAL_AUTH_SECRET: undefined })]],
  [
    /^error: .*existingSecret=fission-internal-auth/,
    [fissions("executor"), ours("executor", { FISSION_INTERNAL_AUTH_SECRET: "own" })]
  ],
  [/^warning: .*pods.podSpec/, [fissions("executor", {}, patched)]],
  [
    /^error: .*pods.podSpec/,
    [fissions("executor", {}, patched), ours("executor", { EFFISSION_RUNTIME_PODSPEC: "{}" })]
  ],
  [/insecureRegistries={a:1,b}/, [fissions("executor", { FETCHER_ALLOW_INSECURE_REGISTRIES: "a:1,b" })]],
  [
    /^error: .*gateway.default=edge/,
    [
      fissions("router", { GATEWAY_API_ENABLED: "true", GATEWAY_DEFAULT_PARENTREF: "edge" }),
      ours("router", { GATEWAY_API_ENABLED: "true" })
    ]
  ],
  [
    /^error: .*gateway.default=infra.edge/,
    [
      fissions("router", { GATEWAY_API_ENABLED: "true", GATEWAY_DEFAULT_PARENTREF: "infra/edge" }),
      ours("router", { GATEWAY_API_ENABLED: "true", GATEWAY_DEFAULT_PARENTREF: "edge" })
    ]
  ],
  [
    /^error: .*insecureRegistries={b,c,a:1}/,
    [
      fissions("executor", { FETCHER_ALLOW_INSECURE_REGISTRIES: "a:1, b" }),
      ours("executor", { FETCHER_ALLOW_INSECURE_REGISTRIES: "b,c" })
    ]
  ],
  [/^warning: .*sends traces/, [fissions("router", { OTEL_EXPORTER_OTLP_ENDPOINT: "collector:4317" }), ours("router")]],
  [/^error: .*fires twice/, [fissions("timer"), ours("worker", { EFFISSION_TIMERS: "true" })]],
  [
    /Package default.f: names no pull secret/,
    [
      fissions("executor"),
      { ...literalPackage("f", ""), spec: { deployment: { type: "oci", oci: { image: "registry.example/f:1" } } } }
    ]
  ],
  [/scope=cluster/, [fissions("executor", { FISSION_TENANCY_MODE: "dynamic" })]],
  [/pods in pods-here/, [fissions("executor", { FISSION_FUNCTION_NAMESPACE: "pods-here" })]],
  [/^error: .*router.auth.existingSecret=router/, [fissions("router", { JWT_SIGNING_KEY: "router" }), ours("router")]],
  [/DaemonSet fission.router: cannot be scaled/, [fissions("router", {}, { kind: "DaemonSet" })]],
  [/store.s3.bucket=b,store.subdir=\.,/, [fissions("storagesvc", { STORAGE_S3_BUCKET_NAME: "b" })]],
  [/^error: .*in its pod/, [fissions("storagesvc")]],
  [/existingClaim=mine/, [fissions("storagesvc", {}, onClaim("mine"))]],
  [/builds.podSpec/, [fissions("buildermgr", {}, { volumes: [{ configMap: { name: "builder-podspec-patch" } }] })]],
  [/to a registry/, [fissions("buildermgr", { PACKAGE_REGISTRY_ENABLED: "true" })]],
  [/fission.mcp: has no counterpart/, [fissions("mcp")]],
  [/^error: .*built twice/, [fissions("buildermgr"), ours("executor", { EFFISSION_BUILDS: "true" })]],
  [
    /^error: .*both manage/,
    [fissions("executor"), ours("executor", { EFFISSION_TAKEOVER: "alone", EFFISSION_CONTAINER: "true" })]
  ],
  [/Function default.f: cannot be deleted/, [held, fissions("executor", {}, stopped)]],
  [
    /does not use it, since it runs another image/,
    [environment("node", { runtime: { image: "newer" } }), held, fissionsDeployment(held), fissions("executor")]
  ],
  [/has no such Function/, [fissionsDeployment(held)]],
  [
    /^error: Package default.f: .*no Service fission.storagesvc/,
    [storedAt("storagesvc.fission.svc.cluster.local"), named("Namespace", "fission")]
  ],
  [
    /NetworkPolicy default.functionpods/,
    [
      named("NetworkPolicy", "functionpods-allow-internal", {
        namespace: "default",
        labels: { chart: "fission-all-1.27.0", svc: "executor" }
      })
    ]
  ]
])("finds %s", ([line, objects]) =>
  Effect.map(check(objects), (lines) => expect(lines).toEqual([expect.stringMatching(line)]))
)

it.effect("says so when it may not look", () =>
  Effect.gen(function* () {
    const server = Object.assign(fakeApiServer(), { intercept: () => refuse(403, "forbidden") })
    expect(yield* check([], server)).toEqual([expect.stringMatching(/^warning: cannot tell.*forbidden/)])
  })
)

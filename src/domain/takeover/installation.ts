/** What is set in an installation of Fission and would be lost in a takeover, and what both of us would do twice. */
import type { Problem } from "../observe/status.js"
import { claimOf, type Component, isFissions, overlap } from "./components.js"

/** Our component of that role in Fission's namespace, once it is installed. */
type Ours = (role: string) => Component | undefined
/** An `unmatched` setting is a warning until we are installed, and an error from then on. */
type Finding = readonly [weight: "error" | "warning" | "unmatched", message: string]
type Rule = (fissions: Component, ours: Ours) => Iterable<Finding>

const TRIED = "1.27"
const SECRET = "FISSION_INTERNAL_AUTH_SECRET"
const COLLECTOR = "OTEL_EXPORTER_OTLP_ENDPOINT"

const lacksPodSpec = (fissions: Component, ours: Ours, configMap: string, variable: string): boolean =>
  fissions.volumes.some((volume) => volume.configMap?.name === configMap) &&
  (ours("executor")?.variables[variable] ?? "{}") === "{}"

const insecureIn = (variables: Component["variables"] | undefined): ReadonlyArray<string> =>
  variables?.["FETCHER_ALLOW_INSECURE_REGISTRIES"]?.match(/[^,\s]+/g) ?? []

function* executor(fissions: Component, ours: Ours): Iterable<Finding> {
  const { variables, release = "" } = fissions
  const own = ours("executor")?.variables
  if (!release.startsWith(`${TRIED}.`)) {
    yield ["warning", `is of Fission ${release}, and a takeover was tried only from ${TRIED}`]
  }
  if (variables["ENABLE_ISTIO"] === "true") yield ["error", "reaches functions through Istio, which is not supported"]
  if (!variables[SECRET] && (own === undefined || own[SECRET])) {
    yield ["unmatched", "does not sign its calls: set internalAuth.enabled=false"]
  } else if (own !== undefined && own[SECRET] !== variables[SECRET]) {
    yield ["unmatched", `signs its calls: set internalAuth.existingSecret=${variables[SECRET]}`]
  }
  if (lacksPodSpec(fissions, ours, "runtime-podspec-patch", "EFFISSION_RUNTIME_PODSPEC")) {
    yield ["unmatched", "merges runtimePodSpec into function pods: copy it to pods.podSpec"]
  }
  if (/dynamic|cluster/.test(variables["FISSION_TENANCY_MODE"] ?? "") && own?.["EFFISSION_SCOPE"] !== "cluster") {
    yield [
      "unmatched",
      "takes on namespaces at run time: set scope=cluster and label them. FissionTenants are not read"
    ]
  }
  const listed = insecureIn(own)
  const insecure = [...new Set([...listed, ...insecureIn(variables)])]
  if (insecure.some((host) => !listed.includes(host))) {
    yield ["unmatched", `pulls packages over plain HTTP: set fetcher.insecureRegistries={${insecure.join()}}`]
  }
  const elsewhere = variables["FISSION_FUNCTION_NAMESPACE"]
  if (elsewhere && elsewhere !== "default") {
    yield [
      "warning",
      `runs function pods in ${elsewhere}. Ours run in their Function's namespace, and adopt none there`
    ]
  }
}

function* router({ variables, kind }: Component, ours: Ours): Iterable<Finding> {
  const secret = variables["JWT_SIGNING_KEY"]
  if (secret && ours("router")?.variables["JWT_SIGNING_KEY"] !== secret) {
    yield ["unmatched", `asks callers for a token: set router.auth.enabled=true,router.auth.existingSecret=${secret}`]
  }
  const own = ours("router")?.variables
  const gateway = variables["GATEWAY_DEFAULT_PARENTREF"]
  if (
    variables["GATEWAY_API_ENABLED"] === "true" &&
    (own?.["GATEWAY_API_ENABLED"] !== "true" || (gateway && own["GATEWAY_DEFAULT_PARENTREF"] !== gateway))
  ) {
    yield ["unmatched", `keeps HTTPRoutes: set gateway.enabled=true${gateway ? `,gateway.default=${gateway}` : ""}`]
  }
  if (variables[COLLECTOR] && !own?.[COLLECTOR]) {
    yield ["warning", `sends traces over gRPC: set env.${COLLECTOR} to the URL of the collector's HTTP port`]
  }
  if (kind === "DaemonSet")
    yield ["warning", "cannot be scaled to nothing: delete it when the procedure stops the router"]
}

function* storagesvc(fissions: Component, ours: Ours): Iterable<Finding> {
  const bucket = fissions.variables["STORAGE_S3_BUCKET_NAME"]
  const claim = claimOf(fissions)
  const store = ours("store")
  if (bucket) {
    const subdir = fissions.variables["STORAGE_S3_SUB_DIR"] || "."
    const own = store?.variables
    if (own?.["EFFISSION_STORE_S3_BUCKET"] === bucket && own["EFFISSION_STORE_SUBDIR"] === subdir) return
    const values = `store.s3.bucket=${bucket},store.subdir=${subdir},store.volume.existingClaim=`
    yield ["unmatched", `keeps archives in a bucket: set ${values} and the rest of store.s3`]
  } else if (claim === undefined) {
    yield ["error", "keeps archives in its pod, with which they would be lost: copy /fission out of it, into a claim"]
  } else if (claim !== (store ? claimOf(store) : "fission-storage-pvc")) {
    yield ["unmatched", `keeps archives in a claim: set store.volume.existingClaim=${claim}`]
  }
}

function* buildermgr(fissions: Component, ours: Ours): Iterable<Finding> {
  if (lacksPodSpec(fissions, ours, "builder-podspec-patch", "EFFISSION_BUILDER_PODSPEC")) {
    yield ["unmatched", "merges builderPodSpec into builder pods: copy it to builds.podSpec"]
  }
  if (fissions.variables["PACKAGE_REGISTRY_ENABLED"] === "true") {
    yield ["warning", "pushes what it builds to a registry. Our builds go to the store"]
  }
}

const kept: Rule = () => [["warning", "has no counterpart. It goes on working until Fission is removed"]]

const RULES = new Map(Object.entries<Rule>({ executor, router, storagesvc, buildermgr, mcp: kept, mqtrigger: kept }))

/** By the role of Fission's component: the variables that have one of ours do the same, and what comes of that. */
const DOUBLES = new Map<string, readonly [variables: ReadonlyArray<string>, harm: string]>([
  ["executor", [["EFFISSION_NEWDEPLOY", "EFFISSION_CONTAINER"], "both manage the functions' Deployments"]],
  ["buildermgr", [["EFFISSION_BUILDS"], "each Package is built twice"]],
  ["timer", [["EFFISSION_TIMERS"], "each tick fires twice"]],
  ["kubewatcher", [["EFFISSION_WATCHES"], "each event is sent twice"]],
  ["canaryconfig", [["EFFISSION_CANARIES"], "both move a canary's weights"]]
])

function* doubles(fissions: Component, all: ReadonlyArray<Component>): Iterable<Finding> {
  const [switches = [], harm] = DOUBLES.get(fissions.role) ?? []
  const isDouble = ({ variables }: Component): boolean =>
    switches.some((name) => variables[name] === "true") &&
    !(fissions.role === "executor" && variables["EFFISSION_TAKEOVER"] === "beside")
  const twin = all.find((it) => !isFissions(it) && it.isRunning && isDouble(it) && overlap(it, fissions))
  if (twin && fissions.isRunning) yield ["error", `runs, and so does ${twin.namespace}/${twin.name}: ${harm}`]
}

export const installationProblems = (all: ReadonlyArray<Component>): ReadonlyArray<Problem> =>
  all.filter(isFissions).flatMap((fissions) => {
    const { kind, namespace, name } = fissions
    const beside = all.filter((it) => !isFissions(it) && it.namespace === namespace)
    const ours: Ours = (role) => beside.find((it) => it.role === role)
    const findings = [...(RULES.get(fissions.role)?.(fissions, ours) ?? []), ...doubles(fissions, all)]
    return findings.map(([weight, message]): Problem => {
      const isWarning = weight === "warning" || (weight === "unmatched" && beside.length === 0)
      return { kind, namespace, name, message, ...(isWarning && { severity: "warning" }) }
    })
  })

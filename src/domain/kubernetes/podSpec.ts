/** A pool's pod: the Environment's runtime and our fetcher, laid out as Fission lays them out. */
import * as Either from "effect/Either"
import { DRAINED_FILE, fetcherPort, podFolders, WORKING_FILE } from "../protocols/fetcher.js"
import type { Environment } from "../objects/schemas.js"
import { fetcherName, keysName } from "./labels.js"
import { duplicatesIn, mergeContainer, mergePodSpec, recordOf, recordsOf, withoutNulls } from "./merge.js"
import type { Json, TextMap } from "./resources.js"
import { FETCHER_CONTAINER, tenantFaults, type TenantOptions, TOKEN_VOLUME } from "./tenantRules.js"

export const runtimePort = 8888

/** The fetcher's variables, and the keys of our Secret that fill them. */
export const KEY_VARIABLES = {
  FISSION_FETCHER_KEY: "fetcherKey",
  FISSION_FETCHER_KEY_OLD: "fetcherKeyOld",
  FISSION_STORAGE_KEY: "storageKey"
} as const

/**
 * Fission's fetcher before 1.27 knows only a master secret, and obeys anyone without one. So another's fetcher is given
 * the namespace's key as its master, which every release takes, and which opens nothing outside the namespace.
 */
const FOREIGN_KEY_VARIABLES = {
  FISSION_INTERNAL_AUTH_SECRET: KEY_VARIABLES.FISSION_FETCHER_KEY,
  FISSION_INTERNAL_AUTH_SECRET_OLD: KEY_VARIABLES.FISSION_FETCHER_KEY_OLD,
  FISSION_STORAGE_KEY: KEY_VARIABLES.FISSION_STORAGE_KEY
}

export interface PodOptions extends TenantOptions {
  readonly runtimePullPolicy: string
  readonly fetcher: {
    readonly image: string
    readonly pullPolicy: string
    readonly resources: Json
    /** Ours is known to run unprivileged, and to load one function only. */
    readonly isOurs: boolean
    /** Whether calls to it are signed. */
    readonly hasKeys: boolean
    /** Its settings. */
    readonly variables?: TextMap
  }
  /** The operator's, so the tenant rules do not apply to it. */
  readonly podSpecPatch: Json
}

/** Fission's default. Its CLI writes 0 for it. */
export const GRACE_SECONDS = 360

const sharedMounts = [
  { name: "userfunc", mountPath: podFolders.code },
  { name: "secrets", mountPath: podFolders.secrets },
  { name: "configmaps", mountPath: podFolders.configs },
  { name: "podinfo", mountPath: "/etc/podinfo" }
]

const metadataFiles = (...fields: ReadonlyArray<string>): Json => ({
  items: fields.map((path) => ({ path, fieldRef: { fieldPath: `metadata.${path}` } }))
})

const volumes = [
  ...["userfunc", "secrets", "configmaps"].map((name) => ({ name, emptyDir: {} })),
  { name: "podinfo", downwardAPI: metadataFiles("name", "namespace", "uid") },
  {
    // What Kubernetes would mount in every container, for the fetcher alone.
    name: TOKEN_VOLUME,
    projected: {
      sources: [
        { serviceAccountToken: { path: "token", expirationSeconds: 3600 } },
        { configMap: { name: "kube-root-ca.crt", items: [{ key: "ca.crt", path: "ca.crt" }] } },
        { downwardAPI: metadataFiles("namespace") }
      ]
    }
  }
]

/**
 * Protects a busy pod from a deletion that is not ours, for as long as its grace period lasts. The kubelet does not cut
 * a running hook short, so the hook ends by itself: at once in a generic pod, and otherwise when the executor has told
 * the fetcher that the pod has drained, or no connection and no work is left. Where it cannot tell, it sleeps on.
 */
const PRE_STOP = [
  `[ -e ${podFolders.code}/deployarchive ] || [ -e ${podFolders.code}/user ] || exit 0`,
  // Routers need a moment to hear of the deletion.
  "while sleep 3; do",
  `  [ -e ${podFolders.code}/${DRAINED_FILE} ] && exit 0`,
  `  [ -e ${podFolders.code}/${WORKING_FILE} ] && continue`,
  `  cat /proc/net/tcp* | grep -q ':${runtimePort.toString(16).toUpperCase()} [0-9A-F:]* 01 '`,
  "  [ $? = 1 ] && [ -r /proc/net/tcp ] && exit 0",
  "done"
].join("\n")

const lifecycle = { preStop: { exec: { command: ["/bin/sh", "-c", PRE_STOP] } } }

/** The end of a crashed container's log then shows in the pod's status, so we need no right to read logs. */
export const terminationMessagePolicy = "FallbackToLogsOnError"

/** The user of our image. */
const FETCHER_USER = 10001

/** Patient, since an unready pod is dropped, and a busy runtime can starve the fetcher for a while. */
export const fetcherReadiness = {
  httpGet: { path: "/readiness-healthz", port: fetcherPort },
  periodSeconds: 1,
  timeoutSeconds: 3,
  failureThreshold: 30
}

const livenessProbe = {
  httpGet: { path: "/healthz", port: fetcherPort },
  periodSeconds: 10,
  timeoutSeconds: 5,
  failureThreshold: 6
}

/** Later probes would keep our fetcher from exiting. A slow runtime is no reason to restart it, so this waits a day. */
const startupProbe = { ...fetcherReadiness, failureThreshold: 86_400 }

export const fetcherContainer = ({ fetcher, installation }: PodOptions): Json => ({
  name: FETCHER_CONTAINER,
  image: fetcher.image,
  imagePullPolicy: fetcher.pullPolicy,
  command: ["/fetcher", "-secret-dir", podFolders.secrets, "-cfgmap-dir", podFolders.configs, podFolders.code],
  resources: fetcher.resources,
  terminationMessagePolicy,
  env: [
    ...Object.entries(!fetcher.hasKeys ? {} : fetcher.isOurs ? KEY_VARIABLES : FOREIGN_KEY_VARIABLES).map(
      ([name, key]) => ({
        name,
        // Without its key a fetcher would obey anyone, so it does not start.
        valueFrom: { secretKeyRef: { name: keysName(installation), key, optional: key === "fetcherKeyOld" } }
      })
    ),
    ...Object.entries(fetcher.variables ?? {}).map(([name, value]) => ({ name, value }))
  ],
  volumeMounts: [
    ...sharedMounts,
    { name: TOKEN_VOLUME, mountPath: "/var/run/secrets/kubernetes.io/serviceaccount", readOnly: true }
  ],
  ...(fetcher.isOurs ? { startupProbe } : { readinessProbe: fetcherReadiness, livenessProbe }),
  ...(fetcher.isOurs && {
    // Its container stays as long as the runtime, to hear that the pod has drained.
    lifecycle,
    securityContext: {
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" }
    }
  })
})

const runtimeContainer = ({ metadata, spec }: Environment, options: PodOptions): Json => ({
  name: /^(?!fetcher$)[-a-z0-9]{1,63}$/.test(metadata.name) ? metadata.name : "runtime",
  image: spec.runtime.image,
  imagePullPolicy: options.runtimePullPolicy,
  resources: withoutNulls(spec.resources ?? {}),
  ports: [
    { name: "http-fetcher", containerPort: fetcherPort },
    { name: "http-env", containerPort: runtimePort }
  ],
  env: [
    { name: "FISSION_SECRETS_DIR", value: podFolders.secrets },
    { name: "FISSION_CONFIGS_DIR", value: podFolders.configs }
  ],
  volumeMounts: sharedMounts,
  terminationMessagePolicy,
  lifecycle
})

/** Our fetcher does not start as root. It is given a user only then, since OpenShift refuses one that it did not pick. */
const withFetcherUser = (spec: Json): Json => {
  if (recordOf(spec["securityContext"])["runAsUser"] !== 0) return spec
  const user = { securityContext: { runAsUser: FETCHER_USER } }
  const containers = recordsOf(spec["containers"]).map((container) =>
    container["name"] === FETCHER_CONTAINER ? mergeContainer(user, container) : container
  )
  return { ...spec, containers }
}

/**
 * Lays the operator's pod spec and then the Environment's over ours. Fails with a sentence for each reason why the
 * Environment can have no pod.
 */
export const tenantPodSpec = (
  environment: Environment,
  options: PodOptions,
  ours: Json & { readonly containers: readonly [main: Json, fetcher: Json] }
): Either.Either<Json, ReadonlyArray<string>> => {
  const { runtime, imagepullsecret } = environment.spec
  const [main, fetcher] = ours.containers
  const patched = mergePodSpec(
    {
      ...ours,
      containers: [mergeContainer(main, withoutNulls(runtime.container ?? {})), fetcher],
      serviceAccountName: fetcherName(options.installation),
      automountServiceAccountToken: false
    },
    withoutNulls(options.podSpecPatch)
  )
  // Fission replaces the operator's, which may be what pulls the fetcher's image.
  const pulling = mergePodSpec(patched, imagepullsecret === "" ? {} : { imagePullSecrets: [{ name: imagepullsecret }] })
  const merged = mergePodSpec(pulling, withoutNulls(runtime.podspec ?? {}))
  const podSpec = options.fetcher.isOurs ? withFetcherUser(merged) : merged
  const forbidden = tenantFaults(environment, options)
  if (forbidden.length > 0) return Either.left(forbidden)
  const faults = [
    ...duplicatesIn(podSpec),
    ...recordsOf(podSpec["containers"]).flatMap(({ name, image }) =>
      image ? [] : `container ${String(name)} has no image`
    )
  ]
  return faults.length > 0 ? Either.left(faults) : Either.right(podSpec)
}

export const poolPodSpec = (
  environment: Environment,
  options: PodOptions
): Either.Either<Json, ReadonlyArray<string>> =>
  tenantPodSpec(environment, options, {
    containers: [runtimeContainer(environment, options), fetcherContainer(options)],
    volumes,
    terminationGracePeriodSeconds: environment.spec.terminationGracePeriod || GRACE_SECONDS
  })

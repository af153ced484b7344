import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type { ParentRef } from "../../domain/routing/routeConfig.js"
import { type Permission, PERMISSIONS } from "../../domain/kubernetes/permissions.js"
import { duration, integer, list, oneOf, onOff, type Parser, type Settings, text } from "./Setting.js"

const matching = (placeholder: string, pattern: RegExp, expected: string): Parser<string> => ({
  placeholder,
  parse: (value) => (pattern.test(value) ? Either.right(value) : Either.left(expected))
})

const installationName = matching(
  "name",
  /^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$/,
  "at most 40 lower-case letters, digits and inner hyphens"
)

const NAMESPACE = /^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$/
const namespaceName = matching("name", NAMESPACE, "the name of a namespace")

const namespaceNames: Parser<ReadonlyArray<string>> = {
  placeholder: list.placeholder,
  parse: (value) => Either.flatMap(list.parse(value), (names) => Either.all(names.map(namespaceName.parse)))
}

const quantity = matching("quantity", /^(\d+(\.\d+)?([mkMGT]|[KMGT]i)?)?$/, "a quantity such as 10m or 64Mi")

const pullPolicy = matching("policy", /^(Always|IfNotPresent|Never)$/, "Always, IfNotPresent or Never")

const permissions: Parser<ReadonlyArray<Permission>> = {
  placeholder: list.placeholder,
  parse: (value) => Either.flatMap(list.parse(value), (names) => Either.all(names.map(oneOf(...PERMISSIONS).parse)))
}

const jsonObject: Parser<Readonly<Record<string, unknown>>> = {
  placeholder: "json",
  parse: (value) => {
    const parsed = Either.getOrUndefined(Either.try((): unknown => JSON.parse(value)))
    return Predicate.isRecord(parsed) ? Either.right(parsed) : Either.left("a JSON object")
  }
}

/** How to reach the API server. */
export const connectionSettings = {
  kubeconfig: {
    flag: "kubeconfig",
    variable: "KUBECONFIG",
    about:
      "The kubeconfig to use. Without it: the pod's service account, or else ~/.kube/config, which a deployer's commands try first",
    fallback: "",
    parser: text
  },
  serviceHost: {
    variable: "KUBERNETES_SERVICE_HOST",
    about: "The API server's host, which Kubernetes gives to every pod",
    fallback: "",
    parser: text
  },
  servicePort: {
    variable: "KUBERNETES_SERVICE_PORT",
    about: "The API server's port, which Kubernetes gives to every pod",
    fallback: "443",
    parser: text
  },
  requestMs: {
    flag: "kube-timeout",
    variable: "EFFISSION_KUBE_TIMEOUT",
    about: "The deadline for one request to the API server",
    fallback: "15s",
    parser: duration
  }
} satisfies Settings

/** Which namespaces are served, and by whom. The router and the executor must agree on these. */
export const scopeSettings = {
  installation: {
    flag: "installation",
    variable: "EFFISSION_INSTALLATION",
    about: "Names this installation on all that it owns. Changing it orphans the pools",
    fallback: "effission",
    parser: installationName
  },
  ownNamespace: {
    flag: "own-namespace",
    variable: "POD_NAMESPACE",
    about: "Where the router, the executor and its Lease are. It is never served",
    fallback: "effission",
    parser: namespaceName
  },
  scope: {
    flag: "scope",
    variable: "EFFISSION_SCOPE",
    about: "Serve only the listed namespaces, under Roles, or also those that match the selector",
    fallback: "namespaced",
    parser: oneOf("namespaced", "cluster")
  },
  defaultNamespace: {
    flag: "default-namespace",
    variable: "FISSION_DEFAULT_NAMESPACE",
    about: "A namespace to serve. If none is listed at all, `default` is served",
    fallback: "",
    parser: namespaceName
  },
  namespaces: {
    flag: "namespaces",
    variable: "FISSION_RESOURCE_NAMESPACES",
    about: "More namespaces to serve",
    fallback: "",
    parser: namespaceNames
  },
  namespaceSelector: {
    flag: "namespace-selector",
    variable: "EFFISSION_NAMESPACE_SELECTOR",
    about: "In cluster scope, the label selector of further namespaces to serve",
    fallback: "fission.io/enabled=true",
    parser: text
  }
} satisfies Settings

const fetcherQuantity = (flag: string, variable: string, what: string, fallback = "") => ({
  flag,
  variable,
  about: `The fetcher container's ${what}`,
  fallback,
  parser: quantity
})

/** What goes into a pool's pods. */
export const podSettings = {
  ownFetcherImage: {
    flag: "own-fetcher-image",
    variable: "EFFISSION_FETCHER_IMAGE",
    about: "The image of effission's fetcher",
    fallback: "effission-fetcher",
    parser: text
  },
  fetcherImage: {
    flag: "fetcher-image",
    variable: "FETCHER_IMAGE",
    about: "Another fetcher to use in its place, such as Fission's",
    fallback: "",
    parser: text
  },
  fetcherPullPolicy: {
    flag: "fetcher-pull-policy",
    variable: "FETCHER_IMAGE_PULL_POLICY",
    about: "The pull policy of the fetcher's image",
    fallback: "IfNotPresent",
    parser: pullPolicy
  },
  runtimePullPolicy: {
    flag: "runtime-pull-policy",
    variable: "RUNTIME_IMAGE_PULL_POLICY",
    about: "The pull policy of Environments' images",
    fallback: "IfNotPresent",
    parser: pullPolicy
  },
  fetcherCpuMin: fetcherQuantity("fetcher-cpu-min", "FETCHER_MINCPU", "CPU request", "10m"),
  fetcherCpuMax: fetcherQuantity("fetcher-cpu-max", "FETCHER_MAXCPU", "CPU limit"),
  fetcherMemoryMin: fetcherQuantity("fetcher-memory-min", "FETCHER_MINMEM", "memory request", "32Mi"),
  fetcherMemoryMax: fetcherQuantity("fetcher-memory-max", "FETCHER_MAXMEM", "memory limit"),
  podSpecPatch: {
    flag: "runtime-podspec",
    variable: "EFFISSION_RUNTIME_PODSPEC",
    about: "A pod spec that is merged into every pool's, before the Environment's own",
    fallback: "{}",
    parser: jsonObject
  },
  networkPolicy: {
    flag: "network-policy",
    variable: "EFFISSION_NETWORK_POLICY",
    about: "The spec of a NetworkPolicy to keep in each namespace that has pools; none if empty",
    fallback: "{}",
    parser: jsonObject
  },
  permissions: {
    flag: "allow",
    variable: "EFFISSION_ALLOW",
    about: `What Environments may ask for, of ${PERMISSIONS.join(", ")}`,
    fallback: "",
    parser: permissions
  },
  poolMax: {
    flag: "pool-max",
    variable: "EFFISSION_POOL_MAX",
    about: "The most generic pods to which a pool grows after bursts of cold starts, unless its Environment says",
    fallback: "0",
    parser: integer(0, 9999)
  },
  ownerless: {
    flag: "no-owner-references",
    variable: "DISABLE_OWNER_REFERENCES",
    about: "Do not make Environments and Functions the owners of their pools and pods",
    fallback: "false",
    parser: onOff
  }
} satisfies Settings

const executorType = (type: string) => ({
  flag: type,
  variable: `EFFISSION_${type.toUpperCase()}`,
  about: `Run Functions of the executor type ${type}. Leave it off while Fission's executor runs them`,
  fallback: "false",
  parser: onOff
})

export const deploymentSettings = {
  newdeploy: executorType("newdeploy"),
  container: executorType("container"),
  takeover: {
    flag: "takeover",
    variable: "EFFISSION_TAKEOVER",
    about:
      "Serve functions from the Deployments that Fission made for them: `beside` its executor, or `alone` once that has stopped",
    fallback: "off",
    parser: oneOf("off", "beside", "alone")
  }
} satisfies Settings

const gateway: Parser<ReadonlyArray<ParentRef>> = {
  placeholder: "[namespace/]name",
  parse: (value) => {
    const [, namespace = "", name] = /^(?:([a-z\d-]+)\/)?([a-z\d.-]+)$/.exec(value) ?? []
    if (name === undefined) return value === "" ? Either.right([]) : Either.left("a name, or namespace/name")
    return Either.right([{ namespace, name, sectionName: "", port: 0 }])
  }
}

export const ingressSettings = {
  routerService: {
    flag: "router-service",
    variable: "EFFISSION_ROUTER_SERVICE",
    about:
      "The Service to which triggers' Ingresses and HTTPRoutes lead. Without it: the installation's name and -router",
    fallback: "",
    parser: text
  },
  routerServicePort: {
    flag: "router-service-port",
    variable: "EFFISSION_ROUTER_SERVICE_PORT",
    about: "That Service's port, for HTTPRoutes",
    fallback: "80",
    parser: integer(1, 65535)
  },
  gatewayApi: {
    flag: "gateway-api",
    variable: "GATEWAY_API_ENABLED",
    about: "Keeps an HTTPRoute for each trigger whose `routeConfig` has the provider `gateway`",
    fallback: "false",
    parser: onOff
  },
  defaultGateway: {
    flag: "default-gateway",
    variable: "GATEWAY_DEFAULT_PARENTREF",
    about: "The Gateway of a trigger that names none",
    fallback: "",
    parser: gateway
  }
} satisfies Settings

export const leaderSettings = {
  podName: {
    variable: "POD_NAME",
    about: "The executor's own pod, which it labels while it leads",
    fallback: "",
    parser: text
  },
  leaseMs: {
    flag: "lease-duration",
    variable: "EFFISSION_LEASE_DURATION",
    about: "How long a standby waits for a silent leader",
    fallback: "12s",
    parser: duration
  }
} satisfies Settings

/** What decides whether a tenant's object is allowed. */
export const tenantSettings = {
  installation: scopeSettings.installation,
  ownNamespace: scopeSettings.ownNamespace,
  permissions: podSettings.permissions
} satisfies Settings

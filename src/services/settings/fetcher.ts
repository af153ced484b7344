import * as Either from "effect/Either"
import { fetcherPort, podFolders } from "../../domain/protocols/fetcher.js"
import { durationFrom, integer, orOff, type Parser, type Settings, text } from "./Setting.js"

const namedUrls: Parser<string> = {
  placeholder: "name=url,…",
  parse: (value) =>
    /^(\w+=http:\/\/[\w.-]+(:\d{1,5})?(,|$))*$/.test(value)
      ? Either.right(value)
      : Either.left("like store=http://host:80")
}

/** The executor passes this on to our fetchers. */
export const relaySettings = {
  relay: {
    variable: "EFFISSION_RELAY",
    about: "The only addresses to which a fetcher passes on a port-forward, by name. The chart sets it",
    fallback: "",
    parser: namedUrls
  }
} satisfies Settings

/** Read by the fetcher in each function pod. The defaults are Fission's pod layout. */
export const fetcherSettings = {
  host: {
    flag: "host",
    variable: "EFFISSION_FETCHER_HOST",
    about: "The address that the fetcher listens on; all of them if empty",
    fallback: "",
    parser: text
  },
  port: {
    flag: "port",
    variable: "EFFISSION_FETCHER_PORT",
    about: "The port that the fetcher listens on",
    fallback: String(fetcherPort),
    parser: integer(0, 65535)
  },
  runtimePort: {
    flag: "runtime-port",
    variable: "EFFISSION_RUNTIME_PORT",
    about: "The port of the runtime in the same pod",
    fallback: "8888",
    parser: integer(1, 65535)
  },
  codeDir: {
    flag: "code-dir",
    variable: "EFFISSION_CODE_DIR",
    about: "Where the fetcher puts the function's code",
    fallback: podFolders.code,
    parser: text
  },
  secretsDir: {
    flag: "secret-dir",
    variable: "FISSION_SECRETS_DIR",
    about: "Where the fetcher puts the function's Secrets",
    fallback: podFolders.secrets,
    parser: text
  },
  configsDir: {
    flag: "cfgmap-dir",
    variable: "FISSION_CONFIGS_DIR",
    about: "Where the fetcher puts the function's ConfigMaps",
    fallback: podFolders.configs,
    parser: text
  },
  podInfoDir: {
    flag: "podinfo-dir",
    variable: "EFFISSION_PODINFO_DIR",
    about: "The downward API volume with the files namespace and uid",
    fallback: "/etc/podinfo",
    parser: text
  },
  accountDir: {
    flag: "service-account-dir",
    variable: "EFFISSION_SERVICE_ACCOUNT_DIR",
    about: "The volume with the fetcher's token and ca.crt",
    fallback: "/var/run/secrets/kubernetes.io/serviceaccount",
    parser: text
  },
  idleExitMs: {
    variable: "EFFISSION_FETCHER_IDLE_EXIT",
    about:
      "How long after its last connection a fetcher that has loaded exits, until the next. The image's /fetcher makes it 10s",
    fallback: "off",
    parser: orOff(durationFrom(1))
  },
  relay: relaySettings.relay,
  apiHost: {
    variable: "KUBERNETES_SERVICE_HOST",
    about: "The API server's host. Kubernetes sets it",
    fallback: "",
    parser: text
  },
  apiPort: {
    variable: "KUBERNETES_SERVICE_PORT",
    about: "The API server's port. Kubernetes sets it",
    fallback: "443",
    parser: integer(1, 65535)
  },
  key: {
    variable: "FISSION_FETCHER_KEY",
    about: "The namespace's key for checking calls to the fetcher. The executor provides it",
    fallback: "",
    parser: text
  },
  oldKey: {
    variable: "FISSION_FETCHER_KEY_OLD",
    about: "A second key that the fetcher accepts while the secret is being changed",
    fallback: "",
    parser: text
  },
  storageKey: {
    variable: "FISSION_STORAGE_KEY",
    about: "The namespace's key for signing downloads from Fission's storage service. The executor provides it",
    fallback: "",
    parser: text
  }
} satisfies Settings

import type { HTTPTrigger } from "../objects/schemas.js"
import type { RouteConfig } from "../routing/routeConfig.js"
import type { Json } from "../kubernetes/resources.js"

/** From `routeConfig` if there is one, else from `ingressconfig`. */
export const ingressSpec = ({ spec }: HTTPTrigger, config: RouteConfig | undefined, service: string): Json => {
  const old = spec.ingressconfig
  const [oldHost, oldPath] =
    !config && old.host && old.path ? [old.host, old.path] : [spec.host, spec.prefix || spec.relativeurl]
  const hosts = (config?.hostnames.length ? config.hostnames : [oldHost]).map((host) => (host === "*" ? "" : host))
  const path = config?.path || oldPath
  const { tls } = config ?? old
  const backend = { service: { name: service, port: { name: "http" } } }
  const paths = [{ path: path.startsWith("/") ? path : `/${path}`, pathType: "ImplementationSpecific", backend }]
  return {
    rules: hosts.map((host) => ({ ...(host !== "" && { host }), http: { paths } })),
    ...(tls !== "" && { tls: [{ hosts: hosts.filter((host) => host !== ""), secretName: tls }] })
  }
}

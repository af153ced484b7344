/** What Fission 1.27 leaves on a cluster, as far as we read it. */

/** The Deployment of a `newdeploy` or `container` Function of the Environment `node`. */
export const fissionsDeployment = ({ metadata: { name, uid, namespace = "default" }, spec }, replicas = 1) => {
  const executorType = spec.InvokeStrategy.ExecutionStrategy.ExecutorType
  const labels = {
    executorType,
    functionName: name,
    functionNamespace: namespace,
    functionUid: uid,
    ...(executorType === "newdeploy" && { environmentName: "node", environmentUid: "node-uid" })
  }
  const request = {
    FetchReq: { fetchType: 1, package: spec.package.packageref },
    LoadReq: { functionName: spec.package.functionName ?? "", envVersion: 3 }
  }
  const command = ["/fetcher", "-specialize-on-startup", "-specialize-request", JSON.stringify(request), "/userfunc"]
  const containers = spec.podspec?.containers ?? [
    { name: "node", image: "effission-node" },
    { name: "fetcher", image: "fetcher", command }
  ]
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { namespace, name: `${executorType}-${name}-${namespace}-0123`, labels },
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
    status: { replicas, updatedReplicas: replicas }
  }
}

/** What the `router` and `executor` commands are made of. Whatever is exported here is kept in every later release. */
export { ExecutorCatalog, KubernetesWarmPools, whileLeading } from "./layers/kubernetes/executorLayers.js"
export { RouterCatalog } from "./layers/kubernetes/routerLayers.js"
export { RemoteExecutor } from "./layers/delegation/RemoteExecutor.js"
export { DelegatingCore } from "./layers/delegation/DelegatingCore.js"
export { serveExecutor } from "./http/executor/serve.js"
export { KubeConfigInvalid } from "./layers/kubernetes/client/connection.js"
export { LeadershipLost } from "./layers/kubernetes/leader/LeaseLeadership.js"

// What these Layers give besides. They are named only so that a program's own declarations can name those Layers.
export type { DelegationServer } from "./services/DelegationServer.js"
export type { NoCluster } from "./layers/kubernetes/client/SharedKubeApi.js"
export type { Peers } from "./services/Peers.js"
export type { PodVerifier } from "./services/PodVerifier.js"
export type { CallQueue } from "./services/CallQueue.js"
export type { ObjectWriter } from "./services/ObjectWriter.js"
export { WatchTriggers } from "./layers/triggers/Watches.js"

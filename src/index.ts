/** The library. Whatever is exported here is kept in every later release, so add to it with care. */

// Everything at once.
export type { Effission, InstanceOptions } from "./layers/embedded/instance.js"
export { layer, type BackendOptions, type LayerOptions } from "./layers/embedded/layer.js"
export { routerApp } from "./http/router/app.js"
export { type RouterPorts, serveRouter } from "./http/router/serve.js"
export { fromHttpApp } from "./layers/embedded/httpApp.js"

// Typed functions.
export { type Enqueued, type NodeHandler, TypedFunction, type TypedHandler } from "./layers/typed/TypedFunction.js"

// Services.
export { Catalog, type Change } from "./services/Catalog.js"
export { CatalogEditor, type Manifest } from "./services/CatalogEditor.js"
export { type AcquireOptions, Executor, type ExecutorService } from "./services/Executor.js"
export { type FunctionOptions, Functions, type Route } from "./services/Functions.js"
export { Leadership } from "./services/Leadership.js"
export { Namespaces } from "./services/Namespaces.js"
export { type Exchange, PodClient, type PodFailure, type PodListener, type PodRequest } from "./services/PodClient.js"
export type { FunctionHandler, FunctionRequest, FunctionResponse } from "./services/PodHandlers.js"
export { PodListers } from "./services/PodListers.js"
export {
  type ColdStart,
  PoolCache,
  type PoolCacheService,
  type PoolChange,
  type PoolCommand
} from "./services/PoolCache.js"
export { PoolView } from "./services/PoolView.js"
export { Problems } from "./services/Problems.js"
export { type Answer, type Invocation, Router, type RouterService } from "./services/Router.js"
export { type PodLister, type StartProgress, WarmPools } from "./services/WarmPools.js"

// What some Layers give besides. They are named only so that a program's own declarations can name those Layers.
export type { CallSender } from "./services/CallSender.js"
export type { Project } from "./services/Project.js"
export type { RouterView } from "./services/RouterView.js"

// Layers, for a composition of one's own.
export { CoreLive } from "./layers/executor/core.js"
export { ExecutorLive } from "./layers/executor/Executor.js"
export { LocalBackend } from "./layers/local/LocalBackend.js"
export { MemoryCatalog } from "./layers/memory/MemoryCatalog.js"
export { NamespacesLive } from "./layers/executor/Namespaces.js"
export { PodClientLive } from "./layers/router/podClient/PodClient.js"
export { PodListersLive } from "./layers/executor/PodListers.js"
export { PoolCacheLive } from "./layers/executor/PoolCache.js"
export { ProblemsLive } from "./layers/observe/Problems.js"
export { RemoteRouter, type RemoteRouterOptions } from "./layers/router/RemoteRouter.js"
export { RouterLive } from "./layers/router/Router.js"
export { SoleLeader } from "./layers/executor/SoleLeader.js"

// Errors.
export { InvalidObject } from "./domain/objects/decode.js"
export {
  CapacityExceeded,
  ExecutorUnavailable,
  InvokeError,
  NamespaceUnavailable,
  NotSupported,
  ObjectMissing,
  PackageNotBuilt,
  PodUnavailable,
  SpecializationFailed
} from "./domain/errors.js"
export { CallFailed } from "./domain/routing/refusal.js"
export { ListenFailed, type Where } from "./http/listen.js"
export { SpecsUnreadable } from "./layers/local/specs/location.js"
export { NoWorkFolder } from "./layers/local/workFolder.js"

// Data.
export type { EndReason, Phases, PoolEvent, StartReason } from "./domain/observe/events.js"
export type {
  Environment,
  FissionFunction,
  FunctionKey,
  HTTPTrigger,
  Kind,
  ObjectName,
  ObjectOf,
  ObjectRef,
  Package
} from "./domain/objects/schemas.js"
export type { AdoptedPod, Blueprint, Lease, Outcome, Pod, PodLoss, Revision } from "./domain/workload/pod.js"
export type { FunctionStatus, NamespaceStatus, PodStatus, Problem, WarmPoolStatus } from "./domain/observe/status.js"
export type { Body, CallerContext, Head, Piece, Sink } from "./domain/routing/exchange.js"
export type { Definition } from "./domain/workload/blueprint.js"
export type { Policy } from "./domain/workload/policy.js"

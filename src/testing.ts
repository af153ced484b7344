/** Fakes for tests of programs that use effission. Whatever is exported here is kept in every later release. */
export { type FakePod, FakePods, type Script } from "./layers/testing/FakePods.js"
export { FakeWarmPools } from "./layers/testing/FakeWarmPools.js"
export { MemoryPodClient } from "./layers/testing/MemoryPodClient.js"
export { testLayer } from "./layers/testing/testLayer.js"
export { PodHandlers } from "./services/PodHandlers.js"

import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { isDeployed } from "../../domain/workload/executorType.js"
import type { Catalog } from "../../services/Catalog.js"
import type { Leadership } from "../../services/Leadership.js"
import type { Problems } from "../../services/Problems.js"
import { deploymentSettings } from "../../services/settings/kubernetes.js"
import { read } from "../../services/settings/Setting.js"
import { WarmPools } from "../../services/WarmPools.js"
import { combineWarmPools } from "../util/combineWarmPools.js"
import type { KubeApi } from "./client/KubeApi.js"
import { makeDeploymentPods } from "./deployments/DeploymentPods.js"
import { makePoolPods } from "./poolmgr/KubernetesWarmPools.js"
import { makePodSources } from "./poolmgr/podSources.js"

/** Pods from the Environments' pools and, for the executor types that are switched on, from the Functions' Deployments. */
export const KubernetesPods: Layer.Layer<WarmPools, ConfigError, KubeApi | Catalog | Leadership | Problems> =
  Layer.scoped(
    WarmPools,
    Effect.gen(function* () {
      const switches = yield* read(deploymentSettings)
      const types = (["newdeploy", "container"] as const).filter((type) => switches[type])
      const sources = yield* makePodSources
      const pooled = yield* makePoolPods(sources)
      if (types.length === 0) return pooled
      const { pools, has } = yield* makeDeploymentPods(sources, types, switches.takeover)
      return combineWarmPools(pooled, pools, { makes: ({ fn }) => isDeployed(fn), has, keeps: () => false })
    })
  )

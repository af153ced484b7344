/** The objects that make up a pool. */
import * as Either from "effect/Either"
import { digest } from "../util/digest.js"
import { environmentDigest, poolMaxOf, warmPodsOf } from "../workload/environment.js"
import type { Environment } from "../objects/schemas.js"
import { Annotation, inherited, Label, ownerReference, poolLabels, poolName, poolSelector } from "./labels.js"
import { type PodOptions, poolPodSpec } from "./podSpec.js"
import { type Json, resources } from "./resources.js"

export interface PoolOptions extends PodOptions {
  readonly ownerless: boolean
  /** For Environments that set none. */
  readonly poolMax?: number
  /** Changes with the internal secret, since a fetcher reads its keys only when it starts. */
  readonly keysDigest: string
  /** Written with the Deployments, so a change to it must have them applied again. It replaces no pod. */
  readonly networkPolicy?: Json | undefined
}

export interface PoolPlan {
  /** Only generic pods with this template may be claimed. Labels and annotations play no part in it. */
  readonly template: string
  readonly warmPods: number
  /** At least `warmPods`. */
  readonly warmPodsMax: number
  /** Tells whether the Deployment on the cluster is this one, but for its size. */
  readonly applied: string
  readonly deployment: (replicas: number) => Json
  /** A generic pod outside the Deployment. It lacks `pod-template-hash`, so no ReplicaSet adopts it. */
  readonly sparePod: () => Json
}

export const planPool = (
  environment: Environment,
  options: PoolOptions
): Either.Either<PoolPlan, ReadonlyArray<string>> =>
  Either.map(poolPodSpec(environment, options), (spec) => {
    const { metadata } = environment
    const { installation } = options
    const name = poolName(installation, metadata.name)
    const template = digest([environmentDigest(environment), spec, options.keysDigest])
    const labels = { ...inherited(metadata.labels), ...poolLabels(installation, metadata) }
    const podMetadata = {
      labels: { ...labels, [Label.template]: template },
      annotations: inherited(metadata.annotations)
    }
    const ownerReferences = options.ownerless ? [] : [ownerReference(resources.Environment, metadata)]
    const applied = digest([podMetadata, ownerReferences, ...(options.networkPolicy ? [options.networkPolicy] : [])])
    return {
      template,
      applied,
      warmPods: warmPodsOf(environment),
      warmPodsMax: poolMaxOf(environment, options.poolMax ?? 0),
      deployment: (replicas) => ({
        metadata: { name, labels, annotations: { [Annotation.applied]: applied }, ownerReferences },
        spec: {
          replicas,
          selector: { matchLabels: poolSelector(installation, metadata.name) },
          // Pods of an old template are never claimed, so keeping them during a rollout would only hold quota.
          strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 0, maxUnavailable: "100%" } },
          revisionHistoryLimit: 0,
          template: { metadata: podMetadata, spec }
        }
      }),
      sparePod: () => ({
        metadata: {
          ...podMetadata,
          generateName: `${name}-spare-`,
          labels: { ...podMetadata.labels, [Label.spare]: "true" },
          ownerReferences
        },
        spec
      })
    }
  })

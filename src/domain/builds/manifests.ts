/** An Environment's builder: a Deployment of one warm pod, and the Service that Fission's tools wait for. */
import * as Either from "effect/Either"
import {
  Annotation,
  builderName,
  inherited,
  Label,
  labelValue,
  ownerReference,
  ownLabels
} from "../kubernetes/labels.js"
import { listOf, recordOf } from "../kubernetes/merge.js"
import { fetcherContainer, fetcherReadiness, tenantPodSpec, terminationMessagePolicy } from "../kubernetes/podSpec.js"
import type { PoolOptions } from "../kubernetes/poolManifests.js"
import { type Json, resources } from "../kubernetes/resources.js"
import type { Environment } from "../objects/schemas.js"
import { fetcherPort } from "../protocols/fetcher.js"
import { digest } from "../util/digest.js"
import type { Builder } from "./inputs.js"
import { BUILDER_PORT, PACKAGES_DIR } from "./protocol.js"

/** The label `effission/build` of a pod that no build has used. */
export const WARM = "warm"

export const POD_UID_VARIABLE = "EFFISSION_POD_UID"

/**
 * From 1.23 on, Fission's `/builder` obeys only calls that are signed with this secret. Builds can read it, so it is
 * the pod's UID: a neighbour cannot guess that, and it opens nothing else.
 */
export const BUILDER_SECRET_VARIABLE = "FISSION_INTERNAL_AUTH_SECRET"

const podUidAs = (name: string): Json => ({ name, valueFrom: { fieldRef: { fieldPath: "metadata.uid" } } })

/** The builder's settings are merged, and held to the tenant rules, just as the runtime's are. */
export const builderAsRuntime = (environment: Environment): Environment => {
  const { container, podspec } = environment.spec.builder ?? {}
  const runtime = { image: "", container: recordOf(container), podspec: recordOf(podspec) }
  return { ...environment, spec: { ...environment.spec, runtime } }
}

const podSpecOf = (environment: Environment, { image }: Builder, options: PoolOptions) => {
  const volumeMounts = [{ name: "packages", mountPath: PACKAGES_DIR }]
  const { lifecycle, livenessProbe, startupProbe, ...fetcher } = fetcherContainer(options)
  return tenantPodSpec(builderAsRuntime(environment), options, {
    containers: [
      {
        name: "builder",
        image,
        imagePullPolicy: options.runtimePullPolicy,
        command: ["/builder", PACKAGES_DIR],
        env: [podUidAs(BUILDER_SECRET_VARIABLE)],
        volumeMounts,
        terminationMessagePolicy
      },
      {
        ...fetcher,
        command: ["/init", "node", "/app/dist/build-fetcher.mjs"],
        readinessProbe: fetcherReadiness,
        env: [...listOf(fetcher["env"]), podUidAs(POD_UID_VARIABLE)],
        volumeMounts
      }
    ],
    volumes: [{ name: "packages", emptyDir: {} }],
    terminationGracePeriodSeconds: 1
  })
}

export interface BuilderPlan {
  /** Only pods with this template may be given a build. */
  readonly template: string
  /** Tells whether the Deployment on the cluster is this one. */
  readonly applied: string
  readonly deployment: Json
  /** It goes with the Deployment that owns it. */
  readonly service: (deploymentUid: string) => Json
}

/** Fails with a sentence for each reason why the Environment can have no builder pod. */
export const planBuilder = (
  environment: Environment,
  builder: Builder,
  options: PoolOptions
): Either.Either<BuilderPlan, ReadonlyArray<string>> =>
  Either.map(podSpecOf(environment, builder, options), (spec) => {
    const { metadata } = environment
    const name = builderName(options.installation, metadata.name)
    const selector = { [Label.installation]: options.installation, [Label.builder]: name }
    const warm = { ...selector, [Label.build]: WARM }
    const fissions = { envName: labelValue(metadata.name), envNamespace: metadata.namespace, owner: "buildermgr" }
    const labels = { ...inherited(metadata.labels), ...fissions, ...ownLabels(options.installation), ...selector }
    const template = digest([spec, options.keysDigest])
    const podMetadata = {
      labels: { ...labels, ...warm, [Label.template]: template },
      annotations: inherited(metadata.annotations)
    }
    const ownerReferences = options.ownerless ? [] : [ownerReference(resources.Environment, metadata)]
    const applied = digest([podMetadata, ownerReferences])
    const ports = [
      { name: "fetcher-port", port: fetcherPort },
      { name: "builder-port", port: BUILDER_PORT }
    ]
    return {
      template,
      applied,
      deployment: {
        metadata: { name, labels, annotations: { [Annotation.applied]: applied }, ownerReferences },
        spec: {
          replicas: 1,
          selector: { matchLabels: warm },
          strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
          revisionHistoryLimit: 0,
          template: { metadata: podMetadata, spec }
        }
      },
      service: (uid) => ({
        metadata: { name, labels, ownerReferences: [ownerReference(resources.Deployment, { ...metadata, name, uid })] },
        // Headless, so that it costs no address and puts no variables into the namespace's pods.
        spec: { clusterIP: "None", selector, ports }
      })
    }
  })

/** The writes to a pod that is claimed. */
import * as Effect from "effect/Effect"
import { PodUnavailable } from "../../../domain/errors.js"
import { functionLabels, Label, ownerReference } from "../../../domain/kubernetes/labels.js"
import type { PodView } from "../../../domain/kubernetes/podView.js"
import { resources } from "../../../domain/kubernetes/resources.js"
import type { FissionFunction } from "../../../domain/objects/schemas.js"
import type { Pod } from "../../../domain/workload/pod.js"
import { backoff } from "../client/backoff.js"
import type { KubeClient, KubeError, PatchOperation } from "../client/KubeApi.js"

export const labelPath = (key: string): string => `/metadata/labels/${key.replaceAll("/", "~1")}`

/** Validation and admission answer 422 as a failed `test` does, and only their words tell them apart. */
const isDenial = ({ message }: KubeError): boolean => / is (invalid|forbidden)|denied the request/.test(message)

/** Says whether the pod was as the tests among the operations ask. */
const patchIf = (api: KubeClient, pod: PodView, operations: ReadonlyArray<PatchOperation>) =>
  api.jsonPatch(resources.Pod, pod, [{ op: "test", path: "/metadata/uid", value: pod.uid }, ...operations]).pipe(
    Effect.as(true),
    Effect.catchIf(
      (error) => error.status === 404 || (error.status === 422 && !isDenial(error)),
      () => Effect.succeed(false)
    )
  )

const onLabels = (op: "add" | "test", labels: Readonly<Record<string, string | null>>) =>
  Object.entries(labels).map(([key, value]) => ({ op, path: labelPath(key), value }))

const whileApiIsAway = {
  schedule: backoff<KubeError>(1_000),
  while: ({ transient, status }: KubeError) => transient || status === 409
}

/**
 * Labels the pod as the Function's, in one write that holds only while the pod is generic. Unlike a resourceVersion,
 * that precondition does not trip over the kubelet's status updates. It says whether the pod is ours.
 */
export const writeClaim = (
  api: KubeClient,
  pod: PodView,
  { metadata }: FissionFunction
): Effect.Effect<boolean, PodUnavailable> => {
  const labels = functionLabels(metadata)
  // The API server takes a label that is absent for null.
  const isGeneric = onLabels("test", { [Label.managed]: "true", [Label.functionUid]: null })
  const claim = patchIf(api, pod, [...isGeneric, ...onLabels("add", labels)])
  // An attempt whose answer was lost may have worked, and then fails the precondition of the next.
  const claimAgain = Effect.flatMap(claim, (ours) =>
    ours ? Effect.succeed(true) : patchIf(api, pod, onLabels("test", labels))
  )
  let attempts = 0
  return Effect.suspend(() => (attempts++ === 0 ? claim : claimAgain)).pipe(
    Effect.retry(whileApiIsAway),
    Effect.mapError(
      ({ message }) => new PodUnavailable({ permanent: true, message: `pod ${pod.name} cannot be claimed: ${message}` })
    )
  )
}

/** Takes a claimed pod from its ReplicaSet, which then replaces it, and makes the Function its owner. */
export const writeDetachment = (
  api: KubeClient,
  pod: PodView,
  { metadata }: FissionFunction,
  ownerless: boolean
): Effect.Effect<void, KubeError> => {
  const value = ownerless ? [] : [ownerReference(resources.Function, metadata)]
  const operations = [
    ...onLabels("add", { [Label.managed]: "false" }),
    { op: "add", path: "/metadata/ownerReferences", value } as const
  ]
  return Effect.asVoid(Effect.retry(patchIf(api, pod, operations), whileApiIsAway))
}

/** Null removes one. */
export type Annotations = Readonly<Record<string, string | null>>

/** Tries until it is written or denied, or the pod is gone, or another has its name. */
export const annotate = (api: KubeClient, pod: Pod, annotations: Annotations): Effect.Effect<void> =>
  api.patch(resources.Pod, pod, { metadata: { uid: pod.uid, annotations } }).pipe(
    Effect.retry({
      schedule: backoff<KubeError>(({ transient }) => (transient ? 5_000 : 30_000)),
      until: ({ status }) => [404, 409, 422].includes(status)
    }),
    Effect.catchAll((error) =>
      isDenial(error) && !error.message.includes("metadata.uid")
        ? Effect.logWarning(`the next executor will not know the state of pod ${pod.name}: ${error.message}`)
        : Effect.void
    )
  )

import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { isFalse, isTrue, type Verdict } from "../../domain/conditions/verdict.js"
import { resources } from "../../domain/kubernetes/resources.js"
import { conditionOf } from "../../domain/objects/conditions.js"
import type { MessageQueueTrigger } from "../../domain/objects/schemas.js"
import { QUEUE_NOT_SERVED } from "../../domain/triggers/remarks.js"
import { Catalog } from "../../services/Catalog.js"
import type { ObjectWriter } from "../../services/ObjectWriter.js"
import type { Problems } from "../../services/Problems.js"
import { read } from "../../services/settings/Setting.js"
import { statusSettings } from "../../services/settings/status.js"
import { KubeApi } from "../kubernetes/client/KubeApi.js"
import { forEachObject } from "./forEachObject.js"
import { makeReporter } from "./reporter.js"

const LOOK_MS = 30_000

const UNSERVED = isFalse("NotServed", QUEUE_NOT_SERVED)
const SERVED = isTrue("ConnectorDeployed", "Fission has made the Deployment of its KEDA connector")

const follow = Effect.gen(function* () {
  const api = yield* KubeApi
  const catalog = yield* Catalog
  const report = yield* makeReporter

  /** Fission writes no condition for a trigger that KEDA serves, so its connector must tell. */
  const hasConnector = ({ metadata: { namespace, name, uid } }: MessageQueueTrigger) =>
    api.list(resources.Deployment, { namespace, labelSelector: `app=${name}`, metadataOnly: true }).pipe(
      Stream.mapConcat(({ items }) => items.flatMap(({ metadata }) => metadata.ownerReferences ?? [])),
      Stream.runFold(false, (found, owner) => found || owner.uid === uid),
      // A name that is too long for a label has no connector.
      Effect.catchIf(
        ({ status }) => status === 400,
        () => Effect.succeed(false)
      )
    )

  const serve = Effect.fnUntraced(function* (trigger: MessageQueueTrigger) {
    let verdict: Verdict | undefined
    const review = yield* report(trigger, () => {
      const held = Option.getOrElse(catalog.get(trigger.kind, trigger.metadata), () => trigger)
      const reason = conditionOf(held, "Ready")?.reason
      // Fission's own consumer of Kafka writes its own.
      return reason === undefined || reason === UNSERVED.reason || reason === SERVED.reason ? { Ready: verdict } : {}
    })
    yield* hasConnector(trigger).pipe(
      Effect.map((found) => {
        verdict = found ? SERVED : UNSERVED
        review()
      }),
      Effect.ignoreLogged,
      Effect.zipRight(Effect.sleep(LOOK_MS)),
      Effect.forever
    )
  })

  yield* forEachObject("MessageQueueTrigger", serve)
})

/** With the setting `conditions`, says on each MessageQueueTrigger whether anything serves it. */
export const QueueConditionsLive: Layer.Layer<never, ConfigError, Catalog | KubeApi | ObjectWriter | Problems> =
  Layer.scopedDiscard(Effect.flatMap(read(statusSettings), ({ conditions }) => (conditions ? follow : Effect.void)))

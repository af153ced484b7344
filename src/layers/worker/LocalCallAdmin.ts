import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { CallAdmin } from "../../services/CallAdmin.js"
import { CallQueue } from "../../services/CallQueue.js"
import { makeRecentCounts } from "./recentCounts.js"

/** For the process that has the queue. */
export const LocalCallAdmin: Layer.Layer<CallAdmin, never, CallQueue> = Layer.scoped(
  CallAdmin,
  Effect.gen(function* () {
    const queue = yield* CallQueue
    const { counts, forget } = yield* makeRecentCounts(queue.counts)
    return {
      counts,
      list: queue.list,
      show: (id) =>
        Effect.zipWith(queue.get(id), queue.requestOf(id), (status, request) =>
          Option.map(status, (call) => ({ ...call, request: Option.getOrUndefined(request) }))
        ),
      retry: (filter) => Effect.ensuring(queue.retry(filter), forget),
      purge: (filter) => Effect.ensuring(queue.purge(filter), forget)
    }
  })
)

import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Runtime from "effect/Runtime"
import { Delegator, type RouterEvent } from "../../domain/delegation/Delegator.js"
import { fromExecutor, fromRouter } from "../../domain/delegation/protocol.js"
import { Leadership } from "../../services/Leadership.js"
import { DelegationServer } from "../../services/DelegationServer.js"
import { PoolLedger } from "../../services/PoolLedger.js"
import { RouteCounts } from "../../services/RouteCounts.js"
import { makeRouteCounts } from "./routeCounts.js"
import { makeSession } from "./session.js"

/** Time for slots that are being returned to arrive, and then for the last grants to be sent. */
const IN_FLIGHT_MS = 100
const SEND_MS = 20

const logRouter = (router: string, event: RouterEvent): Effect.Effect<void> =>
  event === "vanished"
    ? Effect.logWarning(`router ${router} has been silent past the grace; the pods whose slots it held will drain`)
    : Effect.logInfo(`router ${router} ${event}`)

/** Delegates the pools' slots to routers. */
export const DelegationServerLive: Layer.Layer<DelegationServer | RouteCounts, never, PoolLedger | Leadership> =
  Layer.scopedContext(
    Effect.gen(function* () {
      const ledger = yield* PoolLedger
      const { epoch } = yield* Leadership
      const runFork = Runtime.runFork(yield* Effect.runtime())
      const delegator = new Delegator(ledger, epoch, (router, event) => runFork(logRouter(router, event)))
      const closing = Effect.unsafeMakeLatch()
      let received = 0
      yield* Effect.addFinalizer(() => closing.open)

      const leave = Effect.gen(function* () {
        if (!delegator.leave()) return
        yield* Effect.sleep(IN_FLIGHT_MS)
        delegator.delegateIdlePods()
        yield* Effect.sleep(SEND_MS)
      })

      return Context.make(RouteCounts, makeRouteCounts(delegator)).pipe(
        Context.add(DelegationServer, {
          leave,
          received: () => received,
          routers: () => delegator.routers(),
          serve: (channel) =>
            Effect.suspend(() => {
              const session = makeSession(channel, fromExecutor, fromRouter, () => epoch)
              const connection = delegator.connect(session.wire)
              return session
                .run((frame) => {
                  received += frame.messages.length
                  connection.receive(frame)
                })
                .pipe(
                  Effect.catchAll((error) => Effect.logDebug(`a router's connection ended: ${error.message}`)),
                  Effect.raceFirst(closing.await),
                  Effect.interruptible,
                  Effect.ensuring(Effect.sync(() => connection.closed()))
                )
            })
        })
      )
    })
  )

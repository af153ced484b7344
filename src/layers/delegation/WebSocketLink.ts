import type { ClientRequest } from "node:http"
import { isIP } from "node:net"
import * as Clock from "effect/Clock"
import type { ConfigError } from "effect/ConfigError"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import { WebSocket } from "ws"
import { DELEGATION_PATH } from "../../domain/delegation/protocol.js"
import { keysOf, sign } from "../../domain/protocols/hmac.js"
import { type Channel, ExecutorLink, LinkDown } from "../../services/ExecutorLink.js"
import { internalAuthSettings } from "../../services/settings/internalAuth.js"
import { read } from "../../services/settings/Setting.js"

/** Short, for a Service may send the connection to a pod that is gone, and the next attempt may do better. */
const CONNECT_MS = 500
const HANDSHAKE_MS = 2000

/** Sends the upgrade. The kernel accepts a connection even for a busy executor, so that needs less patience. */
const finishRequest = (request: ClientRequest): void => {
  request.once("socket", (socket) => {
    const giveUp = (): void => void (socket.connecting && request.destroy(new Error("nothing accepts the connection")))
    // The immediate lets a router that was itself stalled see the connection first.
    const arm = (): void => void setTimeout(() => setImmediate(giveUp), CONNECT_MS).unref()
    if (isIP(request.host) === 0) socket.once("lookup", arm)
    else arm()
  })
  request.end()
}

const explain = ({ message, code }: NodeJS.ErrnoException): string =>
  message.endsWith("401")
    ? `it refused our signature; ${internalAuthSettings.secret.variable} must be the same on both`
    : message || (code ?? "the connection failed")

/** Reaches the executor at an `http:` or `https:` URL, signing the upgrade if an internal secret is set. */
export const WebSocketLink = (executorUrl: string | URL): Layer.Layer<ExecutorLink, ConfigError> =>
  Layer.effect(
    ExecutorLink,
    Effect.map(read(internalAuthSettings), (auth) => {
      const keys = keysOf(auth, "executor")
      const url = new URL(executorUrl)
      url.pathname = url.pathname.replace(/\/$/, "") + DELEGATION_PATH

      const connect = Effect.gen(function* () {
        const headers = sign(keys, { method: "GET", path: url.pathname + url.search }, yield* Clock.currentTimeMillis)
        const ended = yield* Deferred.make<never, LinkDown>()
        const opened = Effect.unsafeMakeLatch()
        let localHost: string | undefined
        const end = (why: string): void =>
          Deferred.unsafeDone(ended, Exit.fail(new LinkDown({ message: `${url.host}: ${why}` })))
        const socket = yield* Effect.acquireRelease(
          Effect.sync(() =>
            new WebSocket(url, { headers, finishRequest, handshakeTimeout: HANDSHAKE_MS, perMessageDeflate: false })
              .on("upgrade", (response) => (localHost = response.socket.localAddress))
              .on("open", () => opened.unsafeOpen())
              .on("error", (error) => end(explain(error)))
              .on("close", () => end("the connection closed"))
          ),
          // Each send has reached the kernel by now, and a closing handshake would wait for a peer that may be stalled.
          (socket) => Effect.sync(() => socket.terminate())
        )
        yield* Effect.raceFirst(opened.await, ended)
        return {
          localHost,
          send: (text) =>
            Effect.async<void>((resume) => {
              // `Effect.timeout` would fork two fibers for each frame.
              const stalled = setTimeout(() => socket.terminate(), HANDSHAKE_MS)
              socket.send(text, () => {
                clearTimeout(stalled)
                resume(Effect.void)
              })
            }),
          listen: (receive) =>
            Effect.suspend(() => {
              socket.on("message", (data) => receive(String(data)))
              return ended
            })
        } satisfies Channel
      })
      return { connect }
    })
  )

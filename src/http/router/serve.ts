import { Server } from "node:net"
import type * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import { InstanceConfig } from "../../services/InstanceConfig.js"
import { Peers } from "../../services/Peers.js"
import { Readiness } from "../../services/Readiness.js"
import type { Router } from "../../services/Router.js"
import { type Listener, RouterTransport } from "../../services/RouterTransport.js"
import { listenerSettings } from "../../services/settings/router.js"
import { read } from "../../services/settings/Setting.js"
import { listen, type ListenFailed, type Where } from "../listen.js"
import { makeServer, type RouterServer } from "./server.js"
import { routerTransport } from "./transport.js"

export interface RouterPorts {
  readonly port: number
  /** Undefined if there is none. */
  readonly internalPort: number | undefined
}

/** Stops accepting, and completes when the last connection has closed. */
const drain = ({ server, connections }: RouterServer): Effect.Effect<void> =>
  Effect.async((resume) => {
    // The `close` of `node:http` also drops connections whose last response is still being written.
    Server.prototype.close.call(server, () => resume(Effect.void))
    for (const connection of connections.values()) connection.retire()
  })

type Serving = Effect.Effect<RouterPorts, ListenFailed | ConfigError.ConfigError, Router | Scope.Scope>
type Ports = Where & { readonly internalPort?: number | undefined }

const serve = ({ host, port, internalPort }: Ports, main: Listener, mainFlag: string): Serving =>
  Effect.gen(function* () {
    const router = yield* RouterTransport
    const readiness = yield* Effect.serviceOption(Readiness)
    const peers = yield* Effect.serviceOption(Peers)
    const settings = yield* Option.match(yield* Effect.serviceOption(InstanceConfig), {
      onNone: () => read(listenerSettings),
      onSome: (provider) => Effect.withConfigProvider(read(listenerSettings), provider)
    })
    const servers: Array<RouterServer> = []
    const open = (listener: Listener, port: number, flag: string) => {
      const made = makeServer(router, listener, settings)
      servers.push(made)
      return listen(made.server, { host, port }, flag)
    }
    const ports = {
      port: yield* open(main, port, mainFlag),
      internalPort: internalPort === undefined ? undefined : yield* open("internal", internalPort, "--internal-port")
    }
    if (Option.isSome(peers)) peers.value.listening(host, ports.port)

    const shutDown = Effect.gen(function* () {
      router.retire()
      if (Option.isSome(readiness)) readiness.value.set("not shutting down", false)
      if (settings.shutdownDelayMs > 0) yield* Effect.sleep(settings.shutdownDelayMs)
      const drained = Effect.andThen(Effect.forEach(servers, drain, { concurrency: "unbounded" }), router.empty)
      const inTime = yield* Effect.timeoutOption(Effect.interruptible(drained), settings.shutdownGraceMs)
      if (Option.isNone(inTime)) yield* Effect.logWarning("the grace period is over; ending the calls still in flight")
      for (const { connections } of servers) for (const connection of connections.values()) connection.cut()
    })
    // In a fiber of its own, which the interruption that closes the Scope does not reach.
    yield* Scope.addFinalizer(yield* Effect.scope, Effect.flatten(Effect.forkDaemon(shutDown)))
    return ports
  }).pipe(Effect.provideServiceEffect(RouterTransport, routerTransport))

/**
 * Listens until the Scope closes. Then readiness fails, the ports close, and calls in flight get the grace period to
 * finish; it ends as soon as they have.
 */
export const serveRouter = (ports: Ports): Serving => serve(ports, "public", "--port")

/** The same for a worker, which may hold a function's only slot when the executor goes: it serves routers alone. */
export const servePeers = (where: Where): Serving => serve(where, "peers", "--peer-port")

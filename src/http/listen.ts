import type { Server } from "node:http"
import type { AddressInfo, Socket } from "node:net"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"

export class ListenFailed extends Data.TaggedError("ListenFailed")<{
  readonly port: number
  readonly message: string
}> {}

export interface Where {
  /** Empty means every interface. */
  readonly host: string
  /** 0 takes any free port. */
  readonly port: number
}

/** A port-forward arrives there, whatever we listen on. */
export const isOnLoopback = ({ localAddress = "" }: Socket): boolean => /^(::1$|(::ffff:)?127\.)/.test(localAddress)

const causes: Readonly<Record<string, string>> = {
  EADDRINUSE: "it is already in use",
  EACCES: "this user may not",
  EADDRNOTAVAIL: "that is no address of this machine",
  ENOTFOUND: "there is no such host"
}

export const listenFailed = ({ host, port }: Where, flag: string, error: NodeJS.ErrnoException): ListenFailed => {
  const cause = causes[error.code ?? ""] ?? error.message
  return new ListenFailed({
    port,
    message: `cannot listen on port ${port}${host && ` of ${host}`} (${flag}): ${cause}`
  })
}

/**
 * Listens until the Scope closes, then drops the connections that remain. Gives the port. `flag` is what sets it, and
 * `fd` is a socket that listens already.
 */
export const listen = (
  server: Server,
  { host, port, fd }: Where & { readonly fd?: number | undefined },
  flag: string
): Effect.Effect<number, ListenFailed, Scope.Scope> =>
  Effect.gen(function* () {
    yield* Effect.async<void, ListenFailed>((resume) => {
      const refused = (error: NodeJS.ErrnoException): void => resume(listenFailed({ host, port }, flag, error))
      // It stays on: a later error, such as a failed accept, must not end the process.
      server.on("error", refused).listen({ port, host: host || undefined, fd }, () => resume(Effect.void))
    })
    const close = Effect.sync(() => {
      // Not chained: in early releases of Node.js 20, `close` returns nothing.
      server.close()
      server.closeAllConnections()
    })
    yield* Scope.addFinalizer(yield* Effect.scope, close)
    return (server.address() as AddressInfo).port
  }).pipe(Effect.uninterruptible)

/**
 * A fetcher that has loaded its function is seldom asked again, so it exits and leaves its listening socket to a shell.
 * The next connection waits in the socket's backlog while the shell starts a new fetcher on it.
 */
import { spawn } from "node:child_process"
import type { Server } from "node:http"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Binding } from "../../domain/protocols/fetcher.js"
import { Specializer } from "../../services/Specializer.js"

export const SOCKET_FD = 3
const VARIABLE = "EFFISSION_FETCHER_BINDING"

/** BusyBox's `read` polls until a connection waits, and then fails. Other shells fail at once, and the new fetcher stays. */
const ON_CONNECTION = `read -r _ <&${SOCKET_FD} 2>/dev/null; exec "$@"`

/** Set in a fetcher that a connection has started. */
export const inheritedBinding = Config.option(Config.string(VARIABLE)).pipe(
  Effect.map(Option.flatMap(Schema.decodeOption(Schema.parseJson(Binding))))
)

/** Node.js has no public way to it. */
const descriptorOf = (server: Server): number => (server as Server & { _handle: { fd: number } })._handle.fd

export const exitWhenIdle = Effect.fnUntraced(function* (server: Server, idleMs: number) {
  const { binding } = yield* Specializer
  let connections = 0
  let timer: NodeJS.Timeout | undefined

  // In one synchronous step, so that no connection is accepted in between.
  const handOver = (): void => {
    const bound = binding()
    if (bound === undefined) return void timer?.refresh()
    const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)]
    const shell = Option.liftThrowable(() =>
      spawn("sh", ["-c", ON_CONNECTION, "sh", ...command], {
        env: { ...process.env, [VARIABLE]: JSON.stringify(bound) },
        stdio: ["ignore", "inherit", "inherit", descriptorOf(server)]
      }).on("error", () => {})
    )()
    // If it did not start, which Node.js may throw or emit, this fetcher stays.
    if (Option.exists(shell, ({ pid }) => pid !== undefined)) process.exit(0)
  }

  server.on("connection", (socket) => {
    connections++
    clearTimeout(timer)
    socket.on("close", () => {
      if (--connections === 0) timer = setTimeout(handOver, idleMs).unref()
    })
  })
})

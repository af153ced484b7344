/**
 * PGlite does not lock its folder. The lock is a listening socket in it, which the kernel ends with its owner and keeps
 * while the owner is stopped. A process id would mean nothing in another container, and a file's age nothing after a sleep.
 */
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { readdir, rm, symlink } from "node:fs/promises"
import { connect, createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { QueueUnavailable } from "../../../domain/calls/call.js"
import { attempt } from "./Database.js"

const PREFIX = "lock-"
/** A socket's whole path has about 100 bytes at most. */
const FOLDER_BYTES_MAX = 80

const isHeld = (path: string): Effect.Effect<boolean> =>
  Effect.async((resume) => {
    const socket = connect(path, () => {
      socket.destroy()
      resume(Effect.succeed(true))
    }).on("error", ({ code }: NodeJS.ErrnoException) =>
      resume(Effect.succeed(code !== "ECONNREFUSED" && code !== "ENOENT"))
    )
  })

const shortPathTo = (folder: string, id: string): Effect.Effect<string, QueueUnavailable, Scope.Scope> => {
  if (Buffer.byteLength(folder) <= FOLDER_BYTES_MAX) return Effect.succeed(folder)
  const link = join(tmpdir(), `effission-${id}`)
  const made = attempt(() => symlink(folder, link))
  return Effect.as(
    Effect.acquireRelease(made, () => Effect.ignore(attempt(() => rm(link)))),
    link
  )
}

/** Holds it until the Scope closes. Each contender listens before it looks, so of two at once at most one wins. */
export const lockFolder = (folder: string): Effect.Effect<void, QueueUnavailable, Scope.Scope> =>
  Effect.flatMap(Effect.scope, (holder) =>
    Effect.gen(function* () {
      const id = randomBytes(6).toString("hex")
      const own = PREFIX + id
      const near = yield* shortPathTo(folder, id)
      const server = createServer((socket) => socket.destroy()).unref()
      const remove = (name: string) => attempt(() => rm(join(folder, name), { force: true }))
      yield* Effect.acquireRelease(
        attempt(() => once(server.listen(join(near, own)), "listening")),
        () =>
          Effect.ignore(
            Effect.zipRight(
              Effect.sync(() => server.close()),
              remove(own)
            )
          )
      ).pipe(Effect.provideService(Scope.Scope, holder))
      for (const name of yield* attempt(() => readdir(folder))) {
        if (!name.startsWith(PREFIX) || name === own) continue
        if (yield* isHeld(join(near, name)))
          return yield* new QueueUnavailable({ message: "another process has it open" })
        yield* remove(name)
      }
    }).pipe(Effect.scoped)
  )

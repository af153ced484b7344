import { mkdirSync, mkdtempSync } from "node:fs"
import { createServer } from "node:http"
import { join } from "node:path"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import { keysFromText, sign } from "../../domain/protocols/hmac.js"
import { makeFetcherServer } from "../../http/fetcher.js"
import { listen } from "../../http/listen.js"
import { io, IoError, remove } from "../../layers/fetcher/files.js"
import { SpecializerLive } from "../../layers/fetcher/Specializer.js"
import { send } from "../../layers/util/httpClient.js"
import { fetcherSettings } from "../../services/settings/fetcher.js"
import { read } from "../../services/settings/Setting.js"

/** A zip of one small deflated file. */
const ZIP =
  "UEsDBBQAAAAIAAAAIQBDvrfoAwAAAAEAAAABAAAAYUsEAFBLAQIUAxQAAAAIAAAAIQBDvrfoAwAAAAEAAAABAAAAAAAAAAAAAACAAQAAAABhUEsFBgAAAAABAAEALwAAACIAAAAAAA=="

const body = JSON.stringify({
  FetchReq: { fetchType: 1, package: { namespace: "a", name: "a" }, filename: "a", secretList: [] },
  LoadReq: { FunctionMetadata: { name: "a" }, envVersion: 3 },
  effission: { archive: { literal: ZIP, checksum: {} }, podUid: "a" }
})

const specializeCopy = Effect.gen(function* () {
  const port = yield* listen(yield* makeFetcherServer, { host: "127.0.0.1", port: 0 }, "a copy of the fetcher")
  const headers = sign(keysFromText("00"), { method: "POST", path: "/specialize", body }, Date.now())
  return yield* send(new URL(`http://127.0.0.1:${port}/specialize`), { method: "POST", headers, body })
}).pipe(Effect.provide(SpecializerLive()), Logger.withMinimumLogLevel(LogLevel.Error))

/**
 * Has a copy of the fetcher load a made-up function into a stand-in runtime. A fetcher does its work once, so without
 * this every line of it would be compiled while a caller waits. It also fails at once if the code's folder is unusable.
 */
export const warmUp = Effect.gen(function* () {
  const { codeDir } = yield* read({ codeDir: fetcherSettings.codeDir })
  const scratch = yield* io(() => {
    mkdirSync(codeDir, { recursive: true })
    return mkdtempSync(join(codeDir, ".warm-up-"))
  }).pipe(Effect.mapError(({ code, message }) => new IoError({ code, message: `cannot use ${codeDir}: ${message}` })))
  yield* Effect.addFinalizer(() => Effect.sync(() => remove(scratch)))
  const runtime = createServer((request, response) => request.resume().on("end", () => response.end()))
  const runtimePort = yield* listen(runtime, { host: "127.0.0.1", port: 0 }, "a stand-in runtime")
  const settings = new Map([
    [fetcherSettings.runtimePort.variable, String(runtimePort)],
    [fetcherSettings.codeDir.variable, scratch],
    [fetcherSettings.podInfoDir.variable, scratch],
    [fetcherSettings.key.variable, "00"]
  ])
  yield* Effect.ignore(Effect.withConfigProvider(specializeCopy, ConfigProvider.fromMap(settings)))
}).pipe(Effect.scoped)

/** Built into `dist/queue/pglite.mjs`. PGlite computes on the thread that calls it, so it gets one of its own. */
import { readFileSync } from "node:fs"
import { parentPort, workerData } from "node:worker_threads"
import { PGlite } from "@electric-sql/pglite"
import { messageOf } from "../../../../domain/util/thrown.js"

export interface Start {
  readonly folder: string
  readonly isNew: boolean
}

/** One at a time. `null` closes the database. */
export type Request = { readonly text: string; readonly values: Array<unknown> | undefined } | null
export type Reply = { readonly rows: Array<unknown> } | { readonly message: string; readonly code: string }

const SETTINGS = ["shared_buffers=32MB", "min_wal_size=32MB", "max_wal_size=128MB"]

const { folder, isNew } = workerData as Start

const database = await PGlite.create(folder, {
  ...(isNew && {
    loadDataDir: new Blob([readFileSync(new URL("empty.tar.gz", import.meta.url))], { type: "application/gzip" })
  }),
  startParams: [...PGlite.defaultStartParams, ...SETTINGS.flatMap((setting) => ["-c", setting])]
})

const answer = async ({ text, values }: NonNullable<Request>): Promise<Reply> => {
  try {
    const results = values?.length ? [await database.query(text, values)] : await database.exec(text)
    return { rows: results.flatMap(({ rows }) => rows) }
  } catch (error) {
    const { severity, code = "" } = error as { readonly severity?: string; readonly code?: string }
    // After anything worse, only a new start brings the database back.
    if (severity !== "ERROR") throw new Error(messageOf(error))
    // A script may have failed inside its own transaction.
    if (!values?.length) await database.exec("ROLLBACK")
    return { message: messageOf(error), code }
  }
}

parentPort?.on("message", (request: Request) => {
  if (request === null) void database.close().then(() => process.exit(0))
  else void answer(request).then((reply) => parentPort?.postMessage(reply))
})

// Loaded into a program with --import. Answers each message with what is left after a full collection.
import { readdirSync, readlinkSync } from "node:fs"
import { queryObjects } from "node:v8"

const sample = setTimeout(() => {})
const Timeout = sample.constructor

const isSocket = (descriptor) => {
  try {
    return readlinkSync(`/proc/self/fd/${descriptor}`).startsWith("socket:")
  } catch {
    return false
  }
}

process.on("message", () => {
  // This collects first, and finds unreferenced timers too.
  const timers = queryObjects(Timeout, { format: "count" })
  globalThis.gc()
  const sockets = readdirSync("/proc/self/fd").filter(isSocket).length
  process.send({ "heap MB": process.memoryUsage().heapUsed / 1e6, sockets, timers })
})
process.channel.unref()

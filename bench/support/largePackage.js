// A package like a function with its libraries, and a server of it.
import { createHash, randomBytes } from "node:crypto"
import { once } from "node:events"
import { createServer } from "node:http"
import { zipOf } from "../../test/support/zip.js"
import { HELLO } from "./contenders.js"
import { atEnd } from "./processes.js"

const FILES = 5000
/** In hex, which packs to half its size, so that the zip has 20 MiB. */
const RANDOM_BYTES = 3900

/** Gives the Package's `deployment`. */
export const serveLargePackage = async (host) => {
  const library = (_, index) => [
    `node_modules/library${Math.floor(index / 10)}/file${index}.js`,
    randomBytes(RANDOM_BYTES).toString("hex")
  ]
  const zip = zipOf({ "main.js": HELLO, ...Object.fromEntries(Array.from({ length: FILES - 1 }, library)) })
  const server = createServer((_, response) => response.end(zip))
  await once(server.listen(0, host), "listening")
  atEnd(() => server.close())
  const checksum = { type: "sha256", sum: createHash("sha256").update(zip).digest("hex") }
  return { type: "url", url: `http://${host}:${server.address().port}/large.zip`, checksum }
}

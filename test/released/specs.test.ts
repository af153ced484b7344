import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { expect, it } from "vitest"
import { describeRef, kindNames, refOf } from "../../src/domain/objects/schemas.js"
import { openCatalog, unzip } from "../layers/local/specs/support.js"

const FROZEN = fileURLToPath(new URL("frozen", import.meta.url))
const releases = readdirSync(FROZEN, { withFileTypes: true }).filter((entry) => entry.isDirectory())

/** The code stands in for the snapshot's place and checksum, which are no part of the format. */
const withCode = async (object) => {
  if (!object.spec?.deployment?.url.startsWith("file:")) return object
  const bytes = readFileSync(fileURLToPath(object.spec.deployment.url))
  const deployment = bytes.toString("latin1", 0, 2) === "PK" ? await unzip(bytes) : String(bytes)
  return { ...object, spec: { ...object.spec, deployment } }
}

it.each(releases.map(({ name }) => name))("the spec folder of release %s opens whole", async (release) => {
  const { catalog, problems } = await openCatalog(join(FROZEN, release))
  const objects = await Promise.all(kindNames.flatMap((kind) => [...catalog.list(kind)].map(withCode)))
  const read = Object.fromEntries(objects.map((object) => [describeRef(refOf(object)), object]))
  const expected = JSON.parse(readFileSync(join(FROZEN, `${release}.json`), "utf8"))
  // Release 0.1 passed over its TimeTrigger.
  const since = release === "0.1" ? ["TimeTrigger default/hourly"] : []
  expect(Object.keys(read).sort()).toEqual([...Object.keys(expected), ...since].sort())
  // A later release may add fields.
  expect(read).toMatchObject(expected)
  expect(problems()).toEqual(release === "0.1" ? [expect.stringContaining("has only source")] : [])
})

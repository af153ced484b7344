import { readFileSync } from "node:fs"
import { expect, it } from "vitest"

it("the page on operations explains every reason for a pod's start and end", () => {
  const [types] = /export type StartReason[^]*?export type EndReason[^]*?\n\n/.exec(
    readFileSync("src/domain/observe/events.ts", "utf8")
  )
  const reasons = types.match(/(?<=_tag: ")\w+/g)
  const page = readFileSync("docs/operations.md", "utf8")
  expect(reasons).toEqual(expect.arrayContaining(["FirstCall", "Shutdown"]))
  expect(reasons.filter((reason) => !page.includes(`\`${reason}\``))).toEqual([])
})

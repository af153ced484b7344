import { expect, it } from "vitest"
import { plan } from "../../../src/domain/deploy/plan.js"
import { object } from "../../layers/triggers/support.js"

it("leaves the weights that a canary has moved, until the project's route changes", () => {
  const route = (v2, more = {}) =>
    object("HTTPTrigger", "r", { functionref: { functionweights: { v1: 100 - v2, v2 } }, ...more })
  const canary = object("CanaryConfig", "c", { trigger: "r" })
  const changes = (manifest, found) => plan("shop", [{ manifest, origin: {} }], found).changes
  const moved = { ...changes(route(0), [])[0].manifest, spec: route(40).spec }
  expect(changes(route(0), [moved, canary])).toEqual([])
  expect(changes(route(0), [moved])).toHaveLength(1)
  expect(changes(route(0, { host: "shop.example" }), [moved, canary])).toHaveLength(1)
})

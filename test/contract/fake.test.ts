import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { SpecializationFailed } from "../../src/domain/errors.js"
import { FakePods } from "../../src/layers/memory/FakePods.js"
import { FakeWarmPools } from "../../src/layers/memory/FakeWarmPools.js"
import { code } from "./backend.js"
import { useInMemory } from "./inMemory.js"
import { contractSuite } from "./suite.js"

const objects = useInMemory(FakeWarmPools)
const sourceOf = (pod) => atob(pod.blueprint.archive.literal)

contractSuite("the fake", () => {
  const backend = objects()
  const pods = () => backend.runtime.runPromise(FakePods)
  const specialize = (pod) =>
    sourceOf(pod) === code.broken ? new SpecializationFailed({ message: "SyntaxError" }) : Effect.void
  return {
    ...backend,
    namespace: async () => ((await pods()).script({ specialize, claim: () => Effect.sleep(5) }), backend.namespace()),
    ask: async ({ address }) => code.wordOf(sourceOf(Option.getOrThrow((await pods()).at(address)))),
    crash: async (pod) => Effect.runPromise((await pods()).kill(pod)),
    exists: async ({ uid }) => (await pods()).list().some((pod) => pod.uid === uid)
  }
})

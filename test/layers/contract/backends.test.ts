import { Effect, Layer, Option } from "effect"
import { describe, expect, it } from "vitest"
import { SpecializationFailed, WarmPools } from "../../../src/index.js"
import { LocalWarmPools } from "../../../src/layers/local/LocalWarmPools.js"
import { accepts } from "../../../src/layers/util/accepts.js"
import { backendContract, FakePods, FakeWarmPools } from "../../../src/testing.js"
import { quietly } from "../../support/core.js"

const sourceOf = (pod) => atob(pod.blueprint.archive.literal)
const specialize = (pod) => (sourceOf(pod) === "broken" ? new SpecializationFailed({ message: "no" }) : Effect.void)
const scripted = Effect.map(FakePods, (pods) => pods.script({ specialize, claim: () => Effect.sleep(5) }))

const fake = {
  backend: Layer.provideMerge(Layer.effectDiscard(scripted), FakeWarmPools),
  code: { saying: (word) => word, broken: "broken", cause: "no" },
  ask: ({ address }) =>
    Effect.map(
      Effect.flatMap(FakePods, (pods) => pods.at(address)),
      sourceOf
    ),
  crash: (pod) => Effect.flatMap(FakePods, (pods) => pods.kill(pod)),
  exists: ({ uid }) => Effect.map(FakePods, (pods) => pods.list().some((pod) => pod.uid === uid))
}

const processes = {
  backend: LocalWarmPools,
  exists: ({ address }) => Effect.promise(() => accepts("127.0.0.1", Number(address.split(":")[1])))
}

describe.for(Object.entries({ "the fake": fake, "child processes": processes }))("%s", ([, subject]) => {
  for (const { name, run } of backendContract)
    it(name, () => Effect.runPromise(Effect.provide(run(subject), quietly())))
})

it.each([
  [
    "calls every pod fit",
    (real) => ({ open: (name) => Effect.map(real.open(name), (it) => ({ ...it, lossOf: () => Option.none() })) }),
    "calls no pod fit that it has deleted, or never had: whether an unknown pod is lost: expected true, but got false"
  ],
  [
    "deletes nothing",
    () => ({ delete: () => Effect.void }),
    /that is removed: it never came about that pod \S+ was gone/
  ]
])("fails a back end that %s", async (_, fault, message) => {
  const faulty = Layer.effect(
    WarmPools,
    Effect.map(WarmPools, (real) => ({ ...real, ...fault(real) }))
  )
  const subject = { ...fake, backend: Layer.provideMerge(faulty, fake.backend), patience: 300 }
  const [broken] = await Effect.partition(backendContract, ({ run }) => run(subject), { concurrency: 4 }).pipe(
    Effect.provide(quietly()),
    Effect.runPromise
  )
  expect(broken.map(({ message }) => message).join("\n")).toMatch(message)
})

import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { SoleLeader } from "../../../../src/layers/executor/SoleLeader.js"
import { ExecutorCatalog } from "../../../../src/layers/kubernetes/catalog/KubernetesCatalog.js"
import { Finalizers } from "../../../../src/layers/kubernetes/takeover/Finalizers.js"
import { Problems } from "../../../../src/services/Problems.js"
import { pass } from "../../../support/core.js"
import { fissionFunction } from "../../../support/manifests.js"
import { fakeApiServer, refuse } from "../apiServer.js"

const FISSIONS = "fission.io/function-cleanup"
const held = (namespace, ...more) => fissionFunction("f", {}, { namespace, finalizers: [FISSIONS, ...more] })

const start = (server, settings) =>
  Effect.gen(function* () {
    const below = Layer.provideMerge(Layer.merge(ExecutorCatalog, SoleLeader), server.layer(settings))
    const context = yield* Layer.build(Layer.provideMerge(Finalizers, below))
    yield* pass(100)
    return {
      problems: () =>
        Context.get(context, Problems)
          .list()
          .filter(({ kind }) => kind === "Function"),
      finalizers: () => server.list("Function").map(({ metadata }) => metadata.finalizers)
    }
  })

it.scoped("takes off Fission's finalizer and no other, in each namespace once it is served", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(held("default", "example.com/mine"), held("later"))
    const { finalizers } = yield* start(server, { EFFISSION_TAKEOVER: "alone", EFFISSION_SCOPE: "cluster" })
    expect(finalizers()).toEqual([["example.com/mine"], [FISSIONS]])
    server.put({ kind: "Namespace", metadata: { name: "later", labels: { "fission.io/enabled": "true" } } })
    // As a restored backup would.
    server.put(held("default"))
    yield* pass(100)
    expect(finalizers()).toEqual([[], []])
  })
)

it.scoped.each(["off", "beside"])("leaves it to Fission's executor while the takeover is %s", (takeover) =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(held("default"))
    expect((yield* start(server, { EFFISSION_TAKEOVER: takeover })).finalizers()).toEqual([[FISSIONS]])
  })
)

it.scoped("reports a refusal, tries again, and keeps a finalizer that was added meanwhile", () =>
  Effect.gen(function* () {
    const server = fakeApiServer()
    server.put(held("default"))
    server.intercept = ({ method }, proceed) => (method === "PATCH" ? refuse(500, "no webhook answers") : proceed)
    const { finalizers, problems } = yield* start(server, { EFFISSION_TAKEOVER: "alone" })
    expect(problems()).toMatchObject([{ name: "f", message: expect.stringContaining("no webhook answers") }])
    server.intercept = (_request, proceed) => {
      server.intercept = (_, next) => next
      server.put(held("default", "example.com/new"))
      return proceed
    }
    yield* pass(10_000)
    expect([finalizers(), problems()]).toEqual([[["example.com/new"]], []])
  })
)

import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { NameMap } from "../../domain/NameMap.js"
import type { Environment, Kind } from "../../domain/objects.js"
import type { Pod } from "../../domain/pod.js"
import { Catalog } from "../../services/Catalog.js"
import { CatalogEditor, type Manifest } from "../../services/CatalogEditor.js"
import { type FunctionOptions, Functions } from "../../services/Functions.js"
import { type FunctionHandler, PodHandlers } from "../../services/PodHandlers.js"
import { FakeCluster, type FakePod } from "../testing/FakePods.js"

const ENVIRONMENT = "effect-handlers"

export const isHandlerEnvironment = ({ metadata }: Environment): boolean => metadata.name === ENVIRONMENT

/** A handler's Package holds only its number, so that another handler is another revision. */
const manifestsOf = <R>(options: FunctionOptions<R>, namespace: string, literal: string): Array<Manifest> => {
  const { name, limits, route } = options
  const metadata = { name, namespace }
  const environment = { name: ENVIRONMENT, namespace }
  const functionref = { name }
  return [
    { kind: "Environment", metadata: environment, spec: { version: 3, runtime: { image: "none" } } },
    { kind: "Package", metadata, spec: { environment, deployment: { literal } } },
    { kind: "Function", metadata, spec: { ...limits, environment, package: { packageref: metadata } } },
    ...(route ? [{ kind: "HTTPTrigger" as const, metadata, spec: { methods: ["GET"], ...route, functionref } }] : [])
  ]
}

/** A call on a pod that ends is cut, as it would be on a real one. */
const mortal = (handler: FunctionHandler, ended: Effect.Latch): FunctionHandler => {
  const cut = Effect.zipRight(ended.await, Effect.fail("the pod ended"))
  return (request) =>
    Effect.map(
      Effect.raceFirst(
        Effect.suspend(() => handler(request)),
        cut
      ),
      (response) => {
        const { body } = response
        const whole = body === undefined || typeof body === "string" || body instanceof Uint8Array
        return whole ? response : { ...response, body: Stream.interruptWhen(body, cut) }
      }
    )
}

const make = Effect.gen(function* () {
  const catalog = yield* Catalog
  const editor = yield* CatalogEditor
  const cluster = yield* FakeCluster
  const handlers = new Map<string, FunctionHandler>()
  /** The literal under which each name is served now. */
  const current = new NameMap<string>()
  const endings = new Map<string, Effect.Latch>()
  let registrations = 0

  const endOf = ({ uid }: Pod): Effect.Latch => {
    const latch = endings.get(uid) ?? Effect.unsafeMakeLatch()
    endings.set(uid, latch)
    return latch
  }
  yield* cluster.ends.subscribe(({ uid }) => {
    endings.get(uid)?.unsafeOpen()
    endings.delete(uid)
  })

  const get = ({ uid }: Pod): Option.Option<FunctionHandler> => {
    const pod = cluster.pods.get(uid)
    if (pod === undefined || pod.loss !== undefined) return Option.none()
    // Only under test does code that is no handler get here. Its pod's name is what a test wants to know.
    const handler = handlers.get(pod.blueprint.archive.literal) ?? (() => Effect.succeed({ body: pod.name }))
    return Option.some(mortal(handler, endOf(pod)))
  }

  const unregister = (namespace: string, name: string, literal: string): Effect.Effect<void> =>
    Effect.gen(function* () {
      if (current.get({ namespace, name }) === literal) {
        current.delete({ namespace, name })
        const kinds: ReadonlyArray<Kind> = ["HTTPTrigger", "Function", "Package"]
        const [another] = current.in(namespace)
        const environment =
          another === undefined ? [{ kind: "Environment", namespace, name: ENVIRONMENT } as const] : []
        yield* editor.remove(...kinds.map((kind) => ({ kind, namespace, name })), ...environment)
      }
      // The handler's services close next, so its calls must be over.
      const runsIt = (pod: FakePod): boolean => pod.loss === undefined && pod.blueprint.archive.literal === literal
      yield* Effect.forEach([...cluster.pods.values()].filter(runsIt).map(endOf), (ended) => ended.await)
      handlers.delete(literal)
    })

  const register = <R>(options: FunctionOptions<R>) =>
    Effect.gen(function* () {
      const { name, namespace = "default" } = options
      const literal = btoa(`handler ${++registrations}`)
      const services = yield* Effect.context<R>()
      // Each call has a Scope of its own, or what it acquires would pile up in that of the registration.
      const run: FunctionHandler = (request) => Effect.provide(Effect.scoped(options.handler(request)), services)
      handlers.set(literal, run)
      yield* Scope.addFinalizer(yield* Effect.scope, unregister(namespace, name, literal))
      yield* editor.apply(...manifestsOf(options, namespace, literal))
      if (options.route === undefined) yield* editor.remove({ kind: "HTTPTrigger", namespace, name })
      current.set({ namespace, name }, literal)
      return (yield* Effect.orDie(catalog.get("Function", { namespace, name }))).metadata
    }).pipe(Effect.uninterruptible)

  return Context.make(Functions, { register }).pipe(Context.add(PodHandlers, { get }))
})

/** Puts the host's Effect handlers into pods in memory. */
export const HandlerFunctions: Layer.Layer<Functions | PodHandlers, never, Catalog | CatalogEditor | FakeCluster> =
  Layer.scopedContext(make)

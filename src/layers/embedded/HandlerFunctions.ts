import type * as HttpApp from "@effect/platform/HttpApp"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { ignoredDestinations } from "../../domain/calls/policy.js"
import { decodeObject, InvalidObject } from "../../domain/objects/decode.js"
import { NameMap } from "../../domain/objects/NameMap.js"
import {
  describeRef,
  type Environment,
  type Kind,
  type ObjectName,
  type ObjectRef
} from "../../domain/objects/schemas.js"
import type { Pod } from "../../domain/workload/pod.js"
import { compileRoute } from "../../domain/routing/route.js"
import { parseCron } from "../../domain/triggers/cron.js"
import { Catalog } from "../../services/Catalog.js"
import { CatalogEditor, type Manifest } from "../../services/CatalogEditor.js"
import { type FunctionOptions, Functions } from "../../services/Functions.js"
import { handlerServices } from "../../services/handlerServices.js"
import { type FunctionHandler, PodHandlers } from "../../services/PodHandlers.js"
import { FakeCluster, type FakePod } from "../memory/FakePods.js"
import { fromHttpApp } from "./httpApp.js"

const ENVIRONMENT = "effect-handlers"

export const isHandlerEnvironment = ({ metadata }: Environment): boolean => metadata.name === ENVIRONMENT

/** A handler's Package holds only its number, so that another handler is another revision. */
const manifestsOf = <R>(options: FunctionOptions<R>, namespace: string, literal: string): Array<Manifest> => {
  const { name, limits, route, schedule, invocation } = options
  const metadata = { name, namespace }
  const environment = { name: ENVIRONMENT, namespace }
  const functionref = { name }
  const methods = route?.method === undefined ? { methods: ["GET"] } : {}
  return [
    { kind: "Environment", metadata: environment, spec: { version: 3, runtime: { image: "none" } } },
    { kind: "Package", metadata, spec: { environment, deployment: { literal } } },
    { kind: "Function", metadata, spec: { ...limits, invocation, environment, package: { packageref: metadata } } },
    ...(route ? [{ kind: "HTTPTrigger" as const, metadata, spec: { ...methods, ...route, functionref } }] : []),
    ...(schedule === undefined
      ? []
      : [{ kind: "TimeTrigger" as const, metadata, spec: { cron: schedule, functionref } }])
  ]
}

const invalid = (message: string): InvalidObject => new InvalidObject({ message, findings: [{ path: [], message }] })

/** Refuses a route or schedule that cannot work: a spec file's is only reported, but here the caller can be told. */
const check = (manifest: Manifest): Either.Either<unknown, InvalidObject> =>
  Either.flatMap(
    decodeObject(manifest.kind, manifest),
    ({ object, warnings: [unknown] }): Either.Either<unknown, InvalidObject> => {
      if (object.kind === "Function") {
        const [ignored] = ignoredDestinations(object)
        const fault = unknown?.path[1] === "invocation" ? unknown.message : ignored?.[1]
        return fault === undefined ? Either.void : Either.left(invalid(`${object.metadata.name}: ${fault}`))
      }
      if (object.kind === "TimeTrigger") {
        return Either.mapLeft(parseCron(object.spec.cron), (it) =>
          invalid(`the schedule of ${object.metadata.name} ${it}`)
        )
      }
      if (object.kind !== "HTTPTrigger") return Either.void
      const route: Either.Either<unknown, string> =
        unknown === undefined ? compileRoute(object) : Either.left(unknown.message)
      return Either.mapLeft(route, (cause) => invalid(`the route of ${object.metadata.name}: ${cause}`))
    }
  )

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
  /** The literal under which each name is served now, and the kinds of object that were made for it. */
  const current = new NameMap<{ readonly literal: string; readonly kinds: ReadonlyArray<Kind> }>()
  const endings = new Map<string, Effect.Latch>()
  let registrations = 0
  const oneAtATime = (yield* Effect.makeSemaphore(1)).withPermits(1)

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

  const madeFor = (name: ObjectName): Array<ObjectRef> =>
    current.get(name)?.kinds.map((kind) => ({ kind, ...name })) ?? []

  const withdraw = (namespace: string, name: string, literal: string): Effect.Effect<void> =>
    Effect.gen(function* () {
      if (current.get({ namespace, name })?.literal === literal) {
        const made = madeFor({ namespace, name })
        current.delete({ namespace, name })
        const [another] = current.in(namespace)
        const environment =
          another === undefined ? [{ kind: "Environment", namespace, name: ENVIRONMENT } as const] : []
        yield* editor.remove(...made, ...environment)
      }
    }).pipe(oneAtATime)

  const unregister = (namespace: string, name: string, literal: string): Effect.Effect<void> =>
    Effect.gen(function* () {
      yield* withdraw(namespace, name, literal)
      // The handler's services close next, so its calls must be over.
      const runsIt = (pod: FakePod): boolean => pod.loss === undefined && pod.blueprint.archive.literal === literal
      yield* Effect.forEach([...cluster.pods.values()].filter(runsIt).map(endOf), (ended) => ended.await)
      handlers.delete(literal)
    })

  const publish = <R>(options: FunctionOptions<R>, literal: string) =>
    Effect.gen(function* () {
      const { name } = options
      const namespace = options.namespace || "default"
      const manifests = manifestsOf(options, namespace, literal)
      yield* Either.all(manifests.map(check))
      const kinds = manifests.map(({ kind }) => kind).filter((kind) => kind !== "Environment")
      const earlier = madeFor({ namespace, name })
      for (const kind of kinds.filter((kind) => !earlier.some((ref) => ref.kind === kind))) {
        if (Option.isNone(catalog.get(kind, { namespace, name }))) continue
        return yield* invalid(`${describeRef({ kind, namespace, name })} exists already, and is not a handler's`)
      }
      const services = yield* handlerServices<R>()
      // The type does not say so, since a host's own Functions may call the handler that it is given.
      const app = Effect.isEffect(options.handler) ? (options.handler as HttpApp.Default<unknown, R>) : undefined
      const handler = app === undefined ? options.handler.bind(options) : fromHttpApp(app)
      handlers.set(literal, (request) => Effect.provide(handler(request), services))
      yield* Effect.orDie(editor.apply(...manifests))
      yield* editor.remove(...earlier.filter(({ kind }) => !kinds.some((kept) => kept === kind)))
      current.set({ namespace, name }, { literal, kinds })
      return (yield* Effect.orDie(catalog.get("Function", { namespace, name }))).metadata
    }).pipe(oneAtATime)

  const register = <R>(options: FunctionOptions<R>) =>
    Effect.gen(function* () {
      const literal = btoa(`handler ${++registrations}`)
      const key = yield* publish(options, literal)
      yield* Scope.addFinalizer(yield* Effect.scope, unregister(key.namespace, key.name, literal))
      return key
    }).pipe(Effect.uninterruptible)

  return Context.make(Functions, { register }).pipe(Context.add(PodHandlers, { get }))
})

/** Puts the host's Effect handlers into pods in memory. */
export const HandlerFunctions: Layer.Layer<Functions | PodHandlers, never, Catalog | CatalogEditor | FakeCluster> =
  Layer.scopedContext(make)

/** A function that is defined once, by Schemas, and implemented by a Layer. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { InvokeError } from "../../domain/errors.js"
import type { InvalidObject } from "../../domain/objects/decode.js"
import type { CallFailed } from "../../domain/routing/refusal.js"
import { type FunctionOptions, Functions } from "../../services/Functions.js"
import { handlerServices } from "../../services/handlerServices.js"
import type { FunctionHandler, FunctionRequest, FunctionResponse } from "../../services/PodHandlers.js"
import { type Invocation, Router } from "../../services/Router.js"
import { annotationHeaders, withAnnotationsOf } from "./annotations.js"
import { answerTo, submit } from "./enqueue.js"
import { makeNodeHandler, type NodeContext } from "./nodeHandler.js"
import { makeWire, type Schemas } from "./wire.js"

/** A function as the Node.js runtime calls it. The runtime disposes of it when its pod ends. */
export type NodeHandler = (context: NodeContext) => Promise<FunctionResponse>

/** The service that implements the function of this name. */
export interface TypedHandler<Name extends string> {
  readonly _: unique symbol
  readonly name: Name
}

/** It has a Scope for the call. */
type Implementation<Payload, Success, Error, R> = (
  payload: Payload,
  options: Pick<FunctionRequest, "headers">
) => Effect.Effect<Success, Error, R>

/** An asynchronous call that has been stored. */
export interface Enqueued<Success, Error> {
  readonly id: string
  /** Waits until it has succeeded or is dead. */
  readonly result: Effect.Effect<Success, Error | CallFailed, Router>
}

export interface TypedFunction<Name extends string, Payload, Success, Error> extends Schemas<Payload, Success, Error> {
  readonly name: Name
  readonly namespace: string

  /** Calls it through the `Router`, wherever it runs. */
  readonly call: (
    payload: Payload,
    options?: Pick<Invocation, "headers">
  ) => Effect.Effect<Success, Error | InvokeError | CallFailed, Router>

  /** Stores a call, which is then run at least once. While one with the same `dedupKey` is unsettled, it gives that one. */
  readonly enqueue: (
    payload: Payload,
    options?: Pick<Invocation, "headers"> & { readonly dedupKey?: string }
  ) => Effect.Effect<Enqueued<Success, Error>, InvokeError | CallFailed, Router>

  /** The `result` of a call that was enqueued earlier, perhaps by another process. */
  readonly resultOf: (
    id: string,
    options?: Pick<Invocation, "headers">
  ) => Effect.Effect<Success, Error | CallFailed, Router>

  /** Implements it by a handler, or by an Effect that runs once and gives one. */
  readonly toLayer: <R = never, BuildError = never, BuildR = never>(
    build:
      | Implementation<Payload, Success, Error, R>
      | Effect.Effect<Implementation<Payload, Success, Error, R>, BuildError, BuildR>
  ) => Layer.Layer<TypedHandler<Name>, BuildError, Exclude<R | BuildR, Scope.Scope>>

  /** Serves it in memory, for as long as this Layer lives. A route takes POST unless it names methods. */
  readonly serve: (
    options?: Pick<FunctionOptions<never>, "route" | "limits" | "invocation">
  ) => Layer.Layer<never, InvalidObject, TypedHandler<Name> | Functions>

  /** Builds the Layer, and gives what a Node.js function's module exports. The Layer is released when the pod ends. */
  readonly toNodeHandler: <E>(layer: Layer.Layer<TypedHandler<Name>, E>) => Promise<NodeHandler>
}

/** A Schema that needs no service. */
type Plain = Schema.Schema.All & { readonly Context: never }
type Fields = Schema.Struct.Fields
type PlainFields<S> = S extends Plain
  ? unknown
  : S extends Fields
    ? [Schema.Struct.Context<S>] extends [never]
      ? unknown
      : never
    : never
type TypeOf<S> = S extends { readonly Type: infer A; readonly ast: unknown }
  ? A
  : S extends Schema.Struct.Fields
    ? Schema.Simplify<Schema.Struct.Type<S>>
    : never

const define = <Name extends string, P, A, E>(
  name: Name,
  namespace: string,
  schemas: Schemas<P, A, E>
): TypedFunction<Name, P, A, E> => {
  const fullName = `${namespace}/${name}`
  const wire = makeWire(fullName, schemas)
  const Tag = Context.GenericTag<TypedHandler<Name>, FunctionHandler>(`effission/Handler/${fullName}`)
  const inSpan = (kind: "client" | "server") =>
    Effect.withSpan(`${kind === "client" ? "call" : "handle"} ${fullName}`, { kind, captureStackTrace: false })

  const requestOf = Effect.fnUntraced(function* (payload: P, headers: Invocation["headers"]) {
    const request = yield* wire.requestOf(payload)
    return { ...request, headers: { ...(yield* annotationHeaders), ...headers, ...request.headers } }
  })
  const resultOf: TypedFunction<Name, P, A, E>["resultOf"] = (id, options) =>
    Effect.flatMap(answerTo(id, options?.headers), wire.resultOf)

  return {
    name,
    namespace,
    ...schemas,

    call: (payload, options) =>
      Effect.gen(function* () {
        const router = yield* Router
        return yield* wire.resultOf(
          yield* router.invoke({ namespace, name }, yield* requestOf(payload, options?.headers))
        )
      }).pipe(inSpan("client")),

    enqueue: (payload, options) =>
      requestOf(payload, options?.headers).pipe(
        Effect.flatMap((request) => submit({ namespace, name }, request, options?.dedupKey)),
        Effect.map((id) => ({ id, result: resultOf(id, options) })),
        Effect.withSpan(`enqueue ${fullName}`, { kind: "producer", captureStackTrace: false })
      ),

    resultOf,

    toLayer: <R, BuildError, BuildR>(
      build: Implementation<P, A, E, R> | Effect.Effect<Implementation<P, A, E, R>, BuildError, BuildR>
    ) =>
      Layer.scoped(
        Tag,
        Effect.gen(function* () {
          const implementation = Effect.isEffect(build) ? yield* build : build
          const services = yield* handlerServices<R>()
          return ({ headers, body }: FunctionRequest) =>
            wire
              .answer({ body }, (payload) =>
                Effect.suspend(() => implementation(payload, { headers })).pipe(inSpan("server"))
              )
              .pipe(Effect.provide(services), withAnnotationsOf(headers))
        })
      ),

    serve: ({ route, ...rest } = {}) =>
      Layer.scopedDiscard(
        Effect.gen(function* () {
          const routed = route && { route: { ...(route.method === undefined && { methods: ["POST"] }), ...route } }
          yield* (yield* Functions).register({ ...rest, ...routed, name, namespace, handler: yield* Tag })
        })
      ),

    toNodeHandler: (layer) => makeNodeHandler(layer, (request) => Effect.flatMap(Tag, (handler) => handler(request)))
  }
}

/**
 * The options are those of `Rpc.make`: the payload is a Schema or a Struct's fields, and by default there is no
 * payload, no result and no error. `name` and `namespace` are the Function's.
 */
const make = <
  const Name extends string,
  Payload extends Plain | Fields = typeof Schema.Void,
  Success extends Plain = typeof Schema.Void,
  Error extends Plain = typeof Schema.Never
>(
  name: Name,
  options: {
    readonly namespace?: string
    readonly payload?: Payload & PlainFields<Payload>
    readonly success?: Success
    readonly error?: Error
  } = {}
): TypedFunction<Name, TypeOf<Payload>, Success["Type"], Error["Type"]> => {
  const { payload = Schema.Void, success = Schema.Void, error = Schema.Never } = options
  return define(name, options.namespace || "default", {
    payloadSchema: Schema.make((Schema.isSchema(payload) ? payload : Schema.Struct(payload as Fields)).ast),
    successSchema: Schema.make(success.ast),
    errorSchema: Schema.make(error.ast)
  })
}

// Not a module's namespace: the compiler could not name its types in a program's declarations.
export const TypedFunction = { make } as const

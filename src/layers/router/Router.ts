import * as Clock from "effect/Clock"
import type * as ConfigError from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Random from "effect/Random"
import * as Runtime from "effect/Runtime"
import * as Scheduler from "effect/Scheduler"
import { functionMissing, type InvokeError } from "../../domain/errors.js"
import { keysOf } from "../../domain/protocols/hmac.js"
import type { Caller } from "../../domain/routing/exchange.js"
import { Ids } from "../../domain/routing/Ids.js"
import { CallFailed, type Refusal } from "../../domain/routing/refusal.js"
import { OWN_PATHS } from "../../domain/routing/route.js"
import { Traffic } from "../../domain/routing/Traffic.js"
import { AsyncCalls } from "../../services/AsyncCalls.js"
import { CallSender } from "../../services/CallSender.js"
import { Catalog } from "../../services/Catalog.js"
import { Executor } from "../../services/Executor.js"
import { Peers } from "../../services/Peers.js"
import { PodClient } from "../../services/PodClient.js"
import { Problems } from "../../services/Problems.js"
import { Router } from "../../services/Router.js"
import { RouterTraffic } from "../../services/RouterTraffic.js"
import { mountPath, type RouterTransport, transports } from "../../services/RouterTransport.js"
import { RouterView } from "../../services/RouterView.js"
import { submitSettings } from "../../services/settings/calls.js"
import { internalAuthSettings } from "../../services/settings/internalAuth.js"
import { routerSettings } from "../../services/settings/router.js"
import { read } from "../../services/settings/Setting.js"
import { Tracing } from "../../services/Tracing.js"
import { makeTimers } from "../util/timers.js"
import { makeAcceptor } from "./async/accept.js"
import { makeSend } from "./async/send.js"
import { Call, type CallContext } from "./Call.js"
import { makeCallLog } from "./callLog.js"
import { Dispatcher } from "./Dispatcher.js"
import { readLoginConfig } from "./featureConfig.js"
import { makeCallFibers } from "./CallFibers.js"
import { callInProcess } from "./inProcess.js"
import { makeLogin } from "./login.js"
import { makeProxy } from "./proxy.js"
import { reportTo, Routes } from "./Routes.js"
import { makeSignatureCheck } from "./signatures.js"
import { StartupQueue } from "./StartupQueue.js"

/** Effect's Random has a seed of only 32 bits, so the time goes in too. */
const makeIds = Effect.map(
  Effect.all([Random.nextInt, Random.nextInt, Random.nextInt, Clock.currentTimeMillis]),
  (seed) => new Ids(seed)
)

const errorOf = ({ cause, status, reason, message }: Refusal): InvokeError | CallFailed =>
  cause ?? new CallFailed({ status, reason, message })

const makeDispatcher = Effect.fnUntraced(function* ({ timers, traffic }: Omit<CallContext, "fibers">) {
  const settings = yield* read(routerSettings)
  const keys = keysOf(yield* read(internalAuthSettings), "router-internal")
  const loginConfig = yield* readLoginConfig
  const ownPaths = loginConfig === undefined ? OWN_PATHS : new Set([...OWN_PATHS, loginConfig.path])
  const routes = new Routes(reportTo(yield* Problems), traffic, ownPaths)
  const tracing = Option.isSome(yield* Effect.serviceOption(Tracing))
  const peers = Option.getOrUndefined(yield* Effect.serviceOption(Peers))
  const proxy = makeProxy({ ...settings, executor: yield* Executor, pods: yield* PodClient, timers, tracing, peers })
  const login = loginConfig && (yield* makeLogin(loginConfig))
  const calls = Option.getOrUndefined(yield* Effect.serviceOption(AsyncCalls))
  const dispatcher = new Dispatcher({
    peers,
    routes,
    ownPaths,
    proxy,
    publicFunctionRoutes: settings.publicFunctionRoutes,
    login,
    acceptor: makeAcceptor(calls, routes, login, (yield* read(submitSettings)).asyncBodyMax),
    checkSignature: keys.length === 0 ? undefined : makeSignatureCheck(keys),
    startup: new StartupQueue(timers, settings.startupWaitMs)
  })

  const catalog = yield* Catalog
  yield* catalog.subscribe((changes) => routes.apply(changes))
  // Run as far as it goes at once, so that over a Catalog that has synced the very first call is served.
  const watchSync = Effect.interruptible(Effect.map(catalog.synced, () => dispatcher.open()))
  const scheduler = new Scheduler.SyncScheduler()
  Runtime.runFork(yield* Effect.runtime(), watchSync, { scope: yield* Effect.scope, scheduler })
  scheduler.flush()
  return { dispatcher, routes, proxy }
})

const make = Effect.gen(function* () {
  const { debug, nosniff, accessLog } = yield* read(routerSettings)
  const { synced } = yield* Catalog
  const timers = yield* makeTimers
  const shared = {
    timers,
    debug,
    nosniff,
    ids: yield* makeIds,
    traffic: Option.getOrElse(yield* Effect.serviceOption(RouterTraffic), () => new Traffic()),
    log: yield* makeCallLog(timers, accessLog)
  }
  const { dispatcher, routes, proxy } = yield* makeDispatcher(shared)
  const context: CallContext = { ...shared, fibers: yield* makeCallFibers }

  const handle: RouterTransport["Type"]["handle"] = (caller, listener) => {
    const call = new Call(context, caller)
    dispatcher.dispatch(call, listener)
    return call
  }

  const invoke: Router["Type"]["invoke"] = (fn, request = {}) =>
    Effect.flatMap(synced, () => {
      const { namespace, name } = typeof fn === "string" ? { namespace: "default", name: fn } : fn
      const callee = routes.callee(namespace, name)
      if (callee === undefined) return functionMissing({ namespace, name })
      return callInProcess<InvokeError | CallFailed>(request, (caller: Caller, fail) => {
        const call = new Call(context, { ...caller, refused: (refused) => fail(errorOf(refused)) })
        dispatcher.invoke(call, callee)
        return call
      })
    })

  const request: Router["Type"]["request"] = (invocation) =>
    Effect.flatMap(FiberRef.get(mountPath), (base) =>
      callInProcess<never>(invocation, (caller) => handle({ ...caller, base }, "public"))
    )

  transports.set(request, {
    handle,
    refuse: (caller, refused) => new Call(context, caller).refuse(refused),
    retire: () => void (dispatcher.retired = true),
    empty: context.fibers.empty
  })
  return Context.make(Router, { invoke, request }).pipe(
    Context.add(CallSender, { send: makeSend(context, routes, proxy) }),
    Context.add(RouterView, { routes: () => routes.list(), traffic: shared.traffic })
  )
})

/** It opens no port. Closing it interrupts the calls still in flight, so a listener drains first. */
export const RouterLive: Layer.Layer<
  Router | RouterView | CallSender,
  ConfigError.ConfigError,
  Catalog | Executor | PodClient | Problems
> = Layer.scopedContext(make)

import { readFileSync, writeFileSync } from "node:fs"
import { connect } from "node:net"
import { join } from "node:path"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import { digest } from "../../domain/util/digest.js"
import {
  type Binding,
  DRAINED_FILE,
  type SpecializeReply,
  type SpecializeRequest
} from "../../domain/protocols/fetcher.js"
import { keysFromText, keysOf, TIMESTAMP_HEADER } from "../../domain/protocols/hmac.js"
import { DEFAULT_POLICY } from "../../domain/workload/policy.js"
import { resolveVariables } from "../../domain/workload/variables.js"
import { archiveSettings, registrySettings } from "../../services/settings/archives.js"
import { fetcherSettings } from "../../services/settings/fetcher.js"
import { internalAuthSettings } from "../../services/settings/internalAuth.js"
import { read, type Values } from "../../services/settings/Setting.js"
import { Specializer } from "../../services/Specializer.js"
import type { Signer } from "./download.js"
import { permanent } from "./failures.js"
import { fetchAndLoad, type LoadTarget } from "./fetchAndLoad.js"
import { makePodApi, type PodApi } from "./podApi.js"
import { storageSigner } from "./storageSigner.js"
import { isWorking, WORK_MARGIN_MS } from "./working.js"

/** Only a runtime that has crashed since the pod was Ready makes anyone wait this long. */
const RUNTIME_PATIENCE_MS = 10_000

const podInfo = (folder: string, name: string): Option.Option<string> =>
  Option.liftThrowable(() => readFileSync(join(folder, name), "utf8").trim())()

/** The executor's signature holds for a minute, and for the archive's own URL but no redirect. */
const signerFor =
  ({ effission }: SpecializeRequest, own: Signer | undefined): Signer =>
  (url) => {
    const fresh = effission?.signature && Date.now() / 1000 - Number(effission.signature[TIMESTAMP_HEADER]) < 55
    return fresh && url.href === new URL(effission.archive.url).href ? effission.signature : (own?.(url) ?? {})
  }

const listens = (port: number) =>
  Effect.async<void, Error>((resume) => {
    const socket = connect(port, "127.0.0.1", () => resume(Effect.sync(() => void socket.destroy())))
    socket.on("error", (error) => resume(Effect.fail(error)))
  })

const valuesOf = (api: PodApi, variables: NonNullable<NonNullable<SpecializeRequest["effission"]>["variables"]>) =>
  Effect.gen(function* () {
    const read = yield* Effect.forEach(
      variables.sources,
      ({ kind, ...name }) => Effect.map(api.mountOf(kind, name), (mount) => ({ kind, ...mount })),
      { concurrency: 4 }
    )
    const resolved = resolveVariables(
      variables,
      ({ kind, name }) => read.find((it) => it.kind === kind && it.name === name)?.files
    )
    return (yield* Effect.mapError(resolved, ({ message }) => permanent(`its variables cannot be set: ${message}`)))
      .values
  })

const jobOf = (api: PodApi, { FetchReq, LoadReq, effission }: SpecializeRequest) => {
  const reads = FetchReq.secretList.length + FetchReq.configMapList.length + (effission === undefined ? 1 : 0)
  // Fibers cost milliseconds in code that runs once, so there are none unless they overlap something.
  const atOnce = reads > 1 ? { concurrency: 4 } : undefined
  const parts = {
    code: effission === undefined ? api.archiveOf(FetchReq.package) : Effect.succeed(effission.archive),
    secrets: Effect.forEach(FetchReq.secretList, (name) => api.mountOf("Secret", name), atOnce),
    configMaps: Effect.forEach(FetchReq.configMapList, (name) => api.mountOf("ConfigMap", name), atOnce),
    envVars: effission?.variables ? valuesOf(api, effission.variables) : Effect.succeed(undefined)
  }
  const timeoutMs = effission?.timeoutMs
  return Effect.map(Effect.all(parts, atOnce), ({ envVars, ...found }) => ({
    ...found,
    keepArchive: FetchReq.keeparchive,
    filename: FetchReq.filename,
    loadRequest: { ...LoadReq, ...(timeoutMs && { timeoutMs }), ...(envVars && { envVars }) }
  }))
}

type Target = LoadTarget & Values<typeof registrySettings>

const perform = (
  api: PodApi,
  { insecureRegistries, ...target }: Target,
  request: SpecializeRequest
): Effect.Effect<SpecializeReply> =>
  Effect.gen(function* () {
    const [reading, job] = yield* Effect.timed(jobOf(api, request))
    const phases = { fetchMs: Duration.toMillis(reading), loadMs: 0 }
    const { namespace } = request.FetchReq.package
    const readSecret = (name: string) => Effect.map(api.mountOf("Secret", { namespace, name }), ({ files }) => files)
    yield* fetchAndLoad(job, {
      ...target,
      registries: { insecureRegistries, readSecret },
      sign: signerFor(request, target.sign),
      timed: (phase, millis) => (phases[phase] += millis)
    })
    return { outcome: "loaded", ...phases, ...(job.loadRequest.envVars && { variablesSet: true }) } as const
  }).pipe(
    Effect.catchTags({
      SpecializationFailed: ({ message }) => Effect.succeed({ outcome: "permanent", message } as const),
      PodUnavailable: ({ message }) => Effect.succeed({ outcome: "passing", message } as const)
    })
  )

const readTarget = Effect.fnUntraced(function* (settings: Values<typeof fetcherSettings>) {
  const { codeDir, secretsDir, configsDir, storageKey } = settings
  const sign =
    storageKey === ""
      ? storageSigner(keysOf(yield* read(internalAuthSettings), "storagesvc"), Option.none())
      : storageSigner(keysFromText(storageKey), podInfo(settings.podInfoDir, "namespace"))
  const runtime = { runtime: `127.0.0.1:${settings.runtimePort}`, runtimePatienceMs: RUNTIME_PATIENCE_MS }
  const rules = { limits: yield* read(archiveSettings), allowFiles: false, sign, ...(yield* read(registrySettings)) }
  return { codeDir, secretsDir, configsDir, ...runtime, ...rules } satisfies Target
})

const make = Effect.fnUntraced(function* (inherited: Binding | undefined) {
  const scope = yield* Effect.scope
  const settings = yield* read(fetcherSettings)
  const target = yield* readTarget(settings)
  const podUid = podInfo(settings.podInfoDir, "uid")
  const api = makePodApi(settings)
  const warming = yield* Effect.forkScoped(inherited ? Effect.void : api.keepWarm)
  const poll = Schedule.union(Schedule.exponential(10, 1.2), Schedule.spaced(250))
  const listening = yield* Effect.forkScoped(Effect.ignore(Effect.retry(listens(settings.runtimePort), poll)))

  let timeoutMs = inherited?.timeoutMs ?? DEFAULT_POLICY.timeoutMs
  let drainedAt: number | undefined
  let boundTo = inherited?.id
  let loaded = inherited?.reply
  let work: Fiber.Fiber<SpecializeReply> | undefined = loaded && Fiber.succeed(loaded)
  const lock = yield* Effect.makeSemaphore(1)
  const settle = Effect.fnUntraced(function* (reply: SpecializeReply) {
    if (reply.outcome === "loaded") loaded = reply
    if (reply.outcome === "passing") work = undefined
    else yield* Fiber.interruptFork(warming)
  })

  const start = (request: SpecializeRequest): Effect.Effect<Fiber.Fiber<SpecializeReply>> =>
    Effect.gen(function* () {
      const refuse = (message: string) => Fiber.succeed({ outcome: "refused", message } as const)
      const meant = request.effission?.podUid
      if (meant !== undefined && Option.exists(podUid, (uid) => uid !== meant)) {
        return refuse("the address now belongs to another pod")
      }
      // A repeat is signed afresh.
      const id = digest([request.FetchReq, request.LoadReq, request.effission?.archive])
      if ((boundTo ??= id) !== id) return refuse("the pod already holds another function")
      timeoutMs = request.effission?.timeoutMs ?? timeoutMs
      const running = Effect.tap(perform(api, target, request), (reply) => lock.withPermits(1)(settle(reply)))
      return (work ??= yield* Effect.forkIn(running, scope))
    })

  const drained = Effect.fnUntraced(function* (uid: string) {
    if (!Option.contains(podUid, uid)) return "refused"
    const now = yield* Clock.currentTimeMillis
    if (now < (drainedAt ??= now) + timeoutMs + WORK_MARGIN_MS && isWorking(target.codeDir)) return "working"
    const written = Effect.try(() => writeFileSync(join(target.codeDir, DRAINED_FILE), ""))
    return (yield* Effect.isSuccess(written)) ? "done" : "refused"
  })

  return Specializer.of({
    ready: Fiber.join(listening),
    drained,
    specialize: (request) => Effect.flatMap(lock.withPermits(1)(start(request)), Fiber.join),
    binding: () =>
      boundTo && loaded && drainedAt === undefined ? { id: boundTo, reply: loaded, timeoutMs } : undefined
  })
})

export const SpecializerLive = (inherited?: Binding) => Layer.scoped(Specializer, make(inherited))

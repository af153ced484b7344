import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import {
  environmentIdOf,
  hasSource,
  idOf,
  type KubeObject,
  packageIdOf,
  resourceOf,
  withField
} from "../../domain/deploy/objects.js"
import type { Copy, FunctionTrial, Trials } from "../../domain/deploy/trial.js"
import { span } from "../../domain/observe/words.js"
import { fifoSemaphore } from "../util/fifoSemaphore.js"
import { WRITES_AT_ONCE, writeTemporary } from "./namespace.js"
import type { DoesNotWork, Outcomes } from "./outcomes.js"
import { Progress } from "./Progress.js"

/** Each takes a pod from a pool that callers need too. */
export const LOADS_AT_ONCE = 4

/**
 * Builds and loads the copies, and gives all that failed. A Function's goes as soon as it has loaded. The others last
 * until the Scope closes, so that the real Packages can take over their builds. `known` has the other objects, by id.
 */
export const tryOut = Effect.fnUntraced(function* (
  project: string,
  { environments, packages, functions }: Trials,
  known: ReadonlyMap<string, KubeObject>,
  { built, loaded }: Outcomes
) {
  const { say } = yield* Progress
  const scope = yield* Effect.scope
  const objects = new Map(known)
  const failures: Array<DoesNotWork> = []
  const writing = fifoSemaphore(WRITES_AT_ONCE)
  const loading = fifoSemaphore(LOADS_AT_ONCE)
  const put = ({ manifest }: Copy) => writing(Scope.extend(writeTemporary(project, manifest), scope))
  /** Gives whether it worked. */
  const attempt = Effect.fnUntraced(function* <R>(
    { real }: Copy,
    done: string,
    work: Effect.Effect<unknown, DoesNotWork, R>
  ) {
    const began = yield* Clock.currentTimeMillis
    const failure = yield* Effect.merge(Effect.as(work, undefined))
    if (failure) failures.push(failure)
    else yield* say(`${idOf(real)}: ${done} in ${span((yield* Clock.currentTimeMillis) - began)}`)
    return failure === undefined
  })

  const build = Effect.fnUntraced(function* (copy: Copy) {
    const written = yield* put(copy)
    objects.set(idOf(written), written)
    if (!hasSource(written)) return true
    const building = built(copy.real, written, objects.get(environmentIdOf(written)), true)
    return yield* attempt(
      copy,
      "built",
      Effect.map(building, (it) => objects.set(idOf(it), it))
    )
  })

  const load = Effect.fnUntraced(function* (copy: FunctionTrial) {
    const written = yield* writeTemporary(project, copy.manifest)
    const { name, uid } = written.metadata
    const owners = [{ apiVersion: resourceOf("Function").apiVersion, kind: "Function", name, uid }]
    const sources = yield* Effect.forEach(copy.sources, ({ manifest }) =>
      writeTemporary(project, withField(manifest, ["metadata", "ownerReferences"], owners))
    )
    yield* attempt(
      copy,
      "passed its trial",
      loaded(copy.real, written, [...sources, ...objects.values()], "loading on trial")
    )
  }, Effect.scoped)

  for (const it of yield* Effect.forEach(environments, put, { concurrency: "unbounded" })) objects.set(idOf(it), it)
  const builds = new Map(
    yield* Effect.forEach(packages, (it) =>
      Effect.map(Effect.cached(build(it)), (once) => [idOf(it.manifest), once] as const)
    )
  )
  const trials = functions.map((it) =>
    Effect.whenEffect(loading(load(it)), builds.get(packageIdOf(it.manifest)) ?? Effect.succeed(true))
  )
  yield* Effect.all([...builds.values(), ...trials], { concurrency: "unbounded" })
  return failures
})

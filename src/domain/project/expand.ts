/** One function of the project file, as Fission's objects. */
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import { isLabel } from "../objects/decode.js"
import { type FieldPath, type Finding, findingAt } from "../objects/lenient.js"
import { type Handler, functionNameOf, functionManifests, fissionObject, type Language } from "../specs/starter.js"
import { parseCron } from "../triggers/cron.js"
import { MIN_PODS_ANNOTATION } from "../workload/policy.js"
import { invocationOf } from "./async.js"
import { containerManifest } from "./container.js"
import type { ProjectFile, ProjectFunction } from "./schema.js"
import { type Parsed, parseHandler, parseQuantity, parseRoute, parseSeconds, parseVariableName } from "./values.js"

/** A manifest, and the field of the project file that each of its own fields came from. */
export interface Expanded {
  readonly manifest: ReturnType<typeof fissionObject>
  readonly sourceOf: (path: FieldPath) => FieldPath
}

/** A variable whose value `dev` takes from `.env`. */
export interface SecretVariable {
  readonly name: string
  readonly path: FieldPath
}

export interface Expansion {
  /** Absent for an image. */
  readonly code?: {
    readonly handler: Handler
    readonly include: ReadonlyArray<string>
    readonly external: ReadonlyArray<string>
    readonly environment: Expanded
  }
  readonly objects: ReadonlyArray<Expanded>
  readonly secrets: ReadonlyArray<SecretVariable>
}

export const secretNameOf = (functionName: string): string => `${functionName}-secrets`

type Item = readonly [text: string, path: FieldPath]

export const expandFunction = (
  name: string,
  fn: ProjectFunction,
  { namespace = "default", runtimes = {} }: ProjectFile
): Either.Either<Expansion, ReadonlyArray<Finding>> => {
  const at = (...path: FieldPath): FieldPath => ["functions", name, ...path]
  const errors: Array<Finding> = []
  const refuse = (path: FieldPath, cause: string): undefined => void errors.push(findingAt(path, cause))
  const parse = <A>([text, path]: Item, parser: (text: string) => Parsed<A>): A | undefined =>
    Either.getOrElse(parser(text), (cause) => refuse(path, cause))
  const itemsOf = (key: "route" | "secrets" | "include" | "external"): Array<Item> => {
    const given = fn[key] ?? []
    return typeof given === "string" ? [[given, at(key)]] : given.map((text, index) => [text, at(key, index)])
  }
  const secondsOf = (key: "timeout" | "idleTimeout", least: number): number | undefined =>
    fn[key] === undefined ? undefined : parse([String(fn[key]), at(key)], (text) => parseSeconds(text, least))

  if (!isLabel(name)) {
    refuse(at(), `must be named with at most 63 lower-case letters, digits and -, such as ${functionNameOf(name)}`)
  }
  const alien = fn.image === undefined ? (["port", "command"] as const) : (["handler", "include", "external"] as const)
  for (const key of alien.filter((key) => fn[key] !== undefined)) {
    refuse(at(key), fn.image === undefined ? "goes only with image" : "does not go with image")
  }
  if (fn.image?.trim() === "") refuse(at("image"), "is empty")
  if (errors.length === 0 && (fn.image ?? fn.handler) === undefined) refuse(at("handler"), "is missing")
  const handler = fn.handler === undefined ? undefined : parse([fn.handler, at("handler")], parseHandler)
  if (fn.external !== undefined && handler !== undefined && handler.language !== "node") {
    refuse(at("external"), "is only for Node.js, since nothing else is bundled")
  }

  const routes: Array<Item> = (fn.route ?? fn.schedule) === undefined ? [[`/${name}`, at()]] : itemsOf("route")
  const triggers = routes.map((route, index): Expanded => {
    const spec = {
      ...parse(route, parseRoute),
      functionref: { type: "name", name },
      ...(fn.async && { invocationMode: "async" })
    }
    const triggerName = index === 0 ? name : `${name}-route-${index + 1}`
    return { manifest: fissionObject("HTTPTrigger", { name: triggerName, namespace }, spec), sourceOf: () => route[1] }
  })

  if (fn.schedule !== undefined) {
    parse([fn.schedule, at("schedule")], parseCron)
    const spec = { cron: fn.schedule, functionref: { type: "name", name } }
    triggers.push({ manifest: fissionObject("TimeTrigger", { name, namespace }, spec), sourceOf: () => at("schedule") })
  }

  const secrets = itemsOf("secrets").map(([name, path]) => ({ name, path }))
  const variables = [
    // Kubernetes would expand `$(NAME)`, and read `$$` as one.
    ...Object.entries(fn.env ?? {}).map(([key, it]) => ({
      name: key,
      value: String(it).replace(/\$/g, "$$$$"),
      path: at("env", key)
    })),
    ...secrets.map((it) => ({ ...it, valueFrom: { secretKeyRef: { name: secretNameOf(name), key: it.name } } }))
  ]
  const seen = new Set<string>()
  for (const variable of variables) {
    if (parse([variable.name, variable.path], parseVariableName) !== undefined && seen.has(variable.name)) {
      refuse(variable.path, `names ${variable.name}, which the function has already`)
    }
    seen.add(variable.name)
  }

  const amountsOf = (bound: "requests" | "limits") => {
    const amounts: Readonly<Record<string, unknown>> | undefined = fn.resources?.[bound]
    return amounts && Record.map(amounts, (it, key) => parse([String(it), at("resources", bound, key)], parseQuantity))
  }
  const resources = fn.resources && { requests: amountsOf("requests"), limits: amountsOf("limits") }
  const limits = {
    functionTimeout: secondsOf("timeout", 1),
    idletimeout: secondsOf("idleTimeout", 0),
    requestsPerPod: fn.requestsPerPod,
    concurrency: fn.concurrency
  }
  if (errors.length > 0) return Either.left(errors)

  const env = variables.length > 0 ? variables.map(({ path: _, ...variable }) => variable) : undefined
  const sourceOf: Expanded["sourceOf"] = ([, key, index = ""]) =>
    key === "invocation" ? at("async", index) : ((key === "env" ? variables[Number(index)]?.path : undefined) ?? at())
  const invocation = invocationOf(fn.async)
  if (handler === undefined) {
    const { functionTimeout, idletimeout } = limits
    const manifest = containerManifest({ name, namespace }, fn, {
      functionTimeout,
      idletimeout,
      resources,
      env,
      invocation
    })
    return Either.right({ objects: [{ manifest, sourceOf }, ...triggers], secrets })
  }

  const environment = environmentOf(
    handler.language,
    namespace,
    runtimes[handler.language],
    resources && { name, resources }
  )
  const own = functionManifests({ name, namespace, environment: environment.metadata.name, entrypoint: "" })
  const annotations = fn.minPods ? { [MIN_PODS_ANNOTATION]: String(fn.minPods) } : undefined
  return Either.right({
    code: {
      handler,
      include: itemsOf("include").map(([text]) => text),
      external: itemsOf("external").map(([text]) => text),
      environment: {
        manifest: environment,
        sourceOf: () => (resources ? at("resources") : ["runtimes", handler.language])
      }
    },
    objects: [
      { manifest: own.package, sourceOf: () => at("handler") },
      {
        manifest: fissionObject(
          "Function",
          { name, namespace, annotations },
          { ...own.function.spec, ...limits, env, invocation }
        ),
        sourceOf
      },
      ...triggers
    ],
    secrets
  })
}

/** A pod has its size before it has a function, so only a pool of its own gives a function its `resources`. */
const environmentOf = (
  language: Language,
  namespace: string,
  image = `effission-${language}`,
  own?: { readonly name: string; readonly resources: object }
) =>
  fissionObject(
    "Environment",
    { name: own ? `${own.name}-${language}` : `effission-${language}`, namespace },
    { version: 3, poolsize: own ? 1 : 2, runtime: { image }, resources: own?.resources }
  )

import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { notRunBy } from "../../domain/deploy/installation.js"
import { fieldAt, idOf } from "../../domain/deploy/objects.js"
import type { Problem } from "../../domain/observe/status.js"
import { painter } from "../../domain/observe/style.js"
import { counted, span } from "../../domain/observe/words.js"
import { compileRoute } from "../../domain/routing/route.js"
import { originOf, problemAt } from "../../domain/specs/specFile.js"
import { Cluster } from "../../layers/deploy/Cluster.js"
import { carryOut, describePlan } from "../../layers/deploy/deploy.js"
import { DeployFailed, FunctionsFailed } from "../../layers/deploy/errors.js"
import { prune } from "../../layers/deploy/namespace.js"
import { decoded } from "../../layers/deploy/outcomes.js"
import { prepare } from "../../layers/deploy/prepare.js"
import { Progress } from "../../layers/deploy/Progress.js"
import { type Project, readProject } from "../../layers/deploy/project.js"
import { refusedRoutes } from "../../layers/deploy/routes.js"
import { loadProblem } from "../check/loadProblem.js"
import { problemLines } from "../check/report.js"
import type { Program } from "../command.js"
import { readValues } from "../secret/values.js"
import { table } from "../status/table.js"
import { onCluster } from "./onCluster.js"

interface Flags {
  readonly path: string
  readonly namespace: string | undefined
  readonly dryRun: boolean
  readonly prune: boolean
  readonly secretsFrom: string | undefined
}

const routeTable = (routerUrl: string, { wanted }: Project): string => {
  const rows = wanted.flatMap(({ manifest }) => {
    const trigger = manifest.kind === "HTTPTrigger" ? decoded("HTTPTrigger", manifest) : undefined
    const route = trigger && Either.getOrUndefined(compileRoute(trigger))
    if (!route) return []
    const { methods, path, prefix, host, functions } = route
    const url = `${routerUrl.replace(/\/$/, "")}${prefix ? path.replace(/\/?$/, "/*") : path}${host && ` (Host: ${host})`}`
    return [[methods.join(",") || "any", url, functions.map(([name]) => name).join(", ")]]
  })
  return table(painter(process.stdout.isTTY && process.stdout.hasColors()), ["METHODS", "ROUTE", "FUNCTION"], rows)
}

const problemsOf = ({ wanted, locate }: Project, { failures }: FunctionsFailed): Array<Problem> =>
  failures.map(({ object, message }) => {
    const origin =
      wanted.find(({ manifest }) => idOf(manifest) === idOf(object))?.origin ?? originOf(object.kind, object)
    return object.kind === "Function"
      ? loadProblem(origin, message, (file) =>
          locate(String(fieldAt(object, "spec", "package", "packageref", "name")), file)
        )
      : problemAt(origin, { path: [], message })
  })

const deployProject = Effect.fnUntraced(function* (project: Project, flags: Flags) {
  const { say } = yield* Progress
  const { name, namespace } = project
  for (const line of problemLines(project.warnings, process.stderr)) yield* Console.error(line)
  const given = flags.secretsFrom === undefined ? {} : yield* readValues(flags.secretsFrom, project)
  yield* say(
    `${flags.dryRun ? "Comparing" : "Deploying"} ${name} ${flags.dryRun ? "with" : "to"} the namespace ${namespace} of ${(yield* Cluster).server}`
  )
  const prepared = yield* prepare(project, flags.prune, given)
  for (const line of problemLines(notRunBy(prepared.installation, project.wanted), process.stderr)) {
    yield* Console.error(line)
  }
  const { changes, removals } = prepared.plan
  const unloaded = flags.dryRun ? yield* Effect.as(describePlan(prepared), []) : yield* carryOut(project, prepared)
  if (flags.prune) yield* prune(name, removals, flags.dryRun)
  else if (removals.length > 0) {
    yield* say(
      `No longer in the project, and kept without --prune: ${removals.map(({ object }) => idOf(object)).join(", ")}`
    )
  }
  const count = changes.length + prepared.fills.lacking.length + (flags.prune ? removals.length : 0)
  if (flags.dryRun)
    return yield* say(count === 0 ? "Nothing would change." : `${counted(count, "change")} would be made.`)
  const failures = [...unloaded, ...(yield* refusedRoutes(project, prepared))]
  if (failures.length > 0) {
    return yield* new FunctionsFailed({
      message: "the cluster has the whole project, but not all of it is served",
      failures
    })
  }
  const routes = routeTable(prepared.installation.routerUrl, project)
  if (routes !== "") yield* Console.log(`\n${routes}\n`)
  yield* say(count === 0 ? "Nothing has changed." : `Made ${counted(count, "change")} in ${span(performance.now())}.`)
})

export const run = (flags: Flags): Program =>
  onCluster(
    flags.namespace,
    Effect.flatMap(readProject(flags.path, flags.namespace), (project) =>
      Effect.catchTag(
        deployProject(project, flags),
        "FunctionsFailed",
        (error) => new DeployFailed({ message: error.message, problems: problemsOf(project, error) })
      )
    )
  )

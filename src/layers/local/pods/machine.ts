import { mkdtempSync, realpathSync } from "node:fs"
import { rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Environment } from "../../../domain/objects.js"
import { Catalog } from "../../../services/Catalog.js"
import { messageOf } from "../../fetch/failures.js"
import { launchOf } from "./launch.js"
import { PodProcess } from "./PodProcess.js"
import { containerVariables, inheritedVariables } from "./variables.js"
import { startWatchdog } from "./watchdog.js"

/** There is nowhere to put the pods' files. */
export class NoWorkFolder extends Data.TaggedError("NoWorkFolder")<{ readonly message: string }> {}

/** Gives a way to start pods. When the Scope closes, they and all their files are gone. */
export const openMachine = (projectDir: string, inspectPort: number | undefined) =>
  Effect.gen(function* () {
    const catalog = yield* Catalog
    const living = new Set<PodProcess>()
    const machine = yield* Effect.acquireRelease(
      Effect.try({
        try: () => {
          const workDir = realpathSync(mkdtempSync(join(tmpdir(), "effission-pods-")))
          return { workDir, projectDir, inspectPort, watchdog: startWatchdog(workDir), ports: new Set<number>() }
        },
        catch: (error) => new NoWorkFolder({ message: `cannot make a temporary folder: ${messageOf(error)}` })
      }),
      ({ watchdog, workDir }) =>
        Effect.promise(async () => {
          await Promise.all(Array.from(living, (child) => child.stop()))
          await watchdog.close()
          await rm(workDir, { recursive: true, force: true }).catch(() => {})
        })
    )

    const launch = (environment: Environment, podName: string) =>
      Either.zipWith(
        launchOf(environment, projectDir, inheritedVariables(process.env)),
        containerVariables(environment, podName, catalog),
        (plain, variables) => ({ ...plain, env: { ...plain.env, ...variables } })
      ).pipe(Either.getOrThrowWith((cause) => new Error(cause)))

    return (environment: Environment): PodProcess => {
      const child = new PodProcess(machine, environment.metadata, (podName) => launch(environment, podName))
      living.add(child)
      void child.gone.then(() => living.delete(child))
      return child
    }
  })

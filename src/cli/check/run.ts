import * as Effect from "effect/Effect"
import { inspect } from "../../domain/specs/inspect.js"
import { servedFrom } from "../../layers/local/specs/served.js"
import { openSpecs } from "../../layers/local/specs/SpecReader.js"
import { tenantSettings } from "../../services/settings/kubernetes.js"
import { read } from "../../services/settings/Setting.js"
import type { Program } from "../command.js"
import { report } from "./report.js"

export const run = (path: string): Program =>
  Effect.gen(function* () {
    const tenancy = yield* read(tenantSettings)
    const { first } = yield* openSpecs(path, "serve")
    const { entries, problems: known } = servedFrom(first)
    const problems = [...known, ...inspect(entries, { ...tenancy, onCluster: false, known })]
    yield* report(problems, entries, first.survey.specs.others)
  })

/** What the executor tells those who have rights in a served namespace alone. It crosses releases, so only add to it. */
import * as Schema from "effect/Schema"
import type { Problem } from "../observe/status.js"
import { problemAt } from "../specs/specFile.js"
import { SWITCHES } from "../triggers/remarks.js"
import type { Wanted } from "./plan.js"

/** On the ConfigMap that holds it. */
export const INFO_LABEL = "effission/info"
export const INFO_KEY = "installation.json"
export const infoName = (installation: string): string => `${installation}-info`

/** In the Secret of a namespace's keys: signs calls to the executor's tenant port. */
export const TENANT_KEY = "executorKey"

export const Installation = Schema.Struct({
  name: Schema.String,
  /** The chart's parts that are switched on. */
  parts: Schema.Array(Schema.String),
  /** Whether there are keys. */
  signed: Schema.Boolean,
  routerUrl: Schema.String,
  /** Empty with no store. */
  storeUrl: Schema.String,
  /** Our own, which has the fetcher. */
  image: Schema.String,
  /** What a fetcher passes connections on to, as its setting is written. */
  relay: Schema.String
})
export type Installation = typeof Installation.Type

/** An image of ours that is named bare, as `effission-node`, lies beside the installation's own and has its tag. */
export const imageOn = ({ image }: Installation, name: string): string => {
  const [, suffix] = /^effission(-(?:node|python|php)(?:-builder)?)$/.exec(name) ?? []
  const [, repository, tag = ""] = /^(.*?)(:[^/@]+)?(?:@.*)?$/.exec(image) ?? []
  return suffix === undefined ? name : `${repository}${suffix}${tag}`
}

export const switchedOff = (part: string, need: string): string =>
  `${need}, but the installation has ${part}.enabled off: its operator must run helm upgrade with --set standalone=true or --set ${part}.enabled=true`

/** Only warnings, since Fission's own controllers may run these. */
export const notRunBy = ({ parts }: Installation, wanted: ReadonlyArray<Wanted>): Array<Problem> =>
  wanted.flatMap(({ origin }) => {
    const part = new Map(Object.entries(SWITCHES)).get(origin.kind)
    if (part === undefined || parts.includes(part)) return []
    return problemAt(origin, { path: [], message: switchedOff(part, "it must be run") }, "warning")
  })

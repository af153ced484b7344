/** What each command may need in its namespace. The chart's role `deployer` grants all of it. */
import * as Arr from "effect/Array"
import { kindNames, kinds } from "../objects/schemas.js"
import { resourceOf } from "./objects.js"

export interface Right {
  readonly group: string
  /** With its subresource, as in a Role. */
  readonly resource: string
  readonly verb: string
}

const rights = (group: string, resources: ReadonlyArray<string>, ...verbs: ReadonlyArray<string>): Array<Right> =>
  resources.flatMap((resource) => verbs.map((verb) => ({ group, resource, verb })))

const on = (kinds: ReadonlyArray<string>, ...verbs: ReadonlyArray<string>): Array<Right> =>
  kinds.map(resourceOf).flatMap((it) => rights(it.apiVersion === "v1" ? "" : "fission.io", [it.plural], ...verbs))

const WRITING = ["create", "patch", "delete"]
const TRIED = ["Environment", "Package", "Function"]

export const toRead = on(
  kindNames.filter((kind) => !kinds[kind].optional),
  "list"
)

export const toRemove = (kinds: ReadonlyArray<string>): Array<Right> => on(kinds, "patch", "delete")

/** Kubernetes checks `get` for a WebSocket, and from 1.35 on `create` too. */
export const toRelay = [
  ...rights("", ["pods"], "list", "watch"),
  ...rights("", ["pods/portforward"], "get", "create"),
  ...on(["Secret"], "get")
]

export const toWrite = (kinds: ReadonlyArray<string>): Array<Right> => [
  ...on([...new Set([...TRIED, ...kinds])], "list", "watch", ...WRITING),
  ...rights("", ["pods"], "list", "watch")
]

export const toSetSecrets = on(["Secret"], "get", "list", ...WRITING)

export const toReadLogs = [...rights("", ["pods"], "list", "watch"), ...rights("", ["pods/log"], "get")]

/** As in `list or watch pods, secrets; nor patch functions`. */
export const describeRights = (all: ReadonlyArray<Right>): string => {
  const verbsOf = (resource: string): string =>
    [...new Set(all.flatMap((it) => (it.resource === resource ? it.verb : [])))].join(" or ")
  const byVerbs = Arr.groupBy(new Set(all.map(({ resource }) => resource)), verbsOf)
  return Object.entries(byVerbs)
    .map(([verbs, resources]) => `${verbs} ${resources.join(", ")}`)
    .join("; nor ")
}

import { dirname, relative, resolve, sep } from "node:path"
import { fileURLToPath } from "node:url"

const SOURCE = fileURLToPath(new URL("../src", import.meta.url))

/** Lowest first. A folder may import from earlier rows only, so not from its neighbours in a row. */
const ROWS = [
  ["domain/util"],
  ["domain"],
  ["domain/objects"],
  ["domain/workload"],
  ["domain/protocols"],
  ["domain/routing", "domain/kubernetes"],
  ["domain/calls"],
  ["domain/observe"],
  ["domain/deployments", "domain/builds", "domain/ingress", "domain/triggers"],
  ["domain/ledger", "domain/specs", "domain/takeover"],
  ["domain/delegation", "domain/project", "domain/conditions"],
  ["domain/deploy"],
  ["services"],
  ["layers/util"],
  ["layers/catalog", "layers/observe"],
  ["layers/archives", "layers/calls"],
  [
    "layers/executor",
    "layers/router",
    "layers/fetcher",
    "layers/fission",
    "layers/memory",
    "layers/typed",
    "layers/worker"
  ],
  ["layers/delegation", "layers/local", "layers/kubernetes/client"],
  ["layers/builder", "layers/kubernetes/catalog", "layers/kubernetes/leader", "layers/kubernetes/status"],
  ["layers/conditions", "layers/triggers"],
  ["layers/kubernetes/poolmgr", "layers/kubernetes/routes", "layers/kubernetes/archives"],
  ["layers/kubernetes/deployments", "layers/kubernetes/takeover"],
  ["layers/kubernetes/builder", "layers/kubernetes/deploy", "layers/deploy"],
  ["layers/kubernetes"],
  ["layers/contract", "layers/embedded"],
  ["http"],
  ["cli"],
  [""]
]
/** These hold only their own files: a new folder in one of them needs a place above. */
const PARENTS = ["", "domain", "layers/kubernetes"]

const placeOf = (file) => {
  const folder = relative(SOURCE, dirname(file)).replaceAll(sep, "/")
  const holds = (name) => folder === name || (!PARENTS.includes(name) && folder.startsWith(`${name}/`))
  const row = ROWS.findIndex((names) => names.some(holds))
  return { row, name: ROWS[row]?.find(holds) ?? folder }
}

const faultOf = (from, to) => {
  if (from.row < 0) return `Give src/${from.name} its place in scripts/importOrder.js.`
  // Listeners know services by their Tags, so that any Layer can stand behind them.
  const allowed = from.name === to.name || (to.row < from.row && !(from.name === "http" && /^layers/.test(to.name)))
  return allowed ? undefined : `src/${from.name} may not import src/${to.name}: see scripts/importOrder.js.`
}

/** The ESLint rule that keeps imports between the folders of src pointing one way. */
export const importOrder = {
  create: (context) => ({
    "ImportDeclaration, ImportExpression, ExportAllDeclaration, ExportNamedDeclaration": ({ source }) => {
      if (typeof source?.value !== "string" || !source.value.startsWith(".")) return
      const message = faultOf(placeOf(context.filename), placeOf(resolve(dirname(context.filename), source.value)))
      if (message !== undefined) context.report({ node: source, message })
    }
  })
}

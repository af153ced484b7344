/** A project's folder, as what a deploy needs of it. */
import { basename } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import { imageOn, type Installation } from "../../domain/deploy/installation.js"
import { PROJECT_NAME_MAX } from "../../domain/deploy/labels.js"
import { deployedKinds, fieldAt, type KubeObject, movedTo, resourceOf, withField } from "../../domain/deploy/objects.js"
import type { Wanted } from "../../domain/deploy/plan.js"
import { encoded } from "../../domain/objects/content.js"
import { isLabel } from "../../domain/objects/decode.js"
import { isError, type Problem } from "../../domain/observe/status.js"
import type { SecretNeed } from "../../domain/project/projectFile.js"
import { archiveUrl, idOf, nameByContent } from "../../domain/protocols/storage.js"
import { TRIGGER_KINDS } from "../../domain/triggers/remarks.js"
import { inspect } from "../../domain/specs/inspect.js"
import { mappingOf } from "../../domain/specs/manifests.js"
import { isPackageEntry, servedUploadOf, UNBUILT } from "../../domain/specs/packages.js"
import { keyOf, type Origin, originOf, problemAt } from "../../domain/specs/specFile.js"
import { functionNameOf } from "../../domain/specs/starter.js"
import { NO_COMMAND } from "../../domain/workload/container.js"
import { projectSettings } from "../../services/settings/deploy.js"
import { tenantSettings } from "../../services/settings/kubernetes.js"
import { read } from "../../services/settings/Setting.js"
import { unpackedImports } from "../local/imports/unpackedImports.js"
import { shown } from "../local/specs/files.js"
import { isSpecFile, projectFileIn } from "../local/specs/location.js"
import type { Packed } from "../local/specs/pack.js"
import { render } from "../local/specs/render.js"
import { servedFrom } from "../local/specs/served.js"
import { openSpecs, type SpecReader } from "../local/specs/SpecReader.js"
import { DeployFailed } from "./errors.js"

export interface Identity {
  readonly name: string
  /** Nobody chose the name, so another project may have it too. */
  readonly isGuess: boolean
  /** It has the name of the folder above, which may hold more of the project. */
  readonly isPart: boolean
  readonly namespace: string
  readonly functions: ReadonlyArray<string>
  readonly secrets: ReadonlyArray<SecretNeed>
}

export interface Project extends Identity {
  /** The file that a runtime means by this name, for a function with this Package. */
  readonly locate: (pkg: string, name: string) => string
  /** Large archives have no URL yet, and our images no registry. */
  readonly wanted: ReadonlyArray<Wanted>
  /** Those that go to the store, by checksum. */
  readonly archives: ReadonlyMap<string, Packed>
  readonly warnings: ReadonlyArray<Problem>
}

const NOT_STORED = "store:"
const ARCHIVE_FIELDS = ["source", "deployment"]

const isDeployed = ({ kind, apiVersion }: KubeObject): boolean =>
  deployedKinds.includes(kind) && apiVersion === resourceOf(kind).apiVersion

const identityOf = Effect.fnUntraced(function* ({ location, first: { survey } }: SpecReader, target?: string) {
  const files = Array.from(survey.files.values(), ({ specs }) => specs)
  const heading = files.find((it) => it.namespace !== undefined || it.secrets !== undefined)
  const chosen = (yield* read(projectSettings)).project || heading?.name
  // A folder of specs that is not called so is the project itself.
  const own = location.language || (location.isGuess && basename(location.path) !== "specs")
  const guess = functionNameOf(own ? location.path : `${basename(location.root)}.folder`)
  const name = chosen ?? guess.slice(0, PROJECT_NAME_MAX).replace(/-$/, "")
  if (!isLabel(name) || name.length > PROJECT_NAME_MAX) {
    const message = `a project's name is at most ${PROJECT_NAME_MAX} lower-case letters, digits and -, not ${JSON.stringify(name)}`
    return yield* new DeployFailed({ message })
  }
  const { objects, others } = survey.specs
  const all = [...objects, ...others.filter(({ kind }) => deployedKinds.includes(kind))]
  const written = [...new Set(all.map((it) => it.namespace))]
  if (written.length > 1) {
    const message = `the project has objects in ${written.join(" and ")}, and a deploy is to one namespace: split it, or use effission render`
    return yield* new DeployFailed({ message })
  }
  const namespace = target ?? written[0] ?? heading?.namespace ?? "default"
  const functions = objects.flatMap((it) => (it.kind === "Function" ? it.name : []))
  const lacksProjectFile = location.isGuess === true && projectFileIn(location.root) !== undefined
  const isPart = !chosen && !own && (isSpecFile(location.path) || lacksProjectFile)
  return { name, isGuess: !chosen, isPart, namespace, functions, secrets: heading?.secrets ?? [] } satisfies Identity
})

const unreadable = (problems: ReadonlyArray<Problem>) =>
  new DeployFailed({ message: "the project has errors, so nothing was changed", problems })

/** Packs nothing. `namespace` takes the place of the project's own. */
export const readIdentity = Effect.fnUntraced(function* (path: string, namespace?: string) {
  const reader = yield* openSpecs(path, "routes")
  const errors = reader.first.problems.filter(isError)
  return errors.length > 0 ? yield* unreadable(errors) : yield* identityOf(reader, namespace)
}, Effect.scoped)

/** The server never gives `stringData` back, and a status is not ours to write. */
const comparable = (object: KubeObject): KubeObject => {
  const { stringData, status, ...rest } = JSON.parse(JSON.stringify(object)) as KubeObject
  const texts = Record.map(mappingOf(stringData), String)
  return stringData === undefined ? rest : { ...rest, data: { ...mappingOf(rest["data"]), ...encoded(texts) } }
}

const locateIn =
  ({ first: { survey } }: SpecReader): Project["locate"] =>
  (pkg, name) => {
    const entry = survey.specs.objects.filter(isPackageEntry).find((it) => it.name === pkg)
    const listing = survey.uploads.get((entry && servedUploadOf(entry.value)) ?? "")?.listing
    const { members = [], sources = [], bare = false } = (listing && Either.getOrUndefined(listing)) ?? {}
    // A file that goes as it is loses its name in the pod.
    const member =
      [...sources, ...members].find((it) => it.name === name) ??
      (bare && /^(user|deployarchive)\b/.test(name) ? members[0] : undefined)
    return member ? shown(member.path) : ""
  }

/** The archives last until the Scope closes. */
export const readProject = Effect.fnUntraced(function* (path: string, namespace?: string) {
  const reader = yield* openSpecs(path, "ship")
  const { objects, others } = reader.first.survey.specs
  const { entries, problems: known } = servedFrom(reader.first)
  const rendered = render(reader.first, NOT_STORED, { build: true })
  const origins = new Map<string, Origin>([...objects, ...others].map((it) => [keyOf(it), it]))
  const all = rendered.manifests.map((it) => {
    const origin = originOf(String(it["kind"]), it)
    return { manifest: it as KubeObject, origin: origins.get(keyOf(origin)) ?? origin }
  })
  const wanted = all.filter(({ manifest }) => isDeployed(manifest))
  // What these specs lack, the cluster may have.
  const doubts = inspect(entries, { ...(yield* read(tenantSettings)), onCluster: false, known }).filter(
    ({ message }) => message !== NO_COMMAND
  )
  const problems: Array<Problem> = [
    // A Secret that the project names is looked for on the cluster.
    ...known
      .filter((it) => !(it.kind === "Secret" && !origins.has(keyOf(it))))
      .flatMap((it) => {
        if (it.message !== UNBUILT) return it
        const message =
          "has only source, and its Environment no builder: it will lack each dependency that is not packed"
        return rendered.built.has(keyOf(it)) ? [] : { ...it, message }
      }),
    // Those of `kubectl apply` do not hold for a server-side one.
    ...rendered.problems.filter(isError),
    // A trigger or a canary that cannot work has no trial to find that out.
    ...doubts.map((it): Problem =>
      ["HTTPTrigger", ...TRIGGER_KINDS].includes(it.kind) && !/does not exist/.test(it.message)
        ? it
        : { ...it, severity: "warning" }
    ),
    ...(yield* unpackedImports(reader, entries)),
    ...all
      .filter((it) => !wanted.includes(it))
      .map(({ origin }) => problemAt(origin, { path: [], message: "is of a kind that deploy leaves out" }, "warning"))
  ]
  if (problems.some(isError)) return yield* unreadable(problems)
  const identity = yield* identityOf(reader, namespace)
  const placed = ({ manifest, origin }: Wanted): Wanted => ({
    manifest: comparable(movedTo(identity.namespace, withField(manifest, ["metadata", "namespace"], origin.namespace))),
    origin: { ...origin, namespace: identity.namespace }
  })
  return {
    ...identity,
    locate: locateIn(reader),
    wanted: wanted.map(placed),
    archives: new Map(rendered.archives.map((it) => [it.sha256, it])),
    warnings: problems
  } satisfies Project
})

/** The archives of a manifest that must be in the store. */
export const archivesOf = ({ archives }: Project, manifest: KubeObject): Array<readonly [field: string, Packed]> =>
  ARCHIVE_FIELDS.flatMap((field) => {
    const packed = archives.get(String(fieldAt(manifest, "spec", field, "checksum", "sum")))
    return packed && manifest.kind === "Package" ? [[field, packed] as const] : []
  })

/** With the installation's store in each URL, and its registry in each image of ours. */
export const wantedOn = (installation: Installation, project: Project): Array<Wanted> =>
  project.wanted.map(({ manifest: written, origin }) => {
    let manifest = written
    for (const [field, { sha256 }] of archivesOf(project, written)) {
      const url = archiveUrl(installation.storeUrl, idOf(nameByContent(project.namespace, sha256)))
      manifest = withField(manifest, ["spec", field, "url"], url)
    }
    for (const path of ["runtime", "builder"].map((it) => ["spec", it, "image"])) {
      const image = written.kind === "Environment" && fieldAt(written, ...path)
      if (typeof image === "string") manifest = withField(manifest, path, imageOn(installation, image))
    }
    return { manifest, origin }
  })

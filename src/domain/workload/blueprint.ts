import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { digest } from "../util/digest.js"
import { environmentDigest } from "./environment.js"
import { containerObjects } from "./container.js"
import {
  deployedDigest,
  EXECUTOR_TYPES,
  type ExecutorType,
  executorTypeOf,
  isContainer,
  isDeployed
} from "./executorType.js"
import { NotSupported, ObjectMissing, PackageNotBuilt } from "../errors.js"
import { lastLineOf, splitBuildlog } from "../objects/buildlog.js"
import { contentOf } from "../objects/content.js"
import {
  type Archive,
  type CatalogObject,
  describeRef,
  type FissionFunction,
  type Kind,
  type ObjectName,
  type ObjectOf,
  type ObjectRef,
  type Package,
  refOf
} from "../objects/schemas.js"
import { hasVariables } from "../objects/variables.js"
import { imageOf } from "./ociImage.js"
import type { Blueprint, Revision } from "./pod.js"
import {
  LOST_VARIABLES,
  lostVariables,
  mountedConfigMaps,
  resolveVariables,
  type Source,
  sourcesOf
} from "./variables.js"

export type Unusable = NotSupported | ObjectMissing | PackageNotBuilt

/** What a Function's pods must be made of. */
export interface Definition {
  /** Fails when no new pod can be made. */
  readonly blueprint: Either.Either<Blueprint, Unusable>
  /** The digests that a pod must have to serve; undefined when none may. With its Package unbuilt, any code will do. */
  readonly parts: Revision["parts"] | undefined
}

export type Lookup = <K extends Kind>(kind: K, name: ObjectName) => Option.Option<ObjectOf<K>>

export const isEmpty = (archive: Archive): boolean => archive.literal === "" && archive.url === "" && !archive.oci

/**
 * The code to serve, given what was served before. A build that is under way or has failed leaves `deployment` as it
 * was, or empty. A Package with no source has nothing to build, whatever its status says. After a failure of our own
 * builds, `deployment` is the last good code, and the store keeps no other.
 */
export const builtArchive = (pkg: Package, before?: Archive): Archive | undefined => {
  const { deployment, source } = pkg.spec
  const present = isEmpty(deployment) ? undefined : deployment
  const { buildstatus, buildlog } = pkg.status
  const hasOurBuildFailed = buildstatus === "failed" && splitBuildlog(buildlog)[0] !== ""
  const settled = isEmpty(source) || hasOurBuildFailed || ["", "none", "succeeded"].includes(buildstatus)
  return settled ? (present ?? (isEmpty(source) ? undefined : before)) : (before ?? present)
}

const refIn = (fn: FissionFunction, kind: Kind, { namespace, name }: ObjectName): ObjectRef => ({
  kind,
  namespace: namespace || fn.metadata.namespace,
  name
})

const sourceRef = ({ metadata }: FissionFunction, { kind, name }: Source): ObjectRef => ({
  kind,
  namespace: metadata.namespace,
  name
})

export const referencesOf = (fn: FissionFunction): ReadonlyArray<ObjectRef> => [
  ...(isContainer(fn)
    ? []
    : [refIn(fn, "Environment", fn.spec.environment), refIn(fn, "Package", fn.spec.package.packageref)]),
  ...fn.spec.secrets.map((name) => refIn(fn, "Secret", name)),
  ...mountedConfigMaps(fn).map((name) => refIn(fn, "ConfigMap", name)),
  ...sourcesOf(fn.spec).map((source) => sourceRef(fn, source))
]

/** The objects in which a pod's revision differs from what is wanted now. */
export const changedParts = (wanted: Revision["parts"], had: Revision["parts"]): ReadonlyArray<string> =>
  Object.keys(wanted).filter((name) => wanted[name] !== had[name])

const notSupported = (feature: NotSupported["feature"], what: string): Either.Either<never, NotSupported> =>
  Either.left(new NotSupported({ feature, message: `${what} is not supported` }))

/** Running, or in the queue of our own builds. */
export const isBuilding = ({ status: { buildstatus, buildlog } }: Package): boolean =>
  buildstatus === "running" || (buildstatus === "pending" && splitBuildlog(buildlog)[0] !== "")

const notBuilt = (pkg: Package): PackageNotBuilt => {
  const { buildstatus, buildlog } = pkg.status
  const why = isEmpty(pkg.spec.source)
    ? "has neither a deployment archive nor source"
    : `${isBuilding(pkg) ? "is in its first build" : "has never been built"} (build status: ${buildstatus || "none"})`
  const [record, text] = splitBuildlog(buildlog)
  const log = buildstatus === "failed" && text !== "" ? `: ${record ? lastLineOf(text) : text.trim().slice(-300)}` : ""
  return new PackageNotBuilt({ message: `${describeRef(refOf(pkg))} ${why}${log}` })
}

/**
 * The values, and a digest for each object that they come from. It covers only the keys in use, so that functions
 * which share a Secret are not restarted for each other's keys.
 */
const gatherVariables = (fn: FissionFunction, lookup: Lookup, secretKey: string) =>
  Either.gen(function* () {
    const missing = (message: string, ref = refOf(fn)): ObjectMissing => new ObjectMissing({ ...ref, message })
    if (lostVariables(fn)) return yield* Either.left(missing(LOST_VARIABLES))
    if (!hasVariables(fn.spec)) return undefined
    const find = (source: Source) => lookup(source.kind, sourceRef(fn, source))
    const read = (source: Source) => Option.getOrUndefined(Option.map(find(source), contentOf))
    const resolved = yield* Either.mapLeft(resolveVariables(fn.spec, read), ({ message, source }) =>
      missing(`its variables cannot be set: ${message}`, source && sourceRef(fn, source))
    )
    const sources = sourcesOf(fn.spec)
    const parts: Record<string, string> = {}
    for (const source of sources) {
      const name = describeRef(sourceRef(fn, source))
      parts[name] = digest(
        [parts[name], source.key === undefined ? read(source) : read(source)?.[source.key]],
        secretKey
      )
    }
    return {
      parts,
      variables: { ...resolved, sources: [...new Set(sources.flatMap((it) => Option.toArray(find(it))))] }
    }
  })

const gather = (fn: FissionFunction, lookup: Lookup, executorTypes: ReadonlyArray<ExecutorType>) =>
  Either.gen(function* () {
    const find = <K extends Kind>(kind: K, name: ObjectName): Either.Either<ObjectOf<K>, ObjectMissing> => {
      const ref = refIn(fn, kind, name)
      const missing = (message: string): ObjectMissing => new ObjectMissing({ ...ref, message })
      if (ref.name === "") return Either.left(missing(`the Function names no ${kind}`))
      if (ref.namespace !== fn.metadata.namespace) {
        return Either.left(missing(`${describeRef(ref)} is in another namespace; a Function may use only its own`))
      }
      return Either.fromOption(lookup(kind, ref), () => missing(`${describeRef(ref)} does not exist`))
    }
    const findCode = Either.gen(function* () {
      if (isContainer(fn)) return containerObjects(fn)
      const environment = yield* find("Environment", fn.spec.environment)
      if (!isDeployed(fn) && environment.spec.allowedFunctionsPerContainer === "infinite") {
        return yield* notSupported("infinite", "an Environment with allowedFunctionsPerContainer: infinite")
      }
      return { environment, package: yield* find("Package", fn.spec.package.packageref) }
    })
    const type = executorTypeOf(fn)
    if (type !== "poolmgr" && !executorTypes.includes(type)) {
      const remedy = `on a cluster, the chart's ${type}.enabled or standalone switches it on`
      return yield* Either.left(
        new NotSupported({ feature: type, message: `executor type ${type} is not supported here: ${remedy}` })
      )
    }
    return {
      ...(yield* findCode),
      secrets: yield* Either.all(fn.spec.secrets.map((name) => find("Secret", name))),
      configMaps: yield* Either.all(mountedConfigMaps(fn).map((name) => find("ConfigMap", name)))
    }
  })

/** Another pull Secret gives the same code. */
const codeDigest = (archive: Archive): string => {
  const oci = imageOf(archive)
  return digest(oci ? [oci.image, oci.digest, oci.subPath] : archive.literal || [archive.url, archive.checksum.sum])
}

export interface Sources {
  readonly lookup: Lookup
  readonly archiveOf?: (pkg: Package) => Archive | undefined
  /** Digests end up on pods, where a Secret's must not let a reader test guesses. */
  readonly secretKey?: string
  /** Those that the back end runs. By default all. */
  readonly executorTypes?: ReadonlyArray<ExecutorType>
}

/** Makes the function that resolves a Function's references. It remembers digests for as long as their objects live. */
export const makeDefine = ({
  lookup,
  archiveOf = builtArchive,
  secretKey = "",
  executorTypes = EXECUTOR_TYPES
}: Sources) => {
  const digests = new WeakMap<object, string>()
  const part = <A extends object>(owner: CatalogObject, value: A, compute: (value: A) => string): [string, string] => {
    const known = digests.get(value) ?? compute(value)
    digests.set(value, known)
    return [describeRef(refOf(owner)), known]
  }

  return (fn: FissionFunction): Definition => {
    const gathered = Either.flatMap(gather(fn, lookup, executorTypes), (objects) =>
      Either.map(gatherVariables(fn, lookup, secretKey), (own) => ({ objects, own }))
    )
    if (Either.isLeft(gathered)) return { blueprint: Either.left(gathered.left), parts: undefined }
    const { objects, own } = gathered.right
    const { environment, package: pkg, secrets, configMaps } = objects
    const version = isDeployed(fn) ? deployedDigest(fn) : fn.metadata.generation
    const withoutCode = Object.fromEntries([
      // The suffix keeps a pod that release 0.1 loaded, and so without the variables, from being adopted as current.
      [describeRef(refOf(fn)), `${fn.metadata.uid}/${version}${own ? "/variables" : ""}`],
      ...(isContainer(fn) ? [] : [part(environment, environment, environmentDigest)]),
      // An object that is also mounted counts whole, below.
      ...Object.entries(own?.parts ?? {}),
      ...secrets.map((secret) => part(secret, secret, ({ data, stringData }) => digest([data, stringData], secretKey))),
      ...configMaps.map((map) => part(map, map, ({ data, binaryData }) => digest([data, binaryData])))
    ])
    const defined = (parts: Revision["parts"], archive: Archive): Definition => {
      const revision = { id: digest(parts), parts }
      return {
        blueprint: Either.right({ revision, fn, archive, ...objects, ...(own && { variables: own.variables }) }),
        parts
      }
    }
    if (isContainer(fn)) return defined(withoutCode, pkg.spec.deployment)
    const archive = archiveOf(pkg)
    if (archive === undefined) {
      return { blueprint: Either.left(notBuilt(pkg)), parts: isEmpty(pkg.spec.source) ? undefined : withoutCode }
    }
    const code = part(pkg, archive, codeDigest)
    return defined({ ...withoutCode, [code[0]]: code[1] }, archive)
  }
}

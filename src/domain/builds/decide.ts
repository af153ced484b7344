/** Which Packages need a build, and what to write to each. */
import { isDeepStrictEqual } from "node:util"
import type { Archive, Package } from "../objects/schemas.js"
import { isEmpty } from "../workload/blueprint.js"
import { type Inputs, isPinned, sameInputs, sourceDigest } from "./inputs.js"
import { appendLine, EMPTY_LOG, type Log } from "./log.js"
import { buildlogOf, type BuildRecord, isAbout, logOf, recordOf } from "./state.js"

/** What a Package should say of its build. */
export interface Build extends Inputs {
  readonly state: BuildRecord["state"]
  readonly log: Log
  /** Replaces the deployment. */
  readonly result?: Archive
  readonly adopted?: boolean | undefined
}

/** What the Package held when it was last seen. Clients that replace the whole object wipe both. */
export interface Remembered {
  readonly record: BuildRecord | undefined
  readonly deployment: Archive | undefined
  /** Until there is a record: the digest of the source that came with this deployment. */
  readonly cameWith?: string | undefined
}

export const NOTHING_REMEMBERED: Remembered = { record: undefined, deployment: undefined }

/** Differs from every source, so that adding one starts a build. */
const NO_SOURCE: BuildRecord = { state: "succeeded", source: "", builder: "" }

const isSame = (a: Archive, b: Archive): boolean =>
  a.literal === b.literal && a.url === b.url && a.checksum.sum === b.checksum.sum && isDeepStrictEqual(a.oci, b.oci)

export const remember = (before: Remembered, pkg: Package): Remembered => {
  const { source, deployment: present } = pkg.spec
  const record = isEmpty(source) ? NO_SOURCE : (recordOf(pkg) ?? before.record)
  const deployment = !isEmpty(present) ? present : isEmpty(source) ? undefined : before.deployment
  if (record !== undefined || deployment === undefined) return { record, deployment }
  const isKnown = before.deployment !== undefined && isSame(before.deployment, deployment)
  return { record, deployment, cameWith: isKnown ? before.cameWith : sourceDigest(pkg) }
}

export const storedArchive = ({ url, sha256 }: NonNullable<BuildRecord["code"]>): Archive => ({
  type: "url",
  literal: "",
  url,
  checksum: { type: sha256 && "sha256", sum: sha256 }
})

const lastGoodOf = ({ record, deployment }: Remembered): Archive | undefined =>
  deployment ?? (record?.code && storedArchive(record.code))

const sharedBuild = (inputs: Inputs, others: Iterable<Package>): Build | undefined => {
  for (const other of others) {
    // Decoding every neighbour's record would be slow in a large namespace.
    const record = other.status.buildlog.includes(inputs.source) ? recordOf(other) : undefined
    if (record?.state !== "succeeded" || record.adopted || !sameInputs(record, inputs)) continue
    // Only an archive that a deployment names is safe from pruning.
    if (record.code === undefined || record.code.url !== other.spec.deployment.url) continue
    const log = appendLine(EMPTY_LOG, `took the build of Package ${other.metadata.name}, which has the same inputs`)
    return { ...inputs, state: "succeeded", log, result: storedArchive(record.code) }
  }
  return undefined
}

/**
 * For a Package with source and no build under way. `pending` means that one must start, and undefined that the
 * Package is none of our business. `neighbours` are the Packages of its namespace.
 */
export const decide = (
  pkg: Package,
  inputs: Inputs,
  before: Remembered,
  neighbours: Iterable<Package>
): Build | undefined => {
  const known = remember(before, pkg)
  const { record } = known
  const { buildstatus } = pkg.status
  const log = { text: logOf(pkg), skipped: record?.skipped ?? 0 }
  if (record === undefined) {
    if (!isEmpty(pkg.spec.deployment) && ["", "none", "succeeded"].includes(buildstatus)) {
      if (inputs.builder === "") return undefined
      if (known.cameWith === inputs.source) return { ...inputs, state: "succeeded", log, adopted: true }
    }
  } else if (isAbout(record, inputs)) {
    const { state, source, builder, access, adopted } = record
    const isAskedFor = buildstatus === "pending"
    const stands =
      state === "failed"
        ? !isAskedFor
        : state === "succeeded" && lastGoodOf(known) !== undefined && (isPinned(pkg) || !isAskedFor)
    if (stands) return { state, source, builder, access, log, adopted }
  }
  return (isPinned(pkg) && sharedBuild(inputs, neighbours)) || { ...inputs, state: "pending", log: EMPTY_LOG }
}

export interface PackageEdit {
  readonly deployment?: Archive
  readonly status?: { readonly buildstatus: string; readonly buildlog: string }
}

/** What the Package lacks of the build; undefined if nothing. Until a build succeeds, the last good code stays. */
export const editFor = (pkg: Package, build: Build, before: Remembered): PackageEdit | undefined => {
  const { state, source, builder, adopted, log, result } = build
  const known = remember(before, pkg)
  const deployment = result ?? lastGoodOf(known)
  // A deployment that someone put in the place of a build's result is not that result.
  const isResultKept = result === undefined && state === "succeeded" && !adopted
  const stored = deployment?.url && !deployment.literal && { url: deployment.url, sha256: deployment.checksum.sum }
  const code = isResultKept ? known.record?.code : stored || undefined
  const access = state === "failed" ? build.access : undefined
  const skipped = log.skipped || undefined
  const buildlog = buildlogOf({ state, source, builder, access, code, adopted, skipped }, log.text)
  const edit = {
    ...(deployment && !isSame(deployment, pkg.spec.deployment) && { deployment }),
    ...((pkg.status.buildstatus !== state || pkg.status.buildlog !== buildlog) && {
      status: { buildstatus: state, buildlog }
    })
  }
  return Object.keys(edit).length > 0 ? edit : undefined
}

/** Fission's tools wait for a status, which the subresource discards on creation. */
export const editWithoutSource = (pkg: Package): PackageEdit | undefined =>
  !isEmpty(pkg.spec.deployment) && (!/^(none|succeeded)$/.test(pkg.status.buildstatus) || recordOf(pkg))
    ? { status: { buildstatus: "none", buildlog: "" } }
    : undefined

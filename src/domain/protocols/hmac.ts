/** Fission's scheme for signing calls between its components (1.23 and later). */
import { createHash, createHmac, hkdfSync, timingSafeEqual } from "node:crypto"

export const TIMESTAMP_HEADER = "x-fission-auth-timestamp"
export const SIGNATURE_HEADER = "x-fission-auth-signature"
/** Tells the storage service which namespace's key signed the call. */
export const NAMESPACE_HEADER = "x-fission-auth-namespace"

const SKEW_SECONDS_MAX = 60

/** The component being called. Each has a key of its own, so that one's key opens no other. */
export type Service = "builder" | "executor" | "fetcher" | "router-internal" | "storagesvc" | "worker"

/** The first key signs, and any verifies. With none, nothing is signed and nothing is checked. */
export type Keys = ReadonlyArray<Uint8Array>

export interface Call {
  readonly method: string
  /** With the query, exactly as sent. */
  readonly path: string
  readonly body?: Uint8Array | string | undefined
  /** In hex, in place of a body that is streamed. */
  readonly bodySha256?: string
}

/** With names in lower case. */
type Headers = Readonly<Record<string, string | ReadonlyArray<string> | undefined>>

export type Refusal = "unsigned" | "stale" | "mismatch"

/** With a namespace, the key that its pods get in place of the master secret. */
export const deriveKey = (master: string, service: Service, namespace?: string): Buffer => {
  const info = ["fission-internal-v1", service, ...(namespace === undefined ? [] : [namespace])].join(":")
  return Buffer.from(hkdfSync("sha256", master, "", info, 32))
}

/** An old secret counts only beside a current one. */
export const keysOf = (
  { secret, oldSecret }: { readonly secret: string; readonly oldSecret: string },
  service: Service,
  namespace?: string
): Keys =>
  secret === "" ? [] : [secret, oldSecret].filter(Boolean).map((master) => deriveKey(master, service, namespace))

/** Reads keys as a pod gets them in `FISSION_FETCHER_KEY` and the like: in hex, or else as plain bytes. */
export const keysFromText = (key: string, oldKey = ""): Keys =>
  key === ""
    ? []
    : [key, oldKey].filter(Boolean).map((text) => Buffer.from(text, /^([0-9a-f]{2})+$/i.test(text) ? "hex" : "utf8"))

const signatureOf = (key: Uint8Array, { method, path, body = "", bodySha256 }: Call, seconds: number): string => {
  const digest = bodySha256 ?? createHash("sha256").update(body).digest("hex")
  return createHmac("sha256", key)
    .update([method, path, digest, seconds - (seconds % 60)].join("\n"))
    .digest("hex")
}

/** The headers to add to the call. `nowMs` is the date, in Unix milliseconds. */
export const sign = ([key]: Keys, call: Call, nowMs: number): Record<string, string> => {
  if (key === undefined) return {}
  const seconds = Math.floor(nowMs / 1000)
  return { [TIMESTAMP_HEADER]: String(seconds), [SIGNATURE_HEADER]: signatureOf(key, call, seconds) }
}

/**
 * The storage service before 1.27 takes no namespace's key, and no pod may have the cluster's, so the executor signs
 * the one download for it. That is done only for an archive of no namespace, which in 1.27 any namespace may read.
 */
export const signDownload = (keys: Keys, url: string, nowMs: number): Record<string, string> | undefined => {
  if (keys.length === 0 || !URL.canParse(url)) return undefined
  const { pathname, search, searchParams } = new URL(url)
  const id = searchParams.get("id") ?? ""
  const oneArchive = pathname === "/v1/archive" && searchParams.size === 1 && /^[\w./-]+$/.test(id)
  return oneArchive && !/_tenant_|\.\./i.test(id)
    ? sign(keys, { method: "GET", path: pathname + search }, nowMs)
    : undefined
}

/** The part of `verify` that needs no body, so that none is read from a caller who has not even signed. */
export const screen = (keys: Keys, headers: Headers, nowMs: number): "ok" | Refusal => {
  if (keys.length === 0) return "ok"
  const timestamp = headers[TIMESTAMP_HEADER]
  if (!timestamp || !headers[SIGNATURE_HEADER]) return "unsigned"
  if (typeof timestamp !== "string" || !/^\d{1,15}$/.test(timestamp)) return "mismatch"
  return Math.abs(Math.floor(nowMs / 1000) - Number(timestamp)) > SKEW_SECONDS_MAX ? "stale" : "ok"
}

export const verify = (keys: Keys, call: Call, headers: Headers, nowMs: number): "ok" | Refusal => {
  const screened = screen(keys, headers, nowMs)
  if (screened !== "ok" || keys.length === 0) return screened
  const given = Buffer.from(String(headers[SIGNATURE_HEADER]))
  const matches = (key: Uint8Array): boolean => {
    const expected = Buffer.from(signatureOf(key, call, Number(headers[TIMESTAMP_HEADER])))
    return given.length === expected.length && timingSafeEqual(given, expected)
  }
  return keys.some(matches) ? "ok" : "mismatch"
}

/** Completes "refused a call that …", for the operator. A caller is told nothing. */
export const describeRefusal = (refusal: Refusal): string => {
  switch (refusal) {
    case "unsigned":
      return "was not signed: give the caller the same FISSION_INTERNAL_AUTH_SECRET, or unset it here if the caller is Fission 1.22, which cannot sign"
    case "stale":
      return `was signed more than ${SKEW_SECONDS_MAX} s from our time: check the clocks of both nodes`
    case "mismatch":
      return "had a wrong signature: FISSION_INTERNAL_AUTH_SECRET must be the same on both sides"
  }
}

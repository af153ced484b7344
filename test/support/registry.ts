/** Debian's `docker-registry`, and images pushed to it. */
import { spawn, spawnSync } from "node:child_process"
import { createHash } from "node:crypto"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import { gzipSync } from "node:zlib"
import { pack } from "tar-stream"
import { freePort } from "./ports.js"
import { until } from "./until.js"

export const hasRegistry = !!process.env.CI || spawnSync("docker-registry", ["--version"]).status === 0

export const LOGIN = { username: "me", password: "s3:cret" }
const HTPASSWD = "me:$2y$04$fmCt.vZB5xgTTkETwsliyeMDddltDTMPqUv.QfYrZDgaHv5/0Oaoa"
const authorization = `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}`

export const digestOf = (bytes) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`

/** Each value is a file's text, or a tar header. */
export const tarOf = (entries): Promise<Buffer> => {
  const tar = pack()
  for (const [name, entry] of Object.entries(entries)) {
    const { content = "", ...header } = typeof entry === "string" ? { content: entry } : entry
    if (header.type) tar.entry({ name, ...header })
    else tar.entry({ name, mode: 0o600, ...header }, content)
  }
  tar.finalize()
  return buffer(tar)
}

export const pullSecret = (name, auths, metadata = {}) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, ...metadata },
  type: "kubernetes.io/dockerconfigjson",
  stringData: { ".dockerconfigjson": JSON.stringify({ auths }) }
})

/** One that wants `LOGIN`. */
export const startRegistry = async (address = "127.0.0.1") => {
  const folder = mkdtempSync(join(tmpdir(), "effission-registry-"))
  const host = `${address}:${await freePort()}`
  writeFileSync(join(folder, "users"), `${HTPASSWD}\n`)
  const config = {
    version: 0.1,
    storage: { filesystem: { rootdirectory: folder } },
    http: { addr: host },
    auth: { htpasswd: { realm: "test", path: join(folder, "users") } }
  }
  writeFileSync(join(folder, "config.yml"), JSON.stringify(config))
  const child = spawn("docker-registry", ["serve", join(folder, "config.yml")], { stdio: "ignore" })
  await until("the registry listens", () => fetch(`http://${host}/v2/`).then(Boolean, () => false))

  const ask = async (method, path, body?, type = "application/octet-stream") => {
    const url = new URL(path, `http://${host}`)
    const response = await fetch(url, { method, body, headers: { authorization, "content-type": type } })
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`)
    return response
  }
  const pushBlob = async (repository, mediaType, bytes) => {
    const place = (await ask("POST", `/v2/${repository}/blobs/uploads/`)).headers.get("location")
    await ask("PUT", `${place}&digest=${digestOf(bytes)}`, bytes)
    return { mediaType, digest: digestOf(bytes), size: bytes.length }
  }
  const pushManifest = async (name, mediaType, rest) => {
    const [repository, tag] = name.split(":")
    const text = JSON.stringify({ schemaVersion: 2, mediaType, ...rest })
    await ask("PUT", `/v2/${repository}/manifests/${tag}`, text, mediaType)
    return { mediaType, digest: digestOf(text), size: text.length }
  }
  /** A layer is entries for `tarOf`, or `[mediaType, bytes]`. Gives the image's descriptor. */
  const push = async (name, ...layers) => {
    const [repository] = name.split(":")
    const config = await pushBlob(repository, "application/vnd.oci.image.config.v1+json", Buffer.from("{}"))
    const pushed = []
    for (const layer of layers) {
      const gzipped = async () => ["application/vnd.oci.image.layer.v1.tar+gzip", gzipSync(await tarOf(layer))]
      pushed.push(await pushBlob(repository, ...(Array.isArray(layer) ? layer : await gzipped())))
    }
    return pushManifest(name, "application/vnd.oci.image.manifest.v1+json", { config, layers: pushed })
  }
  const stop = () => {
    child.kill("SIGKILL")
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 })
  }
  return { host, authorization, push, pushManifest, stop }
}

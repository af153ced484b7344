import { execFileSync, spawn, spawnSync } from "node:child_process"
import { createHash } from "node:crypto"
import { once } from "node:events"
import { mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import * as http from "node:http"
import * as https from "node:https"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { afterAll, beforeEach, describe, expect, it, onTestFinished } from "vitest"
import { replyOf, WORKING_FILE } from "../../../src/domain/protocols/fetcher.js"
import { deriveKey, sign, signDownload, verify } from "../../../src/domain/protocols/hmac.js"
import { freePort, startCommand } from "../../support/command.js"
import { tempFolder } from "../../support/folder.js"
import { needs } from "../../support/interpreters.js"
import { shut } from "../../support/shut.js"
import { until } from "../../support/until.js"
import { fromSecret } from "../../support/variables.js"

const base64 = (value) => Buffer.from(value).toString("base64")

let tls
beforeEach((context) => {
  needs(context, "openssl")
  if (tls !== undefined) return
  const folder = mkdtempSync(join(tmpdir(), "effission-tls-"))
  const options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=api"
  execFileSync("openssl", [...options.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], {
    cwd: folder,
    stdio: "ignore"
  })
  tls = { folder, key: readFileSync(join(folder, "key")), cert: readFileSync(join(folder, "cert")) }
})
afterAll(() => tls && rmSync(tls.folder, { recursive: true }))

/** A server that records its requests, and answers each with `answer`'s status and body. */
const serve = async (answer, { secure = false, port = 0 } = {}) => {
  const seen = { requests: [], connections: 0 }
  const handler = async (request, response) => {
    const call = { path: request.url, headers: request.headers, body: await text(request) }
    seen.requests.push(call)
    const [status, body = ""] = await answer(call)
    response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body))
  }
  const server = secure ? https.createServer({ ...tls, keepAliveTimeout: 90_000 }, handler) : http.createServer(handler)
  server.on("connection", () => seen.connections++)
  await once(server.listen(port, "127.0.0.1"), "listening")
  onTestFinished(() => shut(server))
  return Object.assign(seen, { port: server.address().port })
}

const launch = (args, env) => {
  // In a group of its own, with whatever it leaves its socket to.
  const child = spawn(process.execPath, ["dist/fetcher.mjs", ...args], { env, detached: true })
  let log = ""
  child.stderr.on("data", (chunk) => (log += chunk))
  const ended = once(child, "close")
  onTestFinished(async () => {
    if (!child.stderr.closed) spawnSync("sh", ["-c", `kill -9 -${child.pid}`])
    await ended
  })
  return { child, ended, log: () => log }
}

/** The bundled fetcher, with stand-ins for the runtime and the API server. */
const startPod = async ({ objects = {}, load = () => [202], env = {}, runtimePort = 0 } = {}) => {
  const folder = tempFolder({ "info/uid": "pod-1", "info/namespace": "team", "sa/token": "one", "sa/ca.crt": tls.cert })
  const runtime = runtimePort === 0 ? await serve(load) : { port: runtimePort, requests: [] }
  const api = await serve(({ path }) => objects[path.split("/namespaces/team/")[1]] ?? [404], { secure: true })
  const variables = {
    EFFISSION_FETCHER_HOST: "127.0.0.1",
    EFFISSION_FETCHER_PORT: "0",
    EFFISSION_RUNTIME_PORT: String(runtime.port),
    EFFISSION_PODINFO_DIR: `${folder}/info`,
    EFFISSION_SERVICE_ACCOUNT_DIR: `${folder}/sa`,
    KUBERNETES_SERVICE_HOST: "127.0.0.1",
    KUBERNETES_SERVICE_PORT: String(api.port),
    ...env
  }
  const fetcher = launch(
    ["-secret-dir", `${folder}/secrets`, `-cfgmap-dir=${folder}/configs`, `${folder}/code`],
    variables
  )
  const url = `http://127.0.0.1:${(await until("it listens", () => /"port":(\d+)/.exec(fetcher.log())))[1]}`
  const post = async (request, { keys = [], signal = undefined, path = "/specialize" } = {}) => {
    const body = typeof request === "string" ? request : JSON.stringify(request)
    const headers = { ...sign(keys, { method: "POST", path, body }, Date.now()), connection: "close" }
    const response = await fetch(url + path, { method: "POST", body, headers, signal })
    const reply = await response.text()
    return { status: response.status, text: reply, ...replyOf(reply).value }
  }
  return { ...fetcher, folder, url, runtime, api, post, file: (path) => readFileSync(join(folder, path), "utf8") }
}

/** As Fission's executor writes it. */
const fissions = (fetchReq = {}) => ({
  FetchReq: {
    fetchType: 1,
    package: { name: "pkg", namespace: "team", resourceVersion: "41", creationTimestamp: null },
    url: "",
    storagesvcurl: "",
    filename: "deployarchive",
    secretList: null,
    configMapList: null,
    keeparchive: false,
    ...fetchReq
  },
  LoadReq: {
    filepath: "/userfunc/deployarchive",
    functionName: "main",
    url: "",
    FunctionMetadata: { name: "hello", namespace: "team" },
    envVersion: 3
  }
})

const ours = (archive = { literal: base64("code") }, fetchReq = {}, podUid = "pod-1") => ({
  ...fissions(fetchReq),
  effission: { archive, podUid }
})

const built = (buildstatus) => [200, { spec: { deployment: { literal: base64("stored") } }, status: { buildstatus } }]
const reads = (api) => api.requests.filter(({ path }) => path !== "/version")

it("serves Fission's request from the API server, over the connection that it opened beforehand", async () => {
  const pod = await startPod({
    objects: {
      "packages/pkg": built("succeeded"),
      "secrets/db": [200, { data: { password: base64("hunter2") } }],
      "configmaps/conf": [200, { data: { mode: "fast" }, binaryData: { blob: base64("\x01") } }]
    }
  })
  await until("it has connected", () => pod.api.requests.length === 1)
  writeFileSync(`${pod.folder}/sa/token`, "rotated\n")
  const lists = {
    secretList: [{ namespace: "team", name: "db" }],
    configMapList: [{ namespace: "team", name: "conf" }]
  }
  const reply = await pod.post(fissions(lists))
  expect(reply).toMatchObject({ status: 200, outcome: "loaded" })
  expect(Math.min(reply.fetchMs, reply.loadMs)).toBeGreaterThan(0)
  const files = ["code/deployarchive", "secrets/team/db/password", "configs/team/conf/mode", "configs/team/conf/blob"]
  expect(files.map(pod.file)).toEqual(["stored", "hunter2", "fast", "\x01"])
  expect(readdirSync(`${pod.folder}/code`)).toEqual(["deployarchive"])
  expect(pod.runtime.requests.map(({ path, body }) => [path, JSON.parse(body)])).toEqual([
    ["/v2/specialize", { ...fissions().LoadReq, filepath: `${pod.folder}/code/deployarchive` }]
  ])
  expect(reads(pod.api).map(({ headers }) => headers.authorization)).toEqual(Array(3).fill("Bearer rotated"))
  expect(pod.api.connections).toBeLessThan(pod.api.requests.length)
  expect(pod.log()).not.toContain("hunter2")
})

it("takes the archive from our request, and asks the API server nothing", async () => {
  const pod = await startPod({ objects: { "packages/pkg": built("failed") } })
  expect((await pod.post(ours())).outcome).toBe("loaded")
  expect(pod.file("code/deployarchive")).toBe("code")
  expect(reads(pod.api)).toEqual([])
})

it("downloads through HTTP_PROXY, but reaches the runtime without it", async () => {
  const proxy = await serve(() => [200, "proxied"])
  const pod = await startPod({ env: { HTTP_PROXY: `http://127.0.0.1:${proxy.port}` } })
  expect((await pod.post(ours({ url: "http://code.example/a" }))).outcome).toBe("loaded")
  expect([pod.file("code/deployarchive"), proxy.requests.map(({ path }) => path)]).toEqual([
    "proxied",
    ["http://code.example/a"]
  ])
})

it("loads once, also if the first caller leaves, and refuses another function", async () => {
  let finish
  const pod = await startPod({ load: () => new Promise((resolve) => (finish = resolve)) })
  const leaving = new AbortController()
  const first = pod.post(ours(), { signal: leaving.signal })
  await until("the runtime loads", () => finish)
  leaving.abort()
  await expect(first).rejects.toThrow()
  const repeats = [pod.post(ours()), pod.post(ours())]
  expect(await pod.post(ours({ literal: base64("other") }))).toMatchObject({ status: 409, outcome: "refused" })
  finish([202])
  const [reply, ...others] = [...(await Promise.all(repeats)), await pod.post(ours())]
  expect(reply.outcome).toBe("loaded")
  expect(others).toEqual([reply, reply])
  expect(pod.runtime.requests).toHaveLength(1)
  expect(pod.file("code/deployarchive")).toBe("code")
})

it("refuses a request that is meant for another pod, and stays generic", async () => {
  const pod = await startPod()
  expect(await pod.post(ours(undefined, {}, "pod-2"))).toMatchObject({ status: 409, outcome: "refused" })
  expect((await pod.post(ours())).outcome).toBe("loaded")
})

it("remembers that the code does not load, and does not run it again", async () => {
  const pod = await startPod({ load: () => [500, "SyntaxError: no"] })
  const failure = { status: 422, outcome: "permanent", message: "SyntaxError: no" }
  expect([await pod.post(ours()), await pod.post(ours())]).toMatchObject([failure, failure])
  expect(pod.runtime.requests).toHaveLength(1)
})

it.each([
  ["a missing Package", {}, "Package team/pkg does not exist"],
  ["a failed build", { "packages/pkg": built("failed") }, "its status is failed"],
  ["a Package with no archive", { "packages/pkg": [200, { spec: {} }] }, "Package team/pkg does not have"]
])("calls %s permanent", async (_, objects, message) => {
  const pod = await startPod({ objects })
  expect(await pod.post(fissions())).toMatchObject({ outcome: "permanent", message: expect.stringContaining(message) })
})

it("tries again after a transient failure", async () => {
  const objects = { "packages/pkg": [503] }
  const pod = await startPod({ objects })
  expect(await pod.post(fissions())).toMatchObject({ status: 503, outcome: "passing" })
  objects["packages/pkg"] = built("running")
  expect(await pod.post(fissions())).toMatchObject({ outcome: "passing", message: expect.stringContaining("running") })
  objects["packages/pkg"] = built("none")
  expect((await pod.post(fissions())).outcome).toBe("loaded")
})

it("reads no file that an archive's URL names", async () => {
  const pod = await startPod()
  expect((await pod.post(ours({ url: `file://${pod.folder}/sa/token` }))).outcome).toBe("permanent")
  expect(readdirSync(`${pod.folder}/code`)).toEqual([])
})

it("takes only its namespace's key, and signs downloads from the storage service with another", async () => {
  const key = (service, namespace) => deriveKey("master", service, namespace)
  const store = await serve(({ path, headers }) =>
    verify([key("storagesvc", headers["x-fission-auth-namespace"])], { method: "GET", path }, headers, Date.now()) ===
    "ok"
      ? [200, "archived"]
      : [401]
  )
  const env = {
    FISSION_FETCHER_KEY: key("fetcher", "team").toString("hex"),
    FISSION_STORAGE_KEY: key("storagesvc", "team").toString("hex")
  }
  const pod = await startPod({ env })
  const checksum = { type: "sha256", sum: createHash("sha256").update("archived").digest("hex") }
  const request = ours({ url: `http://127.0.0.1:${store.port}/v1/archive?id=7`, checksum })
  for (const keys of [[], [key("fetcher", "other")], [key("fetcher", undefined)]]) {
    expect(await pod.post(request, { keys })).toEqual({ status: 401, text: "" })
  }
  expect((await fetch(`${pod.url}/healthz`)).status).toBe(200)
  expect((await pod.post(request, { keys: [key("fetcher", "team")] })).outcome).toBe("loaded")
  expect(pod.file("code/deployarchive")).toBe("archived")
})

it("downloads with the executor's latest signature from a storage service that knows no namespace's key", async () => {
  const keys = [deriveKey("master", "storagesvc")]
  let status = 503
  const store = await serve(({ path, headers }) =>
    verify(keys, { method: "GET", path }, headers, Date.now()) === "ok" ? [status, "archived"] : [401]
  )
  const pod = await startPod({
    env: { FISSION_STORAGE_KEY: deriveKey("master", "storagesvc", "team").toString("hex") }
  })
  const url = `http://127.0.0.1:${store.port}/v1/archive?id=7`
  const { effission, ...rest } = ours({ url })
  const signedAt = (now) => ({ ...rest, effission: { ...effission, signature: signDownload(keys, url, now) } })
  expect((await pod.post(signedAt(Date.now() - 5_000))).outcome).toBe("passing")
  status = 200
  expect((await pod.post(signedAt(Date.now()))).outcome).toBe("loaded")
  expect(pod.file("code/deployarchive")).toBe("archived")
})

it("notes that its pod has drained only for a signed call that names the pod", async () => {
  const pod = await startPod({ env: { FISSION_INTERNAL_AUTH_SECRET: "master" } })
  const keys = [deriveKey("master", "fetcher")]
  const tell = async (uid, keys) => [
    (await pod.post(uid, { keys, path: "/drained" })).status,
    readdirSync(`${pod.folder}/code`)
  ]
  expect(await tell("pod-1", [])).toEqual([401, []])
  expect(await tell("pod-2", keys)).toEqual([409, []])
  expect(await tell("pod-1", keys)).toEqual([204, [".drained"]])
})

it("holds a drained pod while its function works on, for up to the timeout", async () => {
  const working = async (timeoutMs) => {
    const pod = await startPod()
    await pod.post({ ...ours(), effission: { ...ours().effission, timeoutMs } })
    writeFileSync(`${pod.folder}/code/.working`, "")
    const tell = async () => (await pod.post("pod-1", { path: "/drained" })).status
    expect([await tell(), readdirSync(`${pod.folder}/code`).includes(".drained")]).toEqual([202, false])
    return { ...pod, tell }
  }
  const ending = await working(60_000)
  rmSync(`${ending.folder}/code/.working`)
  expect(await ending.tell()).toBe(204)
  const stuck = await working(1)
  await until("it is given up", async () => (await stuck.tell()) === 204)
})

it("reads variables from the sources that it is given and no other, and wants them acknowledged", async () => {
  const secret = [200, { data: { a: base64("hunter2") } }]
  const objects = { "secrets/db": secret, "secrets/barred": secret }
  const env = [fromSecret("A", "db", "a"), fromSecret("B", "barred", "a", true)]
  const variables = { env, sources: [{ kind: "Secret", namespace: "team", name: "db" }] }
  const request = { ...ours(), effission: { ...ours().effission, variables } }
  const pod = await startPod({ objects, load: () => [202, { envVarsSet: true }] })
  const reply = await pod.post(request)
  expect(reply).toMatchObject({ outcome: "loaded", variablesSet: true })
  expect(JSON.parse(pod.runtime.requests[0].body).envVars).toEqual({ A: "hunter2" })
  expect(reply.text + pod.log()).not.toContain("hunter2")
  const deaf = await startPod({ objects })
  expect(await deaf.post(request)).toMatchObject({
    status: 422,
    message: expect.stringContaining("did not acknowledge")
  })
})

it("derives its key from the master secret, as Fission's executor expects", async () => {
  const pod = await startPod({ env: { FISSION_INTERNAL_AUTH_SECRET: "master" } })
  expect((await pod.post(ours())).status).toBe(401)
  expect((await pod.post(ours(), { keys: [deriveKey("master", "fetcher")] })).status).toBe(200)
})

it("names what is wrong with a request, and stays generic", async () => {
  const pod = await startPod()
  for (const [request, status, cause] of [
    ["{", 400, "JSON"],
    [fissions({ filename: "../up" }), 400, "FetchReq.filename: must be a plain name"],
    [fissions({ secretList: [{ namespace: "team", name: "a/b" }] }), 400, "secretList.0.name"],
    [fissions({ fetchType: 2 }), 400, "fetchType"],
    [" ".repeat(2 * 2 ** 20 + 1), 413, "larger than"]
  ]) {
    expect(await pod.post(request)).toEqual({ status, text: expect.stringContaining(cause) })
  }
  expect((await fetch(`${pod.url}/specialize`)).status).toBe(405)
  expect((await fetch(`${pod.url}/upload`, { method: "POST" })).status).toBe(404)
  expect((await pod.post(ours())).outcome).toBe("loaded")
})

it("is ready only once the runtime listens, and ends cleanly on SIGTERM", async () => {
  const runtimePort = await freePort()
  const pod = await startPod({ runtimePort })
  expect((await fetch(`${pod.url}/readiness-healthz`)).status).toBe(503)
  await serve(() => [202], { port: runtimePort })
  await until("it is ready", async () => (await fetch(`${pod.url}/readiness-healthz`)).ok)
  pod.child.kill()
  expect(await pod.ended).toEqual([0, null])
})

it.each([
  [["-specialize-on-startup", "x"], "usage: fetcher"],
  [["/dev/null/code"], "cannot use /dev/null/code"]
])("refuses to start with %j", async (args, complaint) => {
  const fetcher = launch(args, {})
  expect(await fetcher.ended).toEqual([1, null])
  expect(fetcher.log()).toContain(complaint)
})

it("runs as a subcommand too", async () => {
  const runtime = await serve(() => [202])
  const flags = ["--host", "127.0.0.1", "--port", 0, "--runtime-port", runtime.port, "--code-dir", tempFolder()]
  const command = startCommand(["fetcher", ...flags], { env: { KUBERNETES_SERVICE_HOST: "" } })
  const [, port] = await command.printed(/"port":(\d+)/)
  const response = await fetch(`http://127.0.0.1:${port}/specialize`, { method: "POST", body: JSON.stringify(ours()) })
  expect(await response.json()).toMatchObject({ outcome: "loaded" })
})

describe("a fetcher that exits when idle", () => {
  const withShell = (shell: string) => {
    const bin = tempFolder({})
    symlinkSync(execFileSync("which", [shell], { encoding: "utf8" }).trim(), `${bin}/sh`)
    return startPod({ env: { PATH: bin, EFFISSION_FETCHER_IDLE_EXIT: "50ms" } })
  }
  const starts = (pod) => pod.log().split("fetcher listening").length - 1
  /** The names of the live processes in its group. */
  const processes = (pod) =>
    spawnSync("ps", ["-o", "stat=,comm=", "-s", pod.child.pid], { encoding: "utf8" })
      .stdout.split("\n")
      .flatMap((line) => /^[^Z]\S* +(.*)/.exec(line)?.[1] ?? [])
  const isGone = (pod) => until("only a shell is left", () => String(processes(pod)) === "sh")

  it("comes back for each connection, and knows what it loaded", async (context) => {
    needs(context, "busybox")
    const pod = await withShell("busybox")
    const first = await pod.post(ours())
    await isGone(pod)
    await until("it has exited cleanly", () => pod.child.exitCode === 0)
    expect(starts(pod)).toBe(1)
    expect(await pod.post(ours())).toEqual(first)
    await isGone(pod)
    expect(await pod.post(ours({ literal: base64("other") }))).toMatchObject({ status: 409 })
    await isGone(pod)
    writeFileSync(`${pod.folder}/code/${WORKING_FILE}`, "")
    expect(await pod.post("pod-1", { path: "/drained" })).toMatchObject({ status: 202 })
    expect([pod.runtime.requests.length, starts(pod)]).toEqual([1, 4])
  })

  it("goes on serving under a shell that cannot wait for a connection", async () => {
    const pod = await withShell("bash")
    const first = await pod.post(ours())
    await until("it has started again", () => starts(pod) === 2 && pod.child.exitCode === 0)
    expect(await pod.post(ours())).toEqual(first)
  })
})

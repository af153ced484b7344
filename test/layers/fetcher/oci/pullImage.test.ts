import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs"
import { join } from "node:path"
import { gzipSync } from "node:zlib"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { contentOf, encoded } from "../../../../src/domain/objects/content.js"
import { placeCode } from "../../../../src/layers/fetcher/placeCode.js"
import { tempFolder } from "../../../support/folder.js"
import { hasRegistry, LOGIN, pullSecret, startRegistry, tarOf } from "../../../support/registry.js"
import { serve } from "../support.js"

const limits = { archiveBytesMax: 100_000, unpackedBytesMax: 200_000, entriesMax: 30 }
const symlink = (linkname) => ({ type: "symlink", linkname })
const secretOf = (auths) => contentOf(pullSecret("s", auths))

const treeOf = (folder, above = "") =>
  Object.fromEntries(
    readdirSync(folder).flatMap((name) => {
      const [path, stats] = [join(folder, name), lstatSync(join(folder, name))]
      if (stats.isDirectory()) return Object.entries(treeOf(path, `${above}${name}/`))
      return [[above + name, stats.isFile() ? readFileSync(path, "utf8") : `-> ${readlinkSync(path)}`]]
    })
  )

describe.runIf(hasRegistry)("an OCI package", () => {
  let registry
  let images = 0
  beforeAll(async () => void (registry = await startRegistry()))
  afterAll(() => registry?.stop())

  const pull = async (oci, secrets = [secretOf({ [registry.host]: LOGIN })]) => {
    const folder = tempFolder()
    const target = join(folder, "code")
    const imagePullSecrets = secrets.map((_, at) => ({ name: String(at) }))
    const code = { literal: "", url: "", oci: { digest: "", subPath: "", imagePullSecrets, ...oci } }
    const registries = { insecureRegistries: [], readSecret: (name) => Effect.succeed(secrets[name]) }
    const logged = []
    const logger = Logger.replace(
      Logger.defaultLogger,
      Logger.make(({ message }) => logged.push(...message))
    )
    const work = placeCode(code, false, target, { limits, allowFiles: false, registries })
    const { left: error } = await Effect.runPromise(Effect.provide(Effect.either(work), logger))
    expect(readdirSync(folder)).toEqual(error ? [] : ["code"])
    return { target, logged, error: error && `${error._tag}: ${error.message}`, files: !error && treeOf(target) }
  }
  const pushed = async (layers, oci = {}) => {
    const name = `team/code-${images++}:1`
    await registry.push(name, ...layers)
    return pull({ image: `${registry.host}/${name}`, ...oci })
  }

  it("is its layers laid over each other, readable by any user", async () => {
    const { files, target } = await pushed([
      {
        "./a.js": "1",
        "gone/x": "1",
        "old/x": "1",
        "old/deep/y": "1",
        was: "file",
        "will/x": "1",
        ln: symlink("a.js")
      },
      { "a.js": "2", ".wh.gone": "", "old/deep/z": "2", "old/.wh..wh..opq": "", "was/x": "2", will: "file" },
      [
        "application/vnd.oci.image.layer.v1.tar",
        await tarOf({
          "/run.sh": { content: "#!", mode: 0o4700 },
          same: { type: "link", linkname: "a.js" },
          "é b/empty": ""
        })
      ]
    ])
    expect(files).toEqual({
      "a.js": "2",
      ln: "-> a.js",
      "old/deep/z": "2",
      "was/x": "2",
      will: "file",
      "run.sh": "#!",
      same: "2",
      "é b/empty": ""
    })
    expect(["a.js", "run.sh"].map((name) => statSync(join(target, name)).mode & 0o7777)).toEqual([0o644, 0o755])
  })

  it.each(["srv/app", "/srv/app/", "./srv//app"])("is what lies under the subPath %s", async (subPath) => {
    const layers = [
      { "srv/app/old": "1", "srv/application": "no", "dev/null": { type: "character-device" } },
      { "srv/.wh..wh..opq": "", "srv/app/new": "2", ".wh.new": "" }
    ]
    expect((await pushed(layers, { subPath })).files).toEqual({ new: "2" })
  })

  it("writes and removes nothing through a link, and skips one that points outside", async () => {
    const outside = tempFolder()
    const { files, logged } = await pushed([
      { through: symlink(outside), up: symlink("../.."), "lib/a": "1", alias: symlink("lib") },
      { "through/x": "2", "alias/.wh.a": "" }
    ])
    expect([files, readdirSync(outside)]).toEqual([{ "through/x": "2", "lib/a": "1", alias: "-> lib" }, []])
    expect(logged).toEqual([expect.stringContaining('the link "up" points outside')])
  })

  it.each([
    [[{ "../x": "1" }], {}, 'its entry "../x" lies outside the image'],
    [[{ x: { type: "link", linkname: "../../etc/passwd" } }], {}, "is a hard link to no file of the package"],
    [[{ x: { type: "fifo" } }], {}, "is no file, folder or link"],
    [[{ "a/x": "1" }], { subPath: "b" }, "it has no file under /b"],
    [[{ "a/x": "1" }], { subPath: "a/x" }, "is no folder, which oci.subPath must be"],
    [[{ x: "0".repeat(150_000) }, { x: "0".repeat(150_000) }], {}, "more than the limit of 200000 bytes"],
    [[["application/vnd.oci.image.layer.v1.tar+gzip", gzipSync(Buffer.alloc(2e6))]], {}, "limit of 200000 bytes"],
    [[{ x: symlink("a".repeat(4097)) }], {}, 'its entry "x" has a name or a target of more than 4096 bytes'],
    [[{ ["a".repeat(4097)]: symlink("x") }], {}, `${"a".repeat(256)}" has a name or a target of more than`],
    [[{ ["d/".repeat(30) + "x"]: "" }], {}, "more than the limit of 30 files and folders"],
    [[["application/vnd.oci.image.layer.v1.tar", Buffer.alloc(100_001)]], {}, "larger than the limit of 100000"],
    [[["application/vnd.oci.image.layer.v1.tar+zstd", Buffer.from("z")]], {}, "tar+zstd, not tar or tar+gzip"],
    [[["application/vnd.oci.image.layer.v1.tar+gzip", Buffer.from("text")]], {}, "is not a usable tar file"],
    [[{ x: "1" }], { digest: `sha256:${"0".repeat(64)}` }, "the registry has no sha256:0000"]
  ])("fails for good, and leaves nothing: %#", async (layers, oci, cause) => {
    const { error } = await pushed(layers, oci)
    expect(error).toMatch(/^SpecializationFailed: cannot pull 127\S+: /)
    expect(error).toContain(cause)
  })

  it("fails on a tar file that ends in the middle of an entry", async () => {
    const cut = (await tarOf({ x: "1".repeat(5000) })).subarray(0, 2000)
    expect((await pushed([["application/vnd.oci.image.layer.v1.tar", cut]])).error).toContain("not a usable tar file")
  })

  it("is the digest's image after the tag has moved, and this machine's in an index", async () => {
    const first = await registry.push("moved:1", { x: "first" })
    const second = await registry.push("moved:1", { x: "second" })
    const image = `${registry.host}/moved:1`
    expect((await pull({ image })).files).toEqual({ x: "second" })
    expect((await pull({ image, digest: first.digest })).files).toEqual({ x: "first" })
    const platform = (architecture) => ({ platform: { os: "linux", architecture } })
    const manifests = [
      { ...second, ...platform("s390x") },
      { ...first, ...platform(process.arch.replace("x64", "amd64")) }
    ]
    const { digest } = await registry.pushManifest("moved:all", "application/vnd.oci.image.index.v1+json", {
      manifests
    })
    expect((await pull({ image: `${registry.host}/moved@${digest}` })).files).toEqual({ x: "first" })
  })

  it("logs in with the first Secret that works, and says what is wrong with the others", async () => {
    await registry.push("team/private:1", { x: "1" })
    const oci = { image: `${registry.host}/team/private:1` }
    const stale = secretOf({ [registry.host]: { ...LOGIN, password: "old" } })
    const auth = btoa(`${LOGIN.username}:${LOGIN.password}`)
    const old = encoded({ ".dockercfg": JSON.stringify({ [`http://${registry.host}/v1/`]: { auth } }) })
    expect((await pull(oci, [stale, old])).files).toEqual({ x: "1" })
    expect((await pull(oci, [secretOf({ [`${registry.host}/team`]: LOGIN })])).files).toEqual({ x: "1" })
    expect((await pull(oci, [stale])).error).toContain("refuses the credentials")
    const others = secretOf({ "registry.example": LOGIN, [`${registry.host}/tea`]: LOGIN, [registry.host]: {} })
    expect((await pull(oci, [others])).error).toContain(
      `no Secret of oci.imagePullSecrets has one for ${registry.host}`
    )
    const { error } = await pull(oci, [encoded({ token: "private" })])
    expect(error).toMatch(/Secret 0 is no pull Secret/)
  })

  /** As the large registries are: a token service, and blobs from another host. */
  const startFront = async (change = (_path, bytes) => bytes, redirected = /\/blobs\//) => {
    const relay = async ({ url, headers: { accept } }, response) => {
      const headers = { authorization: registry.authorization, ...(accept && { accept }) }
      const reply = await fetch(`http://${registry.host}${url}`, { headers })
      response.end(change(url, Buffer.from(await reply.arrayBuffer())))
    }
    const seen = { cdn: [], tokens: [] }
    const cdn = await serve((request, response) => {
      seen.cdn.push(request.headers.authorization)
      return relay(request, response)
    })
    const host = await serve((request, response) => {
      const { url, headers } = request
      if (url.startsWith("/token")) {
        seen.tokens.push([decodeURIComponent(url), headers.authorization])
        return response.end('{"token":"t"}')
      }
      const challenge = { "www-authenticate": `Bearer realm="http://${host}/token",service="front"` }
      if (headers.authorization !== "Bearer t") return response.writeHead(401, challenge).end()
      if (!redirected.test(url)) return relay(request, response)
      response.writeHead(307, { location: `http://${cdn}${url}` }).end()
    })
    return { host, seen }
  }

  it("gets a token, and keeps it from the host of the blobs", async () => {
    await registry.push("front:1", { x: "1" })
    const { host, seen } = await startFront()
    expect((await pull({ image: `${host}/front:1` }, [])).files).toEqual({ x: "1" })
    expect((await pull({ image: `${host}/front:1` }, [secretOf({ [host]: LOGIN })])).files).toEqual({ x: "1" })
    const asked = "/token?service=front&scope=repository:front:pull"
    expect(seen).toEqual({
      cdn: [undefined, undefined],
      tokens: [
        [asked, undefined],
        [asked, registry.authorization]
      ]
    })
  })

  it("follows a manifest to another host, and keeps the token from it", async () => {
    const { digest } = await registry.push("mirrored:1", { x: "1" })
    const { host, seen } = await startFront(undefined, /./)
    expect((await pull({ image: `${host}/mirrored`, digest }, [secretOf({ [host]: LOGIN })])).files).toEqual({ x: "1" })
    expect(seen.cdn).toEqual([undefined, undefined])
  })

  it.each([
    ["token service", (place) => [401, { "www-authenticate": `Bearer realm="${place}"` }]],
    ["place of the manifest", (location) => [307, { location }]]
  ])("does not go to a %s over plain HTTP on a host that is not listed", async (what, answer) => {
    let asked = 0
    // The same server, by a name that is not taken for loopback.
    const other = (await serve((_, response) => response.end(String(asked++)))).replace("127.0.0.1", "[::ffff:7f00:1]")
    const host = await serve((_, response) => response.writeHead(...answer(`http://${other}/`)).end())
    const { error } = await pull({ image: `${host}/code` }, [secretOf({ [host]: LOGIN })])
    expect([error, asked]).toEqual([expect.stringContaining(`${what} ${other} is not on https, nor in`), 0])
  })

  it("gives up on a manifest that is redirected without end", async () => {
    const host = await serve((_, response) => response.writeHead(307, { location: "again" }).end())
    expect((await pull({ image: `${host}/code` }, [])).error).toContain("more than 10 redirects")
  })

  it.each([
    ["manifests", (bytes) => `${bytes} `, "in place of sha256:"],
    ["blobs", (bytes) => Buffer.from(bytes).reverse(), "arrived with other content"]
  ])("refuses %s that are not what their digest says", async (part, change, cause) => {
    const { digest } = await registry.push("changed:1", { x: "1" })
    const { host } = await startFront((path, bytes) => (path.includes(part) ? change(bytes) : bytes))
    const { error, target } = await pull({ image: `${host}/changed`, digest }, [])
    expect([error, existsSync(target)]).toEqual([expect.stringContaining(cause), false])
  })

  it("tries a registry that fails again, and leaves the rest to another pod", async () => {
    let asked = 0
    const host = await serve((_, response) => response.writeHead(503).end(String(asked++)))
    expect((await pull({ image: `${host}/code` }, [])).error).toMatch(/^PodUnavailable: .*answered 503/)
    expect(asked).toBe(3)
  })
})

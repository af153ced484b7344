import { createHash } from "node:crypto"
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as Logger from "effect/Logger"
import fc from "fast-check"
import { describe, expect, it } from "vitest"
import { placeCode } from "../../../src/layers/fetcher/placeCode.js"
import { tempFolder } from "../../support/folder.js"
import { until } from "../../support/until.js"
import { link, rawZip, serve } from "./support.js"

const limits = { archiveBytesMax: 100_000, unpackedBytesMax: 200_000, entriesMax: 20 }
const literal = (bytes: string | Buffer) => ({ literal: Buffer.from(bytes).toString("base64") })
const sha256 = (text: string) => ({ type: "sha256", sum: createHash("sha256").update(text).digest("hex") })

const prepare = (code, { keep = false, folder = tempFolder(), ...rules } = {}) => {
  const target = join(folder, "code")
  const whole = { literal: "", url: "", checksum: { type: "", sum: "" }, ...code }
  return { folder, target, work: placeCode(whole, keep, target, { limits, allowFiles: false, ...rules }) }
}

const place = async (code, options?) => {
  const { folder, target, work } = prepare(code, options)
  const logged: Array<unknown> = []
  const logger = Logger.replace(
    Logger.defaultLogger,
    Logger.make(({ message }) => logged.push(...message))
  )
  const error = Either.merge(await Effect.runPromise(Effect.provide(Effect.either(work), logger)))
  const read = (path = "") => readFileSync(join(target, path), "utf8")
  return { error, logged, target, read, left: readdirSync(folder) }
}

const refused = async (code, message: RegExp, options?) => {
  const { error, left } = await place(code, options)
  expect(error).toMatchObject({ _tag: "SpecializationFailed", message: expect.stringMatching(message) })
  expect(left).toEqual([])
}

describe("a plain file", () => {
  it("is placed for any user to read, and a literal wins over the URL and its checksum", async () => {
    const { read, target, left } = await place({ ...literal("hi"), url: "nonsense", checksum: sha256("other") })
    expect([read(), statSync(target).mode & 0o044, left]).toEqual(["hi", 0o044, ["code"]])
  })

  it("replaces older code", async () => {
    const { read } = await place(literal("new"), { folder: tempFolder({ "code/old.js": "old" }) })
    expect(read()).toBe("new")
  })

  it("is read from a file URL only where that is allowed", async () => {
    const url = pathToFileURL(join(tempFolder({ "a b.js": "mine" }), "a b.js")).href
    expect((await place({ url, checksum: sha256("mine") }, { allowFiles: true })).read()).toBe("mine")
    await refused({ url }, /only http and https/)
    await refused({ url: `${url}x` }, /b\.jsx: there is no such file/, { allowFiles: true })
    await refused({ url: new URL(".", url).href }, /not a file/, { allowFiles: true })
  })

  it("is checked and copied when it is large, too", async () => {
    const large = "a".repeat(300_000)
    const url = pathToFileURL(join(tempFolder({ large }), "large")).href
    const rules = { allowFiles: true, limits: { ...limits, archiveBytesMax: 300_000 } }
    expect((await place({ url, checksum: sha256(large) }, rules)).read()).toBe(large)
    await refused({ url, checksum: sha256("a") }, /checksum/, rules)
  })

  it("is refused when absent or too large", async () => {
    await refused({}, /has no code/)
    await refused({ url: "not a url" }, /not valid/)
    await refused(literal(Buffer.alloc(100_001)), /limit of 100000 bytes/)
  })
})

describe("a download", () => {
  it("follows redirects, and asks for a signature at each", async () => {
    const address = await serve(({ url, headers }, response) =>
      url === "/a" ? response.writeHead(302, { location: "/b" }).end() : response.end(`signed ${headers["x-for"]}`)
    )
    const code = { url: `http://${address}/a`, checksum: sha256("signed /b") }
    expect((await place(code, { sign: (url) => ({ "x-for": url.pathname }) })).read()).toBe("signed /b")
  })

  it("is never redirected to a file, or for ever", async () => {
    const file = pathToFileURL(join(tempFolder({ a: "a" }), "a")).href
    const address = await serve(({ url }, response) =>
      response.writeHead(307, { location: url === "/file" ? file : url }).end()
    )
    await refused({ url: `http://${address}/file` }, /only http and https/, { allowFiles: true })
    await refused({ url: `http://${address}/loop` }, /more than 10 redirects/)
  })

  it("must match its checksum", async () => {
    const url = `http://${await serve((_, response) => response.end("code"))}/`
    await refused({ url, checksum: sha256("other") }, /checksum of http.* is \w{64}, but the Package says/)
    await refused({ url, checksum: { type: "md5", sum: "00" } }, /must be sha256/)
  })

  it("fails for good on a 404, and shows no credentials", async () => {
    const address = await serve((_, response) => response.writeHead(404).end())
    await refused({ url: `http://me:pw@${address}/a?token=t` }, /^cannot download http:\/\/[\d.:]+\/a: .* 404$/)
  })

  it("is tried again after a 503 or a cut, which are no fault of the code", async () => {
    let calls = 0
    const address = await serve((_, response) => {
      if (++calls === 2) response.writeHead(200, { "content-length": 9 }).write("half", () => response.destroy())
      else response.writeHead(calls === 3 ? 200 : 503).end("whole")
    })
    expect((await place({ url: `http://${address}/` })).read()).toBe("whole")
    expect((await place({ url: `http://${address}/` })).error).toMatchObject({
      _tag: "PodUnavailable",
      permanent: false
    })
  })

  it("stops at the limit, with or without a length", async () => {
    const address = await serve(({ url }, response) =>
      response.writeHead(200, url === "/length" ? { "content-length": 1e9 } : {}).write(Buffer.alloc(150_000))
    )
    for (const path of ["length", "chunked"]) await refused({ url: `http://${address}/${path}` }, /limit of 100000/)
  })

  it("leaves nothing when it is interrupted", async () => {
    const { folder, work } = prepare({ url: `http://${await serve((_, response) => response.write("slow"))}/` })
    const fiber = Effect.runFork(work)
    await until("the download has begun", () => readdirSync(folder).length > 0)
    await Effect.runPromise(Fiber.interrupt(fiber))
    expect(readdirSync(folder)).toEqual([])
  })
})

describe("a zip", () => {
  const zip = (...entries) => literal(rawZip(entries))

  it("is unpacked with its programs, links and names intact", async () => {
    const { read, target, left } = await place(
      zip(
        { name: "lib/é.js", content: "é" },
        { name: "win\\a.js", content: "a" },
        { name: "empty/" },
        { name: "./run", mode: 0o100700 },
        link("bin/tool", "../lib/é.js")
      )
    )
    expect([read("lib/é.js"), read("win/a.js"), read("bin/tool"), left]).toEqual(["é", "a", "é", ["code", "code.tmp"]])
    expect(["run", "win/a.js"].map((name) => statSync(join(target, name)).mode & 0o005)).toEqual([5, 4])
    expect(readdirSync(join(target, "empty"))).toEqual([])
  })

  it("stays beside its folder, where Fission's dotnet8 runtime reads it", async () => {
    const bytes = rawZip([{ name: "a" }])
    expect(readFileSync(`${(await place(literal(bytes))).target}.tmp`)).toEqual(bytes)
  })

  it("loses only the links that point outside, with a warning, and what macOS adds", async () => {
    const litter = ["__MACOSX/._a", "._a", "b/.DS_Store"].map((name) => ({ name }))
    const { logged, target } = await place(zip({ name: "a" }, link("up", "../out"), link("root", "/"), ...litter))
    expect(readdirSync(target)).toEqual(["a"])
    expect(logged).toEqual([/"up" points outside/, /"root" points outside/].map((it) => expect.stringMatching(it)))
  })

  it("has its large entries unpacked and checked as its small ones are", async () => {
    const content = "large ".repeat(100_000)
    const rules = { limits: { ...limits, unpackedBytesMax: 1e6 } }
    expect((await place(zip({ name: "a", content }), rules)).read("a")).toBe(content)
    await refused(zip({ name: "a", content, crc: 1 }), /"a" is damaged/, rules)
    await refused(zip({ name: "a", content, size: 300_000 }), /not a usable zip/, rules)
  })

  describe("of many batches", () => {
    const rules = { limits: { archiveBytesMax: 1e7, unpackedBytesMax: 1e7, entriesMax: 1000 } }
    const sizeOf = (n: number) => (n % 100 === 50 ? 200_000 : n % 7 === 0 ? 0 : n * 3)
    const files = Array.from({ length: 600 }, (_, n) => ({
      name: `d${n % 9}/f${n}`,
      content: `${n},`.repeat(sizeOf(n))
    }))

    it("gives each file its own content, and a name that comes twice its later one", async () => {
      const again = [1, 50].map((n) => ({ name: files[n].name, content: "later" }))
      const { read } = await place(zip(...files, ...again), rules)
      const expected = new Map([...files, ...again].map(({ name, content }) => [name, content]))
      expect([...expected].filter(([name, content]) => read(name) !== content).map(([name]) => name)).toEqual([])
    })

    it("names the one file that is damaged", () =>
      refused(zip(...files.with(400, { ...files[400], crc: 1 })), /"d4\/f400" is damaged/, rules))

    it("is refused if two sizes are wrong by amounts that cancel out", () =>
      refused(zip({ name: "a", content: "aa", size: 1 }, { name: "b", content: "bb", size: 3 }), /not a usable zip/))
  })

  it("stays whole with keeparchive", async () => {
    const bytes = rawZip([{ name: "a" }])
    expect(readFileSync((await place(literal(bytes), { keep: true })).target)).toEqual(bytes)
  })

  it.each([
    ["climbs out", [{ name: "../out" }], /outside its folder/],
    ["climbs out by backslashes", [{ name: "a\\..\\..\\out" }], /outside its folder/],
    ["writes through a link", [link("a", "."), { name: "a/b" }], /not a usable zip/],
    ["has too many entries", Array.from({ length: 21 }, (_, n) => ({ name: `f${n}` })), /limit of 20 files/],
    ["implies too many folders", [{ name: `${"a/".repeat(25)}f` }], /limit of 20 files/],
    ["unpacks too large", [{ name: "a", content: Buffer.alloc(200_001) }], /unpacks to more/],
    ["lies about a size", [{ name: "a", content: Buffer.alloc(1e6), size: 10 }], /not a usable zip/],
    ["is damaged", [{ name: "a", content: "a", crc: 1 }], /"a" is damaged/],
    ["is encrypted", [{ name: "a", flags: 1 }], /is encrypted/]
  ])("is refused if it %s", (_, entries, message) => refused(zip(...entries), message))

  it("is refused if it is cut short, or has an absolute name", async () => {
    await refused(literal(rawZip([{ name: "a", content: "a" }]).subarray(0, 40)), /not a usable zip/)
    await refused(zip({ name: join(tempFolder(), "out") }), /outside its folder/)
  })

  it("holds no chain of links that leaves its folder", async () => {
    const path = (...steps: Array<string>) =>
      fc.array(fc.constantFrom(...steps), { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/"))
    const links = fc.array(fc.tuple(path("a", "b"), path("a", "b", "..", ".")), { minLength: 1, maxLength: 3 })
    // Each of these two links stays inside when it is read by itself.
    const examples = [
      [
        [
          ["a", "."],
          ["b", "a/.."]
        ]
      ]
    ]
    const staysInside = async (pairs) => {
      const { target } = await place(zip(...pairs.map(([name, to]) => link(name, to))))
      const real = pairs.map(([name]) => join(target, name)).filter(existsSync)
      return real.every((file) => realpathSync.native(file).startsWith(target))
    }
    await fc.assert(fc.asyncProperty(links, staysInside), { seed: 7, numRuns: 100, examples })
  })
})

import { describe, expect, it } from "vitest"
import { causeOf, type Code, eventually, folderOf, serve } from "./harness.js"

const fn = (body = '"ok"') => `async () => ({ status: 200, body: ${body} })`
const wrong = `module.exports = ${fn('"wrong"')}`

describe("the Node.js runtime", () => {
  it.for<[string, Code, string]>([
    ["CommonJS with a BOM and no extension", `\uFEFFmodule.exports = ${fn()}`, ""],
    ["an ES module with no extension", `const text = await "ok"\nexport default ${fn("text")}`, ""],
    ["a minified ES module", `var o=${fn()};export{o as serve};`, "a.serve"],
    [
      "one by its package's type",
      { "package.json": '{"type":"module"}', "a.js": `var o=${fn()};export{o as b};` },
      "a.b"
    ],
    ["the only script that is not hidden", { ".eslintrc.js": wrong, "z.js": `module.exports = ${fn()}` }, ""],
    ["an export of a single file", `exports.b = ${fn()}`, "anything.b"],
    ["a compiled default export", `exports.__esModule = true; exports.default = ${fn()}`, ""],
    ["an ES module's export", { "a.js": `export const b = ${fn()}`, "index.js": wrong }, "a.b"],
    ["a module in a folder, with dots", { "lib/a.v2.cjs": `exports.b = ${fn()}` }, "lib/a.v2.b"],
    ["a module named with its extension", { "a.js": `module.exports = ${fn()}`, "index.js": wrong }, "a.js"],
    [
      "package.json's main",
      { "package.json": '{"main":"z.mjs"}', "z.mjs": `export default ${fn()}`, "a.js": wrong },
      ""
    ],
    ["index.js", { "a.js": wrong, "index.js": `module.exports = ${fn()}` }, ""]
  ])("loads %s", async ([, code, functionName], context) => {
    const { call } = await serve(context, "node", code, functionName)
    expect((await call()).text).toBe("ok")
  })

  it.for([`const text = require("lib")\nmodule.exports =`, `import text from "lib"\nexport default`])(
    "finds the project's libraries: %j",
    async (start, context) => {
      const root = folderOf(context, { "node_modules/lib/index.js": 'module.exports = "lib"', "app/x": "" })
      const { call } = await serve(context, "node", `${start} ${fn("text")}`, "", {
        EFFISSION_PROJECT_DIR: `${root}/app`
      })
      expect((await call()).text).toBe("lib")
    }
  )

  it.for<[Code, string, RegExp]>([
    ["\nmodule.exports = (;", "", /^deployarchive:2: SyntaxError: Unexpected token ';'$/],
    ["export default () => {}\n\nlet = = 1", "", /^deployarchive(.mjs)?:3: SyntaxError/],
    [{ "a.mjs": 'import "./lib/b.mjs"', "lib/b.mjs": "\nexport const = 1" }, "a", /^lib\/b.mjs:2: SyntaxError/],
    [{ "a.js": 'require("./lib/b")', "lib/b.js": "\n\nconst = 1" }, "a", /^lib\/b.js:3: SyntaxError/],
    ['\nrequire("@no/such/part")', "", /^deployarchive:2: missing dependency "@no\/such": run `npm install @no\/such`/],
    [{ "a.mjs": 'import "no-such"' }, "a", /^a.mjs: missing dependency "no-such"/],
    ["exports.one = () => {}", "a.two", /exports no function "two"; it has one/],
    [{ "a.js": "" }, "b.main", /no module "b"; it holds: a.js/]
  ])("explains %j", async ([code, functionName, cause], context) => {
    expect(await causeOf(context, "node", code, functionName)).toMatch(cause)
  })

  it("answers every kind of result, and never leaves a call hanging", async (context) => {
    const code = `
      const { Readable } = require("node:stream")
      const results = {
        json: () => ({ status: 201, body: { a: 1 }, headers: { "Set-Cookie": ["a=1", "b=2"] } }),
        bytes: () => ({ status: 200, body: Buffer.from("bytes") }),
        web: () => ({ status: 200, body: new Response("web").body }),
        whole: () => new Response("whole"),
        bare: () => ({ body: "no status" }),
        own: ({ response }) => void response.status(202).send("own"),
        later: ({ response }) => (setTimeout(() => response.send("later"), 5), {}),
        piped: ({ response }) => void Readable.from(["piped"]).pipe(response),
        stray: () => (Promise.reject(new Error("stray")), { status: 200, body: "stray" }),
        nothing: () => {},
        empty: () => ({}),
        sync: () => { throw new Error("sync") },
        status: () => ({ status: "fine" }),
        header: () => ({ status: 200, headers: { a: "b\\r\\nc: d" } }),
        file: () => ({ status: 200, body: require("node:fs").createReadStream("no/such/file") })
      }
      module.exports = (context) => results[context.request.query.kind](context)`
    const { call } = await serve(context, "node", code)
    const json = { status: 201, text: '{"a":1}', headers: { "set-cookie": ["a=1", "b=2"] } }
    expect(await call("/?kind=json")).toMatchObject(json)
    expect(await call("/?kind=bare")).toMatchObject({ status: 200, text: "no status" })
    for (const kind of ["bytes", "web", "own", "later", "piped", "stray", "whole"]) {
      expect((await call(`/?kind=${kind}`)).text).toBe(kind)
    }
    for (const kind of ["nothing", "empty", "sync", "status", "header", "file"]) {
      expect(await call(`/?kind=${kind}`), kind).toMatchObject({ status: 500, text: "Internal server error" })
    }
    expect((await call("/?kind=nothing", { headers: { "x-fission-invocation-id": "1" } })).status).toBe(204)
  })

  it("gives a callback to a function of two parameters", async (context) => {
    const code = `module.exports = async ({ request }, callback) => {
      if (request.path === "/reject") throw new Error("rejected")
      setTimeout(() => { callback(418, "tea", { a: "b" }); callback(200, "again") })
    }`
    const { call } = await serve(context, "node", code)
    expect(await call()).toMatchObject({ status: 418, text: "tea", headers: { a: "b" } })
    expect((await call("/reject")).status).toBe(500)
  })

  it.for(["async (event)", "async (event, context)"])(
    "takes an answer in AWS Lambda's form from %s",
    async (head, context) => {
      const answer = {
        statusCode: 404,
        body: btoa("nope"),
        isBase64Encoded: true,
        cookies: ["a=1"],
        multiValueHeaders: { b: ["2", "3"] }
      }
      const { call } = await serve(context, "node", `module.exports = ${head} => (${JSON.stringify(answer)})`)
      expect(await call()).toMatchObject({ status: 404, text: "nope", headers: { "set-cookie": ["a=1"], b: "2, 3" } })
    }
  )

  it("keeps the bytes of each body that it parses", async (context) => {
    const { call } = await serve(context, "node", "module.exports = ({ request }) => ({ body: request.rawBody })")
    for (const type of [
      "application/json",
      "application/x-www-form-urlencoded",
      "text/plain",
      "application/octet-stream"
    ]) {
      expect((await call("/", { body: '{ "é":  1 }', headers: { "Content-Type": type } })).text).toBe('{ "é":  1 }')
    }
  })

  it("parses bodies as Fission does, up to BODY_PARSER_LIMIT", async (context) => {
    const code = "module.exports = ({ request }) => ({ status: 200, body: { got: request.body } })"
    const { call } = await serve(context, "node", code, "", { BODY_PARSER_LIMIT: "1kb" })
    const post = (type: string, body: string) => call("/", { body, headers: { "Content-Type": type } })
    const got = async (type: string, body: string) => JSON.parse((await post(type, body)).text).got
    expect(await got("application/json", '{"a":1}')).toEqual({ a: 1 })
    expect(await got("application/x-www-form-urlencoded", "a[b]=1")).toEqual({ "a[b]": "1" })
    expect(await got("text/csv", "é")).toBe("é")
    expect(await got("application/octet-stream", "a")).toEqual({ type: "Buffer", data: [97] })
    expect((await post("application/json", "{")).status).toBe(400)
    const tooLarge = { status: 413, text: expect.stringContaining("BODY_PARSER_LIMIT is 1kb") }
    expect(await post("text/plain", "x".repeat(2000))).toMatchObject(tooLarge)
  })

  it("closes a WebSocket whose function fails", async (context) => {
    const { log, webSocket } = await serve(
      context,
      "node",
      'module.exports = async (ws) => { throw new Error("oops") }'
    )
    expect(await (await webSocket()).closed).toBe(1011)
    await eventually(() => expect(log()).toContain("oops"))
  })
})

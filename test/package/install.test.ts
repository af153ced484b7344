import { execFile, spawn } from "node:child_process"
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { pathToFileURL } from "node:url"
import { promisify } from "node:util"
import { Context, Layer } from "effect"
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import * as library from "../../src/index.js"
import * as kubernetes from "../../src/kubernetes.js"
import * as testing from "../../src/testing.js"
import { type Files, tempFolder, writeFiles } from "../support/folder.js"
import { freePort } from "../support/ports.js"
import { until } from "../support/until.js"

const root = process.cwd()
const manifest = JSON.parse(readFileSync("package.json", "utf8"))
const packed = mkdtempSync(join(tmpdir(), "effission-pack-"))
// What `npm run` adds would make the commands below act on this repository.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(config_local|package|lifecycle)/.test(name))
)
let tarball: string

const run = async (cwd: string, command: string, ...args: Array<string>) => {
  try {
    return (await promisify(execFile)(command, args, { cwd, env })).stdout
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`)
  }
}
const install = (cwd: string, ...what: Array<string>) =>
  run(cwd, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", ...what)
const tsc = (cwd: string, ...args: Array<string>) => run(cwd, join(root, "node_modules/.bin/tsc"), ...args)
const pinned = (name: string) => `${name}@${manifest.devDependencies[name]}`

const STRICT = ["--strict", "--module", "nodenext", "--target", "es2023", "--skipLibCheck"]

/** Starts a server, and gives its port and its answer to one request. */
const ask = async (cwd: string, [command, ...args]: Array<string>, path: string, init?: RequestInit) => {
  const port = await freePort()
  const ports = { PORT: `${port}`, EFFISSION_PORT: `${port}`, EFFISSION_ADMIN_PORT: `${await freePort()}` }
  const child = spawn(command, args, { cwd, env: { ...env, ...ports }, detached: true, stdio: "ignore" })
  onTestFinished(() => void process.kill(-child.pid, "SIGTERM"))
  const response = await until(`${command} listens`, () => fetch(`http://127.0.0.1:${port}${path}`, init))
  return { port, text: await response.text() }
}

/** The tarball with the platform's Node.js package, installed once. */
const shared = join(packed, "shared")

const projectOf = (name: string, files: Files = {}) => {
  const folder = join(shared, name)
  mkdirSync(folder)
  writeFiles(folder, files)
  return folder
}

beforeAll(async () => {
  await run(root, "npm", "pack", "--pack-destination", packed)
  tarball = join(packed, readdirSync(packed)[0])
  mkdirSync(shared)
  writeFiles(shared, { "package.json": '{ "type": "module" }' })
  await install(shared, tarball, pinned("@types/node"), pinned("@effect/platform-node"))
})
afterAll(() => rmSync(packed, { recursive: true }))

it("publint finds nothing", async () => {
  expect(await run(root, "npx", "publint", "--strict", tarball)).toContain("All good")
})

it("the library imports exactly the packages that it declares", () => {
  const lib = join(shared, "node_modules/effission/dist/lib")
  const files = readdirSync(lib, { recursive: true }).filter((file) => /\.(js|d\.ts)$/.test(file))
  const imported = files.flatMap((file) =>
    Array.from(
      readFileSync(join(lib, file), "utf8").matchAll(/(?:from |import\()"(?!\.|node:)((?:@[^/]+\/)?[^/"]+)/g),
      (match) => match[1]
    )
  )
  expect(new Set(imported)).toEqual(new Set(Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })))
})

const USE = `
import { Effect } from "effect"
import { type CallFailed, Functions, type InvokeError, layer, Router } from "effission"
import { testLayer } from "effission/testing"
const call = Effect.flatMap(Router, (router) => router.invoke("f"))
call satisfies Effect.Effect<{ status: number }, InvokeError | CallFailed, Router>
// @ts-expect-error The types are real: a call can fail.
call satisfies Effect.Effect<unknown, never, Router>
const register = Effect.flatMap(Functions, (it) => it.register({ name: "f", handler: () => Effect.succeed({ body: "typed" }) }))
for (const instance of [layer(), testLayer()]) {
  console.log((await Effect.runPromise(Effect.provide(Effect.scoped(Effect.zipRight(register, call)), instance))).text)
}
`
const IMPORT = `
void [process.stdout, process.stderr]
await new Promise(setImmediate)
const before = process.getActiveResourcesInfo()
await import("effission")
await import("effission/testing")
await new Promise(setImmediate)
console.log(JSON.stringify(process.getActiveResourcesInfo().slice(before.length)))
`

const sources = { "the tarball": () => tarball, "a git URL": () => `git+${pathToFileURL(root)}` }
it.for(Object.entries(sources))(
  "from %s, the command serves and the library imports with types",
  async ([, source]) => {
    const folder = tempFolder({
      "package.json": '{ "type": "module" }',
      "hello.mjs": 'export default async () => ({ status: 200, body: "served" })',
      "use.ts": USE,
      "import.mjs": IMPORT
    })
    await install(folder, source(), pinned("@types/node"))
    expect((await ask(folder, ["npx", "--no", "effission", "dev", "hello.mjs"], "/")).text).toBe("served")
    expect(JSON.parse(await run(folder, "node", "import.mjs")), "importing starts nothing").toEqual([])
    expect(readdirSync(join(folder, "node_modules"))).not.toContain("@kubernetes")
    await tsc(folder, "use.ts", ...STRICT)
    expect((await run(folder, "node", "use.js")).match(/^typed$/gm)).toHaveLength(2)
  }
)

/** Makes the compiler write out the type of each export, and of each service's members, as a user's build may. */
const declarationsOf = (modules: Record<string, object>) =>
  Object.entries(modules)
    .flatMap(([from, exports], index) => [
      `import * as m${index} from "${from}"`,
      ...Object.entries(exports).map(([name, value]) => {
        const it = `m${index}.${name}`
        if (Context.isTag(value)) return `export const ${name} = Effect.map(${it}, (service) => ({ ...service }))`
        return `export const ${name} = ${Layer.isLayer(value) ? `Layer.fresh(${it})` : it}`
      })
    ])
    .concat(
      'import { Effect, Layer } from "effect"',
      'export const made = Layer.mergeAll(m0.layer(), m1.testLayer(), m0.LocalBackend("."))',
      'export const served = m0.serveRouter({ host: "", port: 0 })',
      "export const mounted = Effect.asVoid(m0.routerApp)"
    )
    .join("\n")

it("each service can be wrapped and replaced, and each export named, with the published types alone", async () => {
  const folder = projectOf("swap", {
    "types.ts": readFileSync("test/package/types.ts", "utf8"),
    "derived.ts": `import { Find } from "./types.js"
      export const derived = { Find, layer: Find.toLayer(null as never), served: Find.serve(), call: Find.call }`,
    "swap.ts": readFileSync("test/package/swap.ts", "utf8"),
    "named.ts": declarationsOf({ effission: library, "effission/testing": testing, "effission/kubernetes": kubernetes })
  })
  cpSync("examples/kubernetes", folder, { recursive: true })
  await tsc(folder, ...readdirSync(folder).filter((name) => name.endsWith(".ts")), "--declaration", ...STRICT)
  await run(folder, "node", "named.js")
  expect((await run(folder, "node", "swap.js")).trim().split("\n")).toEqual([
    ...["router", "executor", "cache", "listers"].map((part) => `wrapped ${part} f-1`),
    ...["router mine", "executor mine", "cache f-1", "listers f-1"].map((result) => `replaced ${result}`)
  ])
})

it("the embedding example compiles, serves and passes its own test", async () => {
  const folder = projectOf("embedding")
  cpSync("examples/embedding", folder, { recursive: true })
  await tsc(folder)
  expect(await run(folder, "node", "--test", "--test-reporter=tap", "dist/greet.test.js")).toMatch(
    /^# pass 4\n# fail 0$/m
  )
  const { text } = await ask(folder, ["node", "dist/app.js"], "/fn/greet", { method: "POST", body: '{"name":"Ada"}' })
  expect(text).toBe('"Hello, Ada!"')
})

it("the examples of the library's page compile, and print what they say", async () => {
  const blocks = Array.from(
    readFileSync("docs/library.md", "utf8").matchAll(/^```ts\n([^]*?)^```/gm),
    ([, code]) => code
  )
  const files = Object.fromEntries(blocks.map((code) => [/^\/\/ (\S+\.ts)\n/.exec(code)[1], code]))
  const folder = projectOf("docs", files)
  await tsc(folder, ...Object.keys(files), "--declaration", "--outDir", "out", ...STRICT)
  const { port } = await ask(folder, ["npx", "--no", "effission", "dev", "get-user.ts"], "/readyz")
  const programs = Object.entries(files).filter(([, code]) => code.includes("// prints: "))
  expect(programs.length).toBeGreaterThan(5)
  for (const [name, code] of programs) {
    const output = await run(folder, "env", `EFFISSION_PORT=${port}`, "node", `out/${name.replace(/ts$/, "js")}`)
    expect(output, name).not.toContain("cannot be bundled")
    const printed = output.split("\n").filter((line) => line !== "" && !line.startsWith("timestamp="))
    expect(printed, name).toEqual(Array.from(code.matchAll(/\/\/ prints: (.*)/g), ([, line]) => line))
  }
})

it("the package's pages link only to files that it has", () => {
  const installed = join(shared, "node_modules/effission")
  const pages = readdirSync(installed, { recursive: true }).filter((name) => /^(?!node_modules).*\.md$/.test(name))
  const targets = pages.flatMap((page) =>
    Array.from(readFileSync(join(installed, page), "utf8").matchAll(/\]\((?!https?:)([^)#]+)/g), ([, to]) =>
      join(dirname(page), to)
    )
  )
  expect(targets).toContain("docs/library.md")
  expect(targets.filter((target) => !existsSync(join(installed, target)))).toEqual([])
})

it("the shop example and what `add` writes compile with the handlers' types, and are bundled and served", async () => {
  const folder = tempFolder()
  cpSync("examples/shop", folder, { recursive: true })
  await install(folder, tarball, pinned("@types/node"))
  await run(folder, "npx", "--no", "effission", "add", "hello")
  const options = ["--noEmit", "--strict", "--module", "nodenext", "--resolveJsonModule", "--skipLibCheck"]
  await tsc(folder, "api/index.ts", "hook.ts", "hello.ts", ...options)
  expect(readdirSync(join(folder, "node_modules/effission"))).toContain("effission.schema.json")
  const { text } = await ask(folder, ["npx", "--no", "effission", "dev"], "/api/products/tea/quote")
  expect(text).toContain('"cents":650')
})

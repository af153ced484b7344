import { createHash, randomBytes } from "node:crypto"
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { parseAllDocuments } from "yaml"
import { runCommand } from "../support/command.js"
import { tempFolder } from "../support/folder.js"
import { environment, fissionFunction, trigger } from "../support/manifests.js"
import { packedFunction, projectOf, unzip } from "../layers/local/specs/support.js"

const manifestsIn = (text) => parseAllDocuments(text, { version: "1.1" }).map((document) => document.toJS())

describe("check", () => {
  it("passes the example, and leaves no temporary file", async () => {
    const TMPDIR = tempFolder()
    const { code, stdout } = await runCommand(["check", "examples/hello"], { env: { TMPDIR } })
    expect([code, readdirSync(TMPDIR)]).toEqual([0, []])
    expect(stdout).toMatch(/^Read .*Functions.*: 0 errors, 0 warnings.\n$/)
  })

  it("prints file, line and cause, and exits 1 for an error but not for a warning", async () => {
    const specs = [environment("node", { poolSise: 1 }), { kind: "Service" }]
    const warned = await runCommand(["check"], { cwd: tempFolder({ "specs/a.yaml": specs }) })
    expect([warned.code, warned.stdout.split("\n")]).toEqual([
      0,
      [
        "specs/a.yaml:1: warning: Environment default/node: spec.poolSise is not a known field; did you mean poolsize?",
        "Ignored 1 Service.",
        "Read 1 Environment: 0 errors, 1 warning.",
        ""
      ]
    ])
    const cwd = tempFolder({ "specs/a.yaml": [...packedFunction("f", ["f.js"]), environment(), trigger("\u001b[2J")] })
    const failed = await runCommand(["check"], { cwd })
    expect([failed.code, failed.stderr, failed.stdout.split("\n").slice(0, -2)]).toEqual([
      1,
      "",
      [
        `specs/a.yaml:1: error: ArchiveUploadSpec f: no file matches "f.js" in ${cwd}`,
        expect.stringMatching(/^specs\/a.yaml:11: error: HTTPTrigger default\/ \[2J: metadata.name must be/)
      ]
    ])
  })

  it("fails on a missing folder and on an empty one", async () => {
    const cwd = tempFolder()
    const missing = await runCommand(["check", "nope"], { cwd })
    expect([missing.code, missing.both]).toEqual([1, "effission: nope: no such file or folder\n"])
    expect(await runCommand(["check"], { cwd })).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("no *.yaml")
    })
  })
})

describe("render", () => {
  it("puts small code in the manifest and large code under --archive-url", async () => {
    const files = {
      "small/a.js": "a".repeat(1_000_000),
      // Under Fission's limit for a literal, but over that of kubectl's annotation.
      "large.js": randomBytes(200_000),
      ...projectOf(["small/*", "small/a.js"]),
      "specs/g.yaml": packedFunction("g", ["large.js"], {}, "source")
    }
    const cwd = tempFolder(files)
    const refused = await runCommand(["render"], { cwd })
    expect(refused).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("give --out and --archive-url")
    })

    const { code, stdout } = await runCommand(
      ["render", "--out", "out", "--archive-url", "https://files.example/fn/"],
      { cwd }
    )
    const manifests = manifestsIn(stdout)
    expect([code, ...new Set(manifests.map(({ kind }) => kind))]).toEqual([
      0,
      "Environment",
      "Package",
      "Function",
      "HTTPTrigger"
    ])
    const [small, large] = manifests.filter(({ kind }) => kind === "Package")
    expect(await unzip(Buffer.from(small.spec.deployment.literal, "base64"))).toEqual({ "a.js": files["small/a.js"] })
    const sum = createHash("sha256").update(files["large.js"]).digest("hex")
    expect(large).toMatchObject({ status: { buildstatus: "none" } })
    expect(large.spec).toEqual({
      environment: { name: "node", namespace: "default" },
      deployment: { type: "url", url: `https://files.example/fn/${sum}`, checksum: { type: "sha256", sum } }
    })
    expect(readFileSync(join(cwd, "out", sum)).equals(files["large.js"])).toBe(true)
  })

  it("writes what the CRDs require, keeps unknown fields and kinds, and drops what a server adds", async () => {
    const cwd = tempFolder({
      "specs/a.yaml": [
        {
          Kind: "Function",
          metadata: { name: "f", uid: "u", resourceVersion: 7, labels: { a: "no", b: "1e3", c: "0o17" } },
          spec: {
            environment: { name: "node" },
            Concurrency: "2",
            secrets: [{ name: "s" }, { name: "s", namespace: "default" }],
            podspec: null,
            future: { value: 1 }
          },
          status: { conditions: [] }
        },
        trigger("t", {
          relativeurl: null,
          prefix: "/p",
          methods: ["get"],
          functionref: { type: "function-weights", functionweights: { f: 1 } }
        }),
        environment("node", { version: null, runtime: { image: "node", container: { args: [1] }, podspec: {} } }),
        {
          apiVersion: "fission.io/v1",
          kind: "TimeTrigger",
          metadata: { name: "tick" },
          spec: { cron: "@hourly", functionref: { name: "f" } }
        }
      ]
    })
    const { code, stdout } = await runCommand(["render"], { cwd })
    const [env, fn, route, timer] = manifestsIn(stdout)
    expect([code, timer.spec]).toEqual([0, { cron: "@hourly", functionref: { type: "name", name: "f" } }])
    expect(stdout).toContain('c: "0o17"')
    expect(env.spec).toMatchObject({
      version: 1,
      runtime: { container: { name: "node", args: ["1"] }, podspec: { containers: [] } }
    })
    expect(route.spec).toEqual({
      relativeurl: "",
      prefix: "/p",
      methods: ["GET"],
      functionref: { type: "function-weights", name: "", functionweights: { f: 1 } }
    })
    expect(fn).toEqual({
      apiVersion: "fission.io/v1",
      kind: "Function",
      metadata: { name: "f", namespace: "default", labels: { a: "no", b: "1e3", c: "0o17" } },
      spec: {
        ...fissionFunction("f").spec,
        package: {},
        concurrency: 2,
        secrets: [{ name: "s", namespace: "default" }],
        future: { value: 1 }
      }
    })
  })

  it("serves a function file under its name", async () => {
    const { stdout, stderr } = await runCommand(["render", "hello.py"], { cwd: tempFolder({ "hello.py": "x" }) })
    expect([stderr, manifestsIn(stdout).at(-1).spec.relativeurl]).toEqual(["", "/hello"])
  })

  it.each([
    [["--out", "x"], "go together"],
    [["--out", "x", "--archive-url", "files.example"], "must be an http or https URL"],
    [[], "no file matches"]
  ])("prints no manifest for %j", async (flags, cause) => {
    const result = await runCommand(["render", ...flags], { cwd: tempFolder(projectOf(["gone.js"])) })
    expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(cause) })
  })
})

describe("init", () => {
  it("adds one language beside another, and overwrites nothing", async () => {
    const cwd = tempFolder({ "app/hello.php": "mine" })
    const refused = await runCommand(["init", "app"], { cwd })
    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("already has hello.php; nothing was written")
    })
    expect([existsSync(join(cwd, "app/specs")), readFileSync(join(cwd, "app/hello.php"), "utf8")]).toEqual([
      false,
      "mine"
    ])

    for (const language of ["node", "python"]) {
      expect((await runCommand(["init", "app", "--language", language], { cwd })).code).toBe(0)
    }
    expect((await runCommand(["check", "app"], { cwd })).stdout).toBe(
      "Read 2 Environments, 2 Functions, 2 HTTPTriggers, 2 Packages: 0 errors, 0 warnings.\n"
    )
  })
})
